// What a card asks about.

import { h } from "../dom.js";
import { isObject } from "../json.js";
import { card, facts, muted, prose, value } from "../parts.js";
import { workflowLink } from "../records.js";

/** @typedef {import("./approval.js").Approval} Approval */
/**
 * @typedef {object} Call The payload of a gate that asks first.
 * @property {string} [service]
 * @property {string} [method]
 * @property {string} [operation]
 * @property {string} [handler]
 * @property {string} [workflow]
 * @property {unknown} [input]
 * @property {string} [prompt]
 * @property {unknown[]} [items]
 * @property {number} [more_items]
 * @property {unknown[]} [inputs]
 */

/**
 * A whole HTTP request has its method in its input.
 * @param {Call} call
 */
const isRequest = ({ service, method, operation }) => Boolean(service) && !method && !operation;

/**
 * @param {Call} call
 * @param {unknown} input
 */
function sent(call, input) {
  if (!isRequest(call) || !isObject(input)) return value(input);
  const { method, path, ...rest } = input;
  return [h("pre", {}, h("strong", {}, String(method)), ` ${String(path)}`), Object.keys(rest).length > 0 && value(rest)];
}

/** @param {Call} call */
function callShown(call) {
  const { items, more_items: more = 0, inputs } = call;
  return [
    facts({
      Service: call.service,
      Method: call.method,
      Operation: call.operation,
      Handler: call.handler,
      "Child workflow": call.workflow && workflowLink(call.workflow),
      Items: items && String(items.length + more),
    }),
    call.input !== undefined && sent(call, call.input),
    call.prompt && [h("h3", {}, "Prompt"), prose(call.prompt)],
    inputs && [h("h3", {}, "The first calls"), h("ul", { class: "items", tabindex: 0 }, inputs.map((input) => h("li", {}, sent(call, input))))],
    items && h("details", { open: !inputs }, h("summary", {}, "The list"), h("div", { class: "items", tabindex: 0 }, value(items))),
    more > 0 && muted(`${more} more items are not shown, so the list cannot be corrected here.`),
  ];
}

/** @param {Approval} approval */
export const subject = ({ asksFirst, payload, status }) =>
  asksFirst
    ? card(status === "pending" ? "The call that it will make" : "The call that it asked about", callShown(/** @type {Call} */ (payload)))
    : card("What is being approved", value(payload));

/**
 * Returns what a correction starts from: the members that may change, those that may not, and whether more may be added.
 * @param {Approval} approval
 * @returns {{members: Record<string, unknown>, fixed?: object, open?: boolean} | undefined}
 */
export function correctable({ edit, asksFirst, payload }) {
  /** @type {Call} */
  const call = asksFirst && isObject(payload) ? payload : { input: payload };
  // A correction replaces the whole list, and so would drop the items that the card leaves out.
  if (!edit || call.more_items) return undefined;
  if (call.items) return { members: { items: call.items } };
  if (call.input === undefined) return undefined;
  if (!isObject(call.input)) return { members: { data: call.input } };
  if (!isRequest(call)) return { members: call.input, open: true };
  const { query, body, ...fixed } = call.input;
  return { members: { query, body }, fixed };
}
