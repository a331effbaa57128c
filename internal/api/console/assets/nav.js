import { h } from "./dom.js";
import { notices } from "./notices.js";

/**
 * @typedef {object} Visit
 * @property {string} id The address's second segment, decoded.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborted when the person leaves the page.
 * @property {{name: string, scopes: string[]}} me
 */
/** @typedef {(visit: Visit) => Promise<import("./dom.js").Child>} Page */

export const root = new URL("..", import.meta.url).pathname;

/** @param {string} route Relative to the console's root. */
export function go(route) {
  history.pushState(null, "", root + route);
  reload();
}

/** Draws the current page again. */
export const reload = () => dispatchEvent(new Event("popstate"));

/**
 * @param {string} route
 * @param {import("./dom.js").Child} text
 * @param {import("./dom.js").Attributes} attributes
 */
export function link(route, text, attributes = {}) {
  const anchor = h("a", { href: root + route, ...attributes }, text);
  anchor.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    notices.clear();
    go(route);
  });
  return anchor;
}

/**
 * @param {Visit["me"]} me
 * @param {string[]} scopes Any one will do.
 */
export const may = (me, ...scopes) => me.scopes.some((scope) => scope === "admin" || scopes.includes(scope));
