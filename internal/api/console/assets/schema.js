// Turns a JSON Schema into fields. The hub, not this form, judges the values.

import { h } from "./dom.js";
import { field, line, select } from "./forms.js";
import { asText, isObject, parse } from "./json.js";

/** @typedef {{type?: unknown, title?: string, description?: string, enum?: unknown[], default?: unknown, properties?: Record<string, Schema>, required?: string[], additionalProperties?: unknown}} Schema */

/**
 * @param {Schema} schema
 * @returns {{control: import("./forms.js").Control, hint?: string, read(text: string): unknown}}
 */
function editor(schema) {
  const initial = schema.default === undefined ? "" : asText(schema.default);
  const options = schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);
  if (options) {
    const values = ["", ...options.map((option) => JSON.stringify(option))];
    return { control: select(values, JSON.stringify(schema.default), (text) => text && asText(parse(text))), read: parse };
  }
  switch (schema.type) {
    case "string":
      return { control: line({}, initial), read: (text) => text };
    case "integer":
    case "number":
      // An input of type number would round what it holds.
      return { control: h("input", { value: initial, autocomplete: "off" }), hint: "A number.", read: parse };
    default:
      return { control: h("textarea", { rows: 2, class: "code", spellcheck: "false" }, JSON.stringify(schema.default, null, 2)), hint: "JSON.", read: parse };
  }
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {boolean} required
 */
function entry(name, schema, required) {
  const { control, hint, read } = editor(schema);
  const question = h("strong", { class: "question" });
  control.ariaRequired = String(required);
  const element = field(`${schema.title ?? name}${required ? " (required)" : ""}`, control, [question, [schema.description, hint].filter(Boolean).join(" ")]);
  /** @param {string} text */
  const ask = (text) => {
    question.textContent = text;
    control.ariaInvalid = String(text !== "");
  };
  return { name, control, element, read, ask };
}

/** @param {Schema} schema */
export function schemaFields(schema) {
  const properties = { ...schema.properties };
  properties.title ??= { type: "string", title: "Title", description: "Names the run in lists and approvals." };
  const named = Object.entries(properties).map(([name, member]) => entry(name, member, schema.required?.includes(name) ?? false));
  const rest = entry("", { title: "Other input", description: "An object with any other members." }, false);
  const entries = schema.additionalProperties === false && schema.properties ? named : [...named, rest];

  return {
    elements: entries.map(({ element }) => element),

    /** Returns the input without its empty fields. */
    read() {
      for (const { ask } of entries) ask("");
      const members = entries.flatMap(({ name, control, read, ask }) => {
        if (control.value === "") return [];
        try {
          const given = read(control.value);
          if (control !== rest.control) return [[name, given]];
          if (isObject(given)) return Object.entries(given);
          throw new Error("It must be an object.");
        } catch (error) {
          ask(error instanceof SyntaxError ? "This cannot be read. Check how it is written." : /** @type {Error} */ (error).message);
          control.focus();
          throw new Error("Correct the marked field.", { cause: error });
        }
      });
      return Object.fromEntries(members);
    },

    /**
     * Shows each question at its field, and returns those that have none.
     * @param {{field: string, question: string}[]} questions
     */
    ask(questions) {
      const byEntry = Map.groupBy(questions, ({ field: at }) => named.find(({ name }) => name === at) ?? named.find(({ name }) => at.startsWith(`${name}.`)));
      for (const [place, asked] of byEntry) place?.ask(asked.map(({ question }) => question).join(" "));
      named.find((place) => byEntry.has(place))?.control.focus();
      return (byEntry.get(undefined) ?? []).map(({ question }) => question);
    },
  };
}
