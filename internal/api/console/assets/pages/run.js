import { create, get, path, refusedAs, send } from "../api.js";
import { fill, h, region } from "../dom.js";
import { action, actions } from "../forms.js";
import { go, link, may, reload } from "../nav.js";
import { notices } from "../notices.js";
import { badge, card, duration, facts, heading, muted, value, watch, when } from "../parts.js";
import { artifactList, runTitle, workflowLink } from "../records.js";
import { steps } from "./run-steps.js";
import { timeline } from "./run-timeline.js";

/**
 * @typedef {object} Status
 * @property {import("../records.js").Run & {workflowVersion: number, createdBy?: string, completedAt?: string, error?: string, input?: unknown, rerunOf?: string, workItemId?: string}} run
 * @property {import("../records.js").Approval[]} [approvals]
 * @property {import("../records.js").Run[]} [retries]
 * @property {{headline: string, reason?: string} | null} [diagnostics]
 * @property {{totalEvents: number}} logSummary
 */

/**
 * The hub says whether a retry would repeat work, as the page may be out of date.
 * @param {string} id
 */
async function retry(id) {
  const route = path`/runs/${id}/retry`;
  const reply = await create(route).catch((error) => {
    if (!refusedAs(error, "already_retried")) throw error;
    notices.add(h("p", { class: "notice wait" }, "This run has been retried already. ", link(path`runs/${error.reply.retryId}`, "Open that retry")));
    return confirm("This run has been retried already. Another retry may perform the same steps again. Retry it anyway?") && create(route, { confirm: true });
  });
  if (reply) go(path`runs/${reply.run.id}`);
}

/** @param {Status["run"]} run */
function controls({ id, status, completedAt }) {
  /** @param {string} verb */
  const steer = (verb) => () => send("POST", path`/runs/${id}/${verb}`).then(reload);
  const rerun = async () => go(path`runs/${(await create(path`/runs/${id}/rerun`)).run.id}`);
  if (completedAt) return actions(status === "succeeded" ? action("Run again", rerun) : action("Retry", () => retry(id)));
  return actions(
    status === "paused" ? action("Resume", steer("resume")) : status !== "waiting_approval" && action("Pause", steer("pause")),
    action("Cancel run", steer("cancel"), "Cancel this run? It cannot be resumed."),
  );
}

/**
 * @param {Omit<Status, "logSummary">} status
 * @param {boolean} steerable
 */
function summary({ run, approvals = [], retries = [], diagnostics }, steerable) {
  const open = approvals.filter(({ resolution }) => !resolution);
  return [
    heading(runTitle(run), h("span", { role: "status" }, badge(run.status)), steerable && controls(run)),
    facts({
      Workflow: [workflowLink(run.capabilitySlug), ` v${run.workflowVersion}`],
      "Waiting for": run.waitingFor,
      Started: when(run.createdAt),
      By: run.createdBy,
      Took: duration(run.durationMs),
      Repeats: run.rerunOf && link(path`runs/${run.rerunOf}`, "An earlier run"),
      Item: run.workItemId && link(path`items/${run.workItemId}`, run.workItemId),
      ID: h("code", {}, run.id),
    }),
    retries.map((later) => h("p", { class: "notice idle" }, link(path`runs/${later.id}`, ["Retried on ", when(later.createdAt)]), " ", badge(later.status))),
    open.map(({ id, title }) => h("p", { class: "notice wait" }, "Waiting for a decision: ", link(path`approvals/${id}`, title))),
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
export default async function runPage({ id, me, signal }) {
  const route = path`/runs/${id}`;
  /** @type {Status} */
  const first = await get(route);
  const top = region((/** @type {Omit<Status, "logSummary">} */ status) => summary(status, may(me, "api", "mcp")));
  const [flow, events, files] = [steps(route), timeline(route), region(artifactList)];
  let seen = -1;

  /** @param {Status} status */
  async function show({ run, approvals, retries, diagnostics, logSummary: { totalEvents } }) {
    if (totalEvents !== seen) await Promise.all([flow.refresh(), events.refresh(totalEvents), allArtifacts(route).then(files.show)]);
    seen = totalEvents;
    top.show({ run, approvals, retries, diagnostics });
    return !run.completedAt && totalEvents;
  }

  const open = (await show(first)) !== false;
  return [
    top.element,
    open && watch(signal, async () => show(await get(route))),
    flow.element,
    h(
      "div",
      { class: "columns" },
      card("Timeline", events.element),
      h("div", { class: "stack" }, card("Input", value(first.run.input)), card("Artifacts", files.element), verification(route)),
    ),
  ];
}
