import { check, create, path, refusedAs } from "../api.js";
import { fill, h } from "../dom.js";
import { actions, field, form, keeping, select } from "../forms.js";
import { go, link } from "../nav.js";
import { notices } from "../notices.js";
import { facts, problem } from "../parts.js";

/**
 * @typedef {object} Plan
 * @property {number} workflowVersion
 * @property {string[]} [keptSteps]
 * @property {Record<string, number>} [keptItems]
 * @property {string[]} [askAgain]
 * @property {string[]} [stepsToRun]
 * @property {{code: string, message: string, details?: {steps: string[]}}} [refusal]
 */

const repeatsWrite = "write_would_repeat";

/** @param {string[]} steps */
const repeated = (steps) => `This would repeat what has been written by: ${steps.join(", ")}. To do so on purpose, choose that step or one before it under “From step”.`;

/**
 * The hub says whether a retry would repeat work, as the page may be out of date.
 * @param {string} id
 * @param {{version?: string, fromStep?: string}} options
 */
export async function retry(id, options = {}) {
  const route = path`/runs/${id}/retry`;
  const reply = await create(route, options).catch((error) => {
    if (refusedAs(error, repeatsWrite)) throw new Error(repeated(error.reply.steps));
    if (!refusedAs(error, "already_retried")) throw error;
    notices.add(h("p", { class: "notice wait" }, "This run has been retried already. ", link(path`runs/${error.reply.retryId}`, "Open that retry")));
    const sure = confirm("This run has been retried already. Another retry may perform the same steps again. Retry it anyway?");
    return sure && create(route, { ...options, confirm: true });
  });
  if (reply) go(path`runs/${reply.run.id}`);
}

/** @param {Plan} plan */
const planned = ({ workflowVersion, keptSteps = [], keptItems = {}, askAgain = [], stepsToRun, refusal }) => [
  facts({
    "Runs as": `v${workflowVersion}`,
    Keeps: [...keptSteps, ...askAgain].join(", ") || "No step",
    "Keeps items": Object.entries(keptItems).map(([step, count]) => `${count} of ${step}`).join(", "),
    "Asks again": askAgain.join(", "),
    Performs: stepsToRun?.join(", ") || "No step",
  }),
  refusal && problem(refusal.code === repeatsWrite ? repeated(refusal.details?.steps ?? []) : refusal.message),
];

/**
 * @param {string} id
 * @param {import("../graph.js").Step[]} steps
 */
export function retryOptions(id, steps) {
  const version = select(["current", "same"], "current", (name) => (name === "same" ? "The one that this run had" : "The current one"));
  const from = select(["", ...steps.filter(({ kind }) => kind !== "finalizer").map((step) => step.id)], "", (name) => name || "Where it stopped");
  const plan = h("div", { class: "region", role: "status" });
  /** @param {string} pressed */
  const submit = async (pressed) => {
    const options = { version: version.value, fromStep: from.value || undefined };
    fill(plan);
    if (pressed === "start") await retry(id, options);
    else fill(plan, planned(await check(path`/runs/${id}/retry`, { ...options, dryRun: true })));
  };
  const choices = h("div", { class: "fields", change: () => fill(plan) }, field("Version", version), field("From step", from));
  const buttons = actions(h("button", {}, "Dry run"), h("button", { class: "primary", value: "start" }, "Start retry"));
  return h("details", { class: "card" }, h("summary", {}, "Retry under the current version, or from a step"), keeping(form(submit, choices, plan, buttons)));
}
