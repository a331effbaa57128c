import { create, get, path, search, send } from "../api.js";
import { fill, h, region } from "../dom.js";
import { action, actions } from "../forms.js";
import { go, link, may, reload } from "../nav.js";
import { badge, card, duration, facts, heading, muted, value, watch, when } from "../parts.js";
import { progressText } from "../progress.js";
import { artifactList, awaited, runTable, runTitle, workflowLink } from "../records.js";
import { retry, retryOptions } from "./run-retry.js";
import { steps } from "./run-steps.js";
import { timeline } from "./run-timeline.js";

/**
 * @typedef {object} Details
 * @property {number} workflowVersion
 * @property {string} [createdBy]
 * @property {string} [startedAt]
 * @property {string} [timeoutAt]
 * @property {string} [completedAt]
 * @property {string} [error]
 * @property {unknown} [input]
 * @property {string} [rerunOf]
 * @property {string} [workItemId]
 * @property {{runId: string, step: string, pass?: number, item?: number}} [childOf]
 * @property {{key?: string, limit: number}} [concurrency]
 * @property {(import("../progress.js").Progress & {step: string, status: string})[]} [progress]
 */
/**
 * @typedef {object} Status
 * @property {import("../records.js").Run & Details} run
 * @property {string[]} [heldBy]
 * @property {import("../records.js").Approval[]} [approvals]
 * @property {import("../records.js").Run[]} [retries]
 * @property {{headline: string, reason?: string} | null} [diagnostics]
 * @property {{totalEvents: number}} logSummary
 */

/** @param {Status["run"]} run */
function controls({ id, status, completedAt, childOf }) {
  /** @param {string} verb */
  const steer = (verb) => () => send("POST", path`/runs/${id}/${verb}`).then(reload);
  const rerun = async () => go(path`runs/${(await create(path`/runs/${id}/rerun`)).run.id}`);
  if (completedAt) return actions(status === "succeeded" ? action("Run again", rerun) : !childOf && action("Retry", () => retry(id)));
  return actions(
    status === "paused" ? action("Resume", steer("resume")) : status !== "waiting_approval" && action("Pause", steer("pause")),
    action("Cancel run", steer("cancel"), "Cancel this run? It cannot be resumed."),
  );
}

/** @param {NonNullable<Details["childOf"]>} childOf */
const parentLink = ({ runId, step, pass, item }) => [
  link(path`runs/${runId}` + search({ step }), "Parent run"),
  `, step ${step}`,
  pass && `, pass ${pass}`,
  item !== undefined && `, item ${item}`,
];

/**
 * @param {NonNullable<Details["concurrency"]>} concurrency
 * @param {string[]} heldBy
 */
const queue = ({ key, limit }, heldBy) =>
  h(
    "p",
    { class: "notice wait" },
    h("strong", {}, "Queued."),
    ` At most ${limit === 1 ? "1 run" : `${limit} runs`} of this workflow may be open`,
    key && [" with the key ", h("code", {}, key)],
    ".",
    heldBy.map((id, i) => [i ? ", " : " It waits for ", link(path`runs/${id}`, h("code", {}, id))]),
  );

/**
 * The steps that are under way, and have more to tell than their pass.
 * @param {Details["progress"]} progress
 */
function underWay(progress = []) {
  const open = progress.filter((p) => !["completed", "failed", "skipped", "gated"].includes(p.status) && p.progress !== `pass ${p.pass}`);
  return open.length > 0 && h("ul", { class: "notice busy" }, open.map((p) => h("li", {}, h("strong", {}, p.step), ": ", progressText(p))));
}

/** @param {{id: string, runs: import("../records.js").Run[], nextCursor?: string}} page */
const childList = ({ id, runs, nextCursor }) => [
  h("h2", {}, "Child runs"),
  runTable(runs, "None has started."),
  nextCursor &&
    actions(
      link(`runs${search({ parent: id })}`, "All child runs", { class: "button" }),
      link(`runs${search({ parent: id, status: "failed" })}`, "Those that failed", { class: "button" }),
    ),
];

/**
 * @param {Omit<Status, "logSummary">} status
 * @param {boolean} steerable
 */
function summary({ run, approvals = [], retries = [], heldBy = [], diagnostics }, steerable) {
  const open = approvals.filter(({ resolution }) => !resolution);
  return [
    heading(runTitle(run), h("span", { role: "status" }, badge(run.status)), steerable && controls(run)),
    facts({
      Workflow: [workflowLink(run.capabilitySlug), ` v${run.workflowVersion}`],
      "Part of": run.childOf && parentLink(run.childOf),
      "Waiting for": awaited(run),
      [run.startedAt ? "Started" : "Created"]: when(run.startedAt ?? run.createdAt),
      "Times out": !run.completedAt && when(run.timeoutAt),
      By: run.createdBy,
      Took: duration(run.durationMs),
      Repeats: run.rerunOf && link(path`runs/${run.rerunOf}`, "An earlier run"),
      Item: run.workItemId && link(path`items/${run.workItemId}`, run.workItemId),
      ID: h("code", {}, run.id),
    }),
    retries.map((later) => h("p", { class: "notice idle" }, link(path`runs/${later.id}`, ["Retried on ", when(later.createdAt)]), " ", badge(later.status))),
    run.waitingFor === "concurrency" && run.concurrency && queue(run.concurrency, heldBy),
    !run.completedAt && underWay(run.progress),
    open.map(({ id, title }) => h("p", { class: "notice wait" }, "Waiting for a decision: ", link(path`approvals/${id}`, title))),
    !open.length && run.waitingFor === "person" && h("p", { class: "notice wait" }, "A child run waits for a decision. ", link("approvals", "See the approvals")),
    !open.length && diagnostics && h("p", { class: `notice ${run.error ? "bad" : "wait"}` }, h("strong", {}, diagnostics.headline), " ", diagnostics.reason),
  ];
}

/** @param {string} route */
function verification(route) {
  const result = h("div", { class: "region", role: "status" });
  const verify = async () => {
    const { valid, entries, headHash, problem } = await get(`${route}/verify`);
    fill(result, facts({ Record: badge(valid ? "verified" : "broken"), Entries: entries, Problem: problem, "Head hash": headHash && h("code", {}, headHash) }));
  };
  return card("Verification", muted("Rechecks the hash chain of this run's record."), result, action("Verify", verify));
}

/** @param {string} route */
async function allArtifacts(route) {
  const artifacts = [];
  let cursor = "";
  do {
    const page = await get(`${route}/artifacts`, { cursor, limit: 100 });
    artifacts.push(...page.artifacts);
    cursor = page.nextCursor;
  } while (cursor);
  return artifacts;
}

/** @type {import("../nav.js").Page} */
export default async function runPage({ id, query, me, signal }) {
  const route = path`/runs/${id}`;
  /** @type {Status} */
  const first = await get(route);
  const steerable = may(me, "api", "mcp");
  const top = region((/** @type {Omit<Status, "logSummary">} */ status) => summary(status, steerable));
  const [flow, events, files, children] = [steps(route, query.get("step")), timeline(route), region(artifactList), region(childList)];
  const again = region((/** @type {boolean} */ possible) => possible && retryOptions(id, flow.nodes()));
  let seen = -1;

  /** @param {Status} status */
  async function show({ run, approvals, retries, heldBy, diagnostics, logSummary: { totalEvents } }) {
    if (totalEvents !== seen) await Promise.all([flow.refresh(), events.refresh(totalEvents), allArtifacts(route).then(files.show)]);
    seen = totalEvents;
    if (flow.nodes().some(({ kind }) => kind === "workflow")) {
      const { runs, nextCursor } = await get("/runs", { parent: id, limit: 10 });
      children.show({ id, runs, nextCursor });
    }
    top.show({ run, approvals, retries, heldBy, diagnostics });
    again.show(steerable && Boolean(run.completedAt) && run.status !== "succeeded" && !run.childOf);
    return !run.completedAt && totalEvents;
  }

  const open = (await show(first)) !== false;
  return [
    top.element,
    open && watch(signal, async () => show(await get(route))),
    again.element,
    flow.element,
    children.element,
    h(
      "div",
      { class: "columns" },
      card("Timeline", events.element),
      h("div", { class: "stack" }, card("Input", value(first.run.input)), card("Artifacts", files.element), verification(route)),
    ),
  ];
}
