// Turns a JSON Schema, or a value to be corrected, into fields. The hub, not this form, judges the values.

import { h } from "./dom.js";
import { checkbox, field, line, select } from "./forms.js";
import { asText, isObject, parse } from "./json.js";

/** @typedef {{type?: unknown, title?: string, description?: string, enum?: unknown[], items?: Schema, default?: unknown, properties?: Record<string, Schema>, required?: string[], additionalProperties?: unknown}} Schema */
/** @typedef {{control: import("./forms.js").Control | HTMLFieldSetElement, hint?: string, read(): unknown}} Editor What reads as undefined is left out. */
/** @typedef {ReturnType<typeof entry>} Entry */
/** @typedef {{instancePath: string, message: string, params?: {missingProperty?: string}}} Violation */

/**
 * @param {import("./forms.js").Control} control
 * @param {(text: string) => unknown} read
 * @param {string} [hint]
 * @returns {Editor}
 */
const unlessEmpty = (control, read, hint) => ({ control, hint, read: () => (control.value === "" ? undefined : read(control.value)) });

/** @param {unknown} initial */
const jsonArea = (initial, rows = 2) => h("textarea", { rows, class: "code", spellcheck: "false" }, JSON.stringify(initial, null, 2));

/**
 * @param {unknown[]} options
 * @param {unknown} initial
 * @returns {Editor}
 */
function anyOf(options, initial) {
  const boxes = options.map((option) => h("input", { type: "checkbox", checked: Array.isArray(initial) && initial.includes(option) }));
  const read = () => {
    const chosen = options.filter((_, i) => boxes[i].checked);
    // Left out, it would get its default back.
    return chosen.length || initial ? chosen : undefined;
  };
  return { control: h("fieldset", { class: "field", tabindex: -1 }, boxes.map((box, i) => checkbox(asText(options[i]), box))), read };
}

/**
 * @param {Schema} schema
 * @returns {Editor}
 */
function editor(schema) {
  const initial = schema.default === undefined ? "" : asText(schema.default);
  const options = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
  if (options) {
    const values = ["", ...options.map((option) => JSON.stringify(option))];
    return unlessEmpty(select(values, JSON.stringify(schema.default), (text) => text && asText(parse(text))), parse);
  }
  if (schema.type === "array" && schema.items?.enum) return anyOf(schema.items.enum, schema.default);
  switch (schema.type) {
    case "string":
      return unlessEmpty(line({}, initial), (text) => text);
    case "integer":
    case "number":
      // An input of type number would round what it holds.
      return unlessEmpty(h("input", { value: initial, autocomplete: "off" }), parse, "A number.");
    default:
      return unlessEmpty(jsonArea(schema.default), parse, "JSON.");
  }
}

/**
 * @param {unknown} shown
 * @returns {Editor}
 */
function corrector(shown) {
  if (typeof shown !== "string") return unlessEmpty(jsonArea(shown, 1), parse, "JSON.");
  const control = h("textarea", { rows: 1 }, shown);
  // The browser changes line endings, which is no correction.
  const untouched = control.value;
  return { control, read: () => (control.value === untouched ? shown : control.value) };
}

/**
 * @param {string} name
 * @param {Editor} editing
 * @param {Schema} schema
 */
function entry(name, { control, hint, read }, schema = {}, required = false) {
  const question = h("strong", { class: "question" });
  const [label, help] = [`${schema.title ?? name}${required ? " (required)" : ""}`, [question, [schema.description, hint].filter(Boolean).join(" ")]];
  let element;
  if (control instanceof HTMLFieldSetElement) {
    control.prepend(h("legend", {}, label));
    control.append(h("div", { class: "hint" }, help));
    element = control;
  } else {
    control.ariaRequired = String(required);
    element = field(label, control, help);
  }
  /** @param {string} text */
  const ask = (text) => {
    question.textContent = text;
    control.ariaInvalid = String(text !== "");
  };
  return { name, control, element, read, ask };
}

/** @param {string} title */
const others = (title) => entry("", editor({}), { title, description: "An object with any other members." });

/**
 * @param {Entry[]} named
 * @param {Entry} [rest] Takes the members that have no field.
 */
function fieldsOf(named, rest) {
  const entries = rest ? [...named, rest] : named;
  const clear = () => entries.forEach(({ ask }) => ask(""));
  const focusMarked = () => entries.find(({ control }) => control.ariaInvalid === "true")?.control.focus();

  /** Returns the object without its empty fields. */
  function read() {
    clear();
    let unreadable = 0;
    const members = entries.flatMap((place) => {
      try {
        const given = place.read();
        if (given === undefined) return [];
        if (place !== rest) return [[place.name, given]];
        if (isObject(given)) return Object.entries(given);
        throw new Error("It must be an object.");
      } catch (error) {
        place.ask(error instanceof SyntaxError ? "This cannot be read. Check how it is written." : /** @type {Error} */ (error).message);
        unreadable++;
        return [];
      }
    });
    if (!unreadable) return Object.fromEntries(members);
    focusMarked();
    throw new Error(`Correct the marked ${unreadable > 1 ? "fields" : "field"}.`);
  }

  /**
   * Shows each question at its field, and returns those that have none.
   * @param {{field: string, question: string}[]} questions
   */
  function ask(questions) {
    const byEntry = Map.groupBy(questions, ({ field: at }) => named.find(({ name }) => name === at) ?? named.find(({ name }) => at.startsWith(`${name}.`)));
    for (const [place, asked] of byEntry) place?.ask(asked.map(({ question }) => question).join(" "));
    focusMarked();
    return (byEntry.get(undefined) ?? []).map(({ question }) => question);
  }

  return { elements: entries.map(({ element }) => element), read, ask, clear };
}

/** @param {Schema} schema */
const entriesOf = ({ properties = {}, required = [] }) =>
  Object.entries(properties).map(([name, member]) => entry(name, editor(member), member, required.includes(name)));

/**
 * The fields of a run's input.
 * @param {Schema} schema
 */
export function inputFields(schema) {
  const properties = { ...schema.properties };
  properties.title ??= { type: "string", title: "Title", description: "Names the run in lists and approvals." };
  const closed = schema.additionalProperties === false && schema.properties;
  return fieldsOf(entriesOf({ ...schema, properties }), closed ? undefined : others("Other input"));
}

/**
 * The fields of a card's form.
 * @param {Schema} schema
 */
export const formFields = (schema) => fieldsOf(entriesOf(schema));

/**
 * A field for each member of an object, holding it.
 * @param {Record<string, unknown>} shown
 * @param {boolean} open Whether members may be added.
 */
export const correctionFields = (shown, open) =>
  fieldsOf(Object.entries(shown).map(([name, member]) => entry(name, corrector(member))), open ? others("Other members") : undefined);

/**
 * Words a schema's violation as a question for its field.
 * @param {Violation} violation
 */
export function questionOf({ instancePath, message, params }) {
  const parts = instancePath.split("/").slice(1).map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  const missing = params?.missingProperty;
  const at = (missing === undefined ? parts : [...parts, missing]).join(".");
  return { field: at, question: `${at || "It"} ${missing === undefined ? message : "is required"}.` };
}
