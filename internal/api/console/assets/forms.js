// The pieces that people act through.

import { search } from "./api.js";
import { fill, h } from "./dom.js";
import { link } from "./nav.js";
import { notices } from "./notices.js";
import { problem, words } from "./parts.js";
import { busy, occupy } from "./press.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

let fields = 0;

/**
 * @param {string} label
 * @param {Control} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  const id = (control.id = `field-${++fields}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h("div", { class: "field" }, h("label", { for: id }, label), control, hint && h("div", { id: `${id}-hint`, class: "hint" }, hint));
}

/**
 * @param {string[]} options
 * @param {string | null} [chosen]
 * @param {(option: string) => string} label
 */
export const select = (options, chosen, label = words) =>
  h("select", {}, options.map((option) => h("option", { value: option, selected: option === chosen }, label(option))));

/**
 * A one-line field that, unlike an input, keeps the line breaks of what is pasted. Enter sends its form; Shift+Enter breaks the line.
 * @param {import("./dom.js").Attributes} attributes
 * @param {string} [text]
 */
export function line(attributes, text) {
  const control = h("textarea", { rows: 1, enterkeyhint: "go", ...attributes }, text);
  control.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) control.form?.requestSubmit();
  });
  return control;
}

/**
 * Makes a form, which is the only way to act. One is sent at a time; it then shows why it failed, or returns to its defaults.
 * @param {(submitter: string) => unknown} submit Given the value of the button that was pressed.
 * @param {Child[]} children
 */
export function form(submit, ...children) {
  const outcome = h("div", { class: "region" });
  const element = h("form", {}, children, outcome);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    if (busy()) return;
    void occupy(async () => {
      element.ariaBusy = "true";
      fill(outcome);
      notices.clear();
      try {
        await submit(event.submitter?.getAttribute("value") ?? "");
        // A page that is being replaced keeps its looks until then.
        if (!element.closest("main[aria-busy=true]")) element.reset();
      } catch (error) {
        if (element.checkVisibility()) fill(outcome, problem(error));
        else notices.add(problem(error));
      }
      element.ariaBusy = "false";
    });
  });
  return element;
}

/**
 * Makes a form keep what was entered, to be corrected and sent again.
 * @param {HTMLFormElement} element
 */
export function keeping(element) {
  element.addEventListener("reset", (event) => event.preventDefault());
  return element;
}

/**
 * @param {Child} label
 * @param {HTMLInputElement} box
 */
export const checkbox = (label, box) => h("label", { class: "check" }, box, label);

/** @param {string} label */
export const primary = (label) => h("button", { class: "primary" }, label);

/**
 * @param {string} label
 * @param {() => unknown} act
 * @param {string} [question] Asked first, for what cannot be undone.
 */
export const action = (label, act, question) =>
  form(() => (!question || confirm(question)) && act(), h("button", { class: question && "danger" }, label));

/** @param {Child[]} children */
export const actions = (...children) => h("div", { class: "actions" }, children);

/**
 * Links to a list's next page and back to its first. The cursor is in the address, so Back works.
 * @param {string} route
 * @param {URLSearchParams} query
 * @param {string | undefined} next
 */
export function pager(route, query, next) {
  const filters = Object.fromEntries(query);
  return actions(
    filters.cursor && link(route + search({ ...filters, cursor: "" }), "First page", { class: "button" }),
    next && link(route + search({ ...filters, cursor: next }), "Next page", { class: "button" }),
  );
}
