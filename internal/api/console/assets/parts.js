// The pieces that pages show.

import { fill, h } from "./dom.js";
import { asText, isObject } from "./json.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} name Such as waiting_approval. */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

// Each tone has its own mark, so that colour is never the only sign.
const tones = [
  { tone: "good", mark: "✓", states: "succeeded completed approved active enabled shipped accepted verified" },
  { tone: "busy", mark: "▸", states: "running assigned ready" },
  { tone: "wait", mark: "◆", states: "waiting_approval gated waiting paused undecided changes_requested review needs_human" },
  {
    tone: "bad",
    mark: "✕",
    states:
      "failed lost rejected broken blocked timed_out blocked_by_gate blocked_by_preflight provider_limited invalid_output infra_unavailable budget_exceeded",
  },
  { tone: "off", mark: "–", states: "skipped cancelled superseded disabled revoked expired archived" },
];

/** @param {string} state */
export const look = (state) => tones.find(({ states }) => states.split(" ").includes(state)) ?? { tone: "idle", mark: "○" };

/** @param {string} state */
export function badge(state) {
  const { tone, mark } = look(state);
  return h("span", { class: `badge ${tone}` }, h("span", { "aria-hidden": "true" }, mark), words(state));
}

/**
 * @param {string} title
 * @param {Child[]} beside
 */
export const heading = (title, ...beside) => h("div", { class: "heading" }, h("h1", {}, title), beside);

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);

/** @param {Child[]} text */
export const muted = (...text) => h("p", { class: "muted" }, text);

/** @param {string | undefined} text */
export const prose = (text) => text && h("p", { class: "prose" }, text);

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, error instanceof Error ? error.message : String(error));

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * @param {string | undefined} time
 * @param {Intl.DateTimeFormat} format
 */
export const when = (time, format = moments) => time && h("time", { datetime: time, title: time }, format.format(new Date(time)));

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return "";
  if (ms < 1000) return `${ms} ms`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

/** @param {Record<string, Child>} rows Those without a value are left out. */
export const facts = (rows) =>
  h("dl", { class: "facts" }, Object.entries(rows).map(([name, text]) => text ? h("div", {}, h("dt", {}, name), h("dd", {}, text)) : null));

/**
 * Shows a user's JSON value: an object by member, text as it reads, and the rest as JSON.
 * @param {unknown} data
 */
export function value(data) {
  /** @param {unknown} member */
  const show = (member) => (typeof member === "string" && member ? prose(member) : h("pre", {}, JSON.stringify(member, null, 2)));
  if (!isObject(data)) return data === undefined ? muted("Nothing.") : h("pre", {}, asText(data));
  const members = Object.entries(data);
  if (!members.length) return muted("Empty.");
  return h("dl", { class: "value" }, members.map(([name, member]) => [h("dt", {}, name), h("dd", {}, show(member))]));
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, (row: Row) => Child>} columns
 * @param {string} empty
 */
export function table(rows, columns, empty) {
  if (!rows.length) return h("p", { class: "empty" }, empty);
  const cells = Object.entries(columns);
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, cells.map(([name]) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, cells.map(([name, cell]) => h("td", { "data-name": name }, cell(row)))))),
  );
}

/**
 * Refreshes a page while it is open and visible, less often the longer nothing changes.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} refresh Its result is compared with the last one; false ends the watch.
 * @returns {HTMLElement} Shows why the last refresh failed, if it did.
 */
export function watch(signal, refresh) {
  const trouble = h("div", { class: "region" });
  void (async () => {
    let last = "";
    for (let delay = 1000; ; delay = Math.min(delay * 1.3, 10_000)) {
      await new Promise((resolve) => setTimeout(resolve, delay));
      if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
      if (signal.aborted) return;
      try {
        const seen = JSON.stringify(await refresh());
        fill(trouble);
        if (seen === "false") return;
        if (seen !== last) delay = 1000;
        last = seen;
      } catch (error) {
        fill(trouble, problem(error));
      }
    }
  })();
  return trouble;
}
