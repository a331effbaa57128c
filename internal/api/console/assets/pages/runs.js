import { get, path, search } from "../api.js";
import { h, region } from "../dom.js";
import { actions, field, form, pager, select } from "../forms.js";
import { go, link, may } from "../nav.js";
import { heading, watch, words } from "../parts.js";
import { runTable } from "../records.js";

const statuses = [
  "queued", "assigned", "running", "paused", "waiting_approval", "succeeded", "cancelled", "failed", "timed_out", "blocked_by_gate",
  "blocked_by_preflight", "provider_limited", "invalid_output", "infra_unavailable", "needs_human", "budget_exceeded",
];

/** @type {import("../nav.js").Page} */
export default async function runs({ query, me, signal }) {
  const list = region((/** @type {{runs: import("../records.js").Run[], nextCursor?: string}} */ page) => [
    runTable(page.runs, page.nextCursor ? "No match so far. The next page searches older runs." : query.size ? "No run matches." : "No runs yet. Start one from Workflows."),
    pager("runs", query, page.nextCursor),
  ]);
  const refresh = async () => list.show(await get("/runs", Object.fromEntries(query)));
  await refresh();

  const parent = query.get("parent") ?? "";
  const text = h("input", { type: "search", value: query.get("query") ?? "", maxlength: 200 });
  const workflow = h("input", { value: query.get("workflow") ?? "", maxlength: 200, autocapitalize: "off" });
  const status = select(["", ...statuses], query.get("status"), (name) => words(name) || "Any");
  const filters = form(
    () => go(`runs${search({ parent, query: text.value, workflow: workflow.value.trim(), status: status.value })}`),
    h("div", { class: "filters" }, field("Search", text), field("Workflow", workflow), field("Status", status), h("button", {}, "Filter")),
  );
  const same = search({ workflow: query.get("workflow") ?? "", status: query.get("status") ?? "" });
  const many = may(me, "api", "mcp") && actions(["cancel", "retry"].map((verb) => link(`many/${verb}${same}`, `${words(verb)} many`, { class: "button" })));
  const title = parent ? heading("Child runs", link(path`runs/${parent}`, "Parent run")) : heading("Runs", many);
  // A search reads hundreds of runs, so only the plain first page refreshes.
  return [title, filters, !query.size && watch(signal, refresh), list.element];
}
