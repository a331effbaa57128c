import { get } from "../api.js";
import { h, region } from "../dom.js";
import { actions } from "../forms.js";
import { link } from "../nav.js";
import { heading, muted, watch } from "../parts.js";
import { approvalTable, runTable } from "../records.js";

/** @typedef {{runs: (import("../records.js").Run & {reason: string})[], counts: Record<string, number>}} Attention */

const shown = 10;
// The runs take a dozen queries to find, so they are refreshed less often than the approvals.
const runsEveryMs = 30_000;

const reasons = {
  failed: "Failed in the last 24 hours",
  operator: "Stuck until an operator acts",
  person: "Paused, or held by a child's question",
  agent: "Waiting for an agent",
};

/** @param {Attention} attention */
const groups = ({ runs, counts }) =>
  Object.entries(reasons).flatMap(([reason, title]) => {
    const found = runs.filter((run) => run.reason === reason);
    // A run at a gate is listed by its question.
    const rows = found.filter((run) => run.status !== "waiting_approval");
    const more = counts[reason] - found.length;
    return rows.length ? [h("h2", {}, title), runTable(rows, ""), more > 0 && muted(`At least ${more} more. `, link("runs", "See all runs"))] : [];
  });

/** @type {import("../nav.js").Page} */
export default async function attentionPage({ signal }) {
  /** @typedef {{approvals: import("../records.js").Approval[], nextCursor?: string}} Waiting */
  const list = region((/** @type {[Waiting, Attention]} */ [{ approvals, nextCursor }, attention]) => {
    const runs = groups(attention);
    if (!approvals.length) return runs.length ? runs : h("p", { class: "empty" }, "Nothing needs attention.");
    return [h("h2", {}, "Waiting for a decision"), approvalTable(approvals, ""), nextCursor && actions(link("approvals", "All that wait", { class: "button" })), runs];
  });
  /** @type {Attention} */
  let attention;
  let readAt = -Infinity;
  async function refresh() {
    const stale = performance.now() - readAt > runsEveryMs;
    const [waiting, fresh] = await Promise.all([get("/approvals", { status: "pending", limit: shown }), stale && get("/runs/attention", { limit: shown })]);
    if (fresh) [attention, readAt] = [fresh, performance.now()];
    list.show([waiting, attention]);
  }
  await refresh();
  return [heading("Needs attention"), watch(signal, refresh), list.element];
}
