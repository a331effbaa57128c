// How records look when several pages list them.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { action } from "./forms.js";
import { link } from "./nav.js";
import { badge, duration, muted, table, when } from "./parts.js";

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} [title]
 * @property {string} capabilitySlug
 * @property {string} capabilityName
 * @property {string} status
 * @property {string} [waitingFor]
 * @property {string} [error]
 * @property {string} createdAt
 * @property {number} [durationMs]
 */
/** @typedef {{id: string, title: string, description?: string, resolution?: string, requestedBy?: string, createdAt: string}} Approval */
/** @typedef {{id: string, name: string, sizeBytes: number}} Artifact */
/** @typedef {{id: string, title: string, status: string, type: string, priority: string, owner?: string, project?: string, updatedAt: string}} Item */

/** @param {Run} run */
export const runTitle = (run) => run.title || run.capabilityName;

const parties = new Map(
  Object.entries({
    person: "a person", agent: "an agent", pool: "an agent from the pool", worker: "a worker", runner: "a runner",
    operator: "an operator", timer: "a timer", event: "an event", concurrency: "its turn",
  }),
);

/** @param {Run} run */
export const awaited = ({ waitingFor = "" }) => parties.get(waitingFor) ?? waitingFor;

/** @param {Run} run */
export const runLink = (run) => link(path`runs/${run.id}`, runTitle(run));

/** @param {string} slug */
export const workflowLink = (slug) => link(path`workflows/${slug}`, slug);

/** @param {Item} item */
export const itemLink = (item) => link(path`items/${item.id}`, item.title);

/** @param {Approval} approval */
export const approvalBadge = (approval) => badge(approval.resolution ?? "undecided");

/**
 * @param {Run[]} runs
 * @param {string} empty
 */
export const runTable = (runs, empty) =>
  table(
    runs,
    {
      Run: (run) => [runLink(run), run.error && muted(run.error)],
      Status: (run) => [badge(run.status), ["running", "queued"].includes(run.status) && run.waitingFor && muted(`Waiting for ${awaited(run)}`)],
      Workflow: (run) => run.capabilitySlug,
      Started: (run) => when(run.createdAt),
      Took: (run) => duration(run.durationMs),
    },
    empty,
  );

/**
 * @param {Approval[]} approvals
 * @param {string} empty
 */
export const approvalTable = (approvals, empty) =>
  table(
    approvals,
    {
      Question: ({ id, title, description }) => [link(path`approvals/${id}`, title), description && muted(description)],
      Status: approvalBadge,
      From: (approval) => approval.requestedBy,
      Asked: (approval) => when(approval.createdAt),
    },
    empty,
  );

/** @typedef {{type: string, message: string, by?: string, createdAt: string}} Happening */

/**
 * One row of a timeline.
 * @param {Happening} event
 * @param {Intl.DateTimeFormat} [format]
 */
export const eventRow = ({ type, message, by, createdAt }, format) =>
  h("li", {}, when(createdAt, format), h("div", {}, type === "artifact.created" && "File added: ", message, by && muted(` · ${by}`)));

/** @param {Artifact} artifact */
async function download({ id, name }) {
  const { downloadUrl } = await get(path`/artifacts/${id}/download`);
  h("a", { href: downloadUrl, download: name }).click();
}

/** @param {Artifact[]} artifacts */
export const artifactList = (artifacts) =>
  artifacts.length
    ? h("ul", { class: "rows" }, artifacts.map((file) =>
        h("li", {}, h("div", {}, file.name, muted(`${file.sizeBytes.toLocaleString()} bytes`)), action("Download", () => download(file))),
      ))
    : muted("No files.");
