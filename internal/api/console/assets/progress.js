// How far a step has come.

import { path } from "./api.js";
import { h } from "./dom.js";
import { link } from "./nav.js";
import { when } from "./parts.js";

/** @typedef {{total: number, completed: number, failed: number, open: number}} Counts */
/** @typedef {{pass?: number, items?: Counts, childRunId?: string, until?: string, progress?: string}} Progress */

/** @param {string} id */
export const childLink = (id) => link(path`runs/${id}`, h("code", {}, id));

/**
 * The hub's words, with the time in the reader's zone and the child run as a link.
 * @param {Progress} progress
 */
export const progressText = ({ progress = "", childRunId, until }) => [
  progress.split(/([ ,])/).map((word) => (word === until ? when(until) : word === childRunId ? childLink(word) : word)),
  until && !progress.includes(until) && [", at most until ", when(until)],
];
