import { get, path, Refusal } from "../api.js";
import { fill, h, region } from "../dom.js";
import { action, actions, checkbox, field, form } from "../forms.js";
import { badge, facts, muted, problem, prose, value } from "../parts.js";
import { childLink, progressText } from "../progress.js";

/** @typedef {import("../graph.js").Step} Step */
/** @typedef {{code?: string, message: string, details?: {runId?: string}}} Failure */
/** @typedef {{index: number, status: string, output?: unknown, omittedBytes?: number, error?: Failure}} Item */
/** @typedef {{sent_back_by: string, choice?: string, comment?: string, by?: string, output?: unknown}} Return */
/** @typedef {import("../progress.js").Progress & {status: string, output?: unknown, display?: string, warning?: string, stepError?: Failure, sentBack?: Return, results?: Item[], nextCursor?: string}} Result */

const pageSize = 20;

/** @param {Return} back */
const sentBack = ({ sent_back_by: step, choice, comment, by, output }) =>
  h(
    "div",
    { class: "notice idle stack" },
    facts({ "Sent back by": step, Choice: choice, By: by, Comment: prose(comment) }),
    output !== undefined && value(output),
  );

/** @param {{step: Step, result: Result}} chosen */
function details({ step, result }) {
  // The graph's facts are about the latest pass.
  const { status = "pending", attempts, choice, reason } = result.pass === step.pass ? step : { ...result, attempts: 0, choice: "", reason: result.stepError?.message };
  const { items } = result;
  return [
    step.description && muted(step.description),
    facts({
      Status: badge(status),
      Kind: step.kind,
      Progress: result.progress && progressText(result),
      "Under way": items?.open,
      Attempts: attempts,
      Choice: choice,
      Reason: reason,
      Warning: result.warning,
    }),
    items && h("progress", { class: "meter", max: items.total, value: items.completed + items.failed, "aria-label": "Finished items" }),
    result.sentBack && sentBack(result.sentBack),
    prose(result.display),
    result.output !== undefined && [h("h3", {}, "Output"), value(result.output)],
  ];
}

/**
 * @param {Item} item
 * @param {Step} step
 * @param {(index: number) => Promise<Result>} read
 */
function itemRow({ index, status, output, omittedBytes, error }, step, read) {
  const body = h("div", { class: "region" }, output !== undefined && value(output));
  if (omittedBytes) fill(body, action(`Show its ${omittedBytes.toLocaleString()} bytes`, async () => fill(body, value((await read(index)).output))));
  const child = step.kind === "workflow" && error?.details?.runId;
  return h("li", {}, actions(h("strong", {}, `Item ${index}`), badge(status), child && childLink(child)), prose(error?.message), body);
}

/**
 * One step of a run, at any of its passes, with a page of its items.
 * @param {string} route The run's.
 * @param {() => void} hold Called when the person looks into the step, which must then stay.
 */
export function stepPanel(route, hold) {
  /** @type {Step} */
  let step;
  /** @type {string[]} The cursors of the pages that led to this one, and its own. */
  let trail = [];
  let [next, reads] = ["", 0];

  const passes = h("select", { change: () => turnTo([]) });
  const onlyFailed = h("input", { type: "checkbox", change: () => turnTo([]) });
  const from = h("input", { type: "number", min: 0, required: true });
  const [passField, failedField] = [field("Pass", passes), checkbox("Only failed items", onlyFailed)];
  const [earlier, later] = [action("Previous items", () => turnTo(trail.slice(0, -1))), action("Next items", () => turnTo([...trail, next]))];
  const jump = form(() => turnTo([...trail, String(from.valueAsNumber)]), h("div", { class: "filters" }, field("From item", from), h("button", {}, "Go")));

  /**
   * @param {import("../api.js").Query} query
   * @returns {Promise<Result>}
   */
  const read = (query) => get(route + path`/steps/${step.id}`, { pass: passes.value || step.pass, ...query });
  const [trouble, about] = [h("div", { class: "region" }), region(details)];
  const rows = region((/** @type {{id: string, pass?: number, results: Item[]}} */ { results }) =>
    results.length
      ? h("ul", { class: "items", tabindex: 0, "aria-label": "Items" }, results.map((item) => itemRow(item, step, (index) => read({ item: String(index) }))))
      : muted("No items."),
  );
  const list = h("div", { class: "stack" }, failedField, rows.element, actions(earlier, later), jump);

  async function load() {
    const mine = ++reads;
    /** @type {Result | Error} */
    const result = await read({ limit: pageSize, cursor: trail.at(-1), failed: onlyFailed.checked ? "true" : "" }).catch((error) => error);
    if (mine !== reads) return;
    fill(trouble, result instanceof Error && problem(result));
    about.element.hidden = list.hidden = result instanceof Error;
    if (result instanceof Error) {
      // A new pass may have a shorter list.
      if (result instanceof Refusal && trail.length) await turnTo([]);
      return;
    }
    about.show({ step, result });
    rows.show({ id: step.id, pass: result.pass, results: result.results ?? [] });
    next = result.nextCursor ?? "";
    from.max = result.items ? String(result.items.total - 1) : "";
    list.hidden = !result.results;
    failedField.hidden = !result.items?.failed && !onlyFailed.checked;
    [earlier.hidden, later.hidden, jump.hidden] = [!trail.length, !next, !trail.length && !next];
  }

  /** @param {string[]} cursors */
  function turnTo(cursors) {
    hold();
    trail = cursors;
    return load();
  }

  /** @param {Step} latest */
  function show(latest) {
    if (latest.id !== step?.id) {
      fill(passes, h("option", { value: "" }, "Latest"));
      [trail, onlyFailed.checked] = [[], false];
    }
    step = latest;
    for (let pass = passes.length; pass <= (step.pass ?? 0); pass++) passes.append(h("option", {}, pass));
    passField.hidden = (step.pass ?? 1) === 1;
    return load();
  }

  return { element: h("div", { class: "stack" }, passField, trouble, about.element, list), show };
}
