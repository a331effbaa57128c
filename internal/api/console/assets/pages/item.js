import { get, path, refusedAs, send } from "../api.js";
import { h } from "../dom.js";
import { field, form, select } from "../forms.js";
import { may, reload } from "../nav.js";
import { notices } from "../notices.js";
import { badge, card, facts, heading, problem, prose, when } from "../parts.js";
import { approvalTable, artifactList, eventRow, runTable } from "../records.js";

const statuses = ["intake", "triaged", "ready", "running", "waiting", "blocked", "review", "shipped", "accepted", "archived"];

/** @type {import("../nav.js").Page} */
export default async function itemPage({ id, me }) {
  const route = path`/work-items/${id}`;
  const { workItem: item, runs, approvals, artifacts, events } = await get(route);
  const status = select(statuses, item.status);
  const move = async () => {
    await send("PATCH", route, { status: status.value, expectedStatus: item.status }).catch((error) => {
      if (!refusedAs(error, "status_changed")) throw error;
      notices.add(problem(error));
    });
    reload();
  };
  return [
    heading(item.title, badge(item.status)),
    facts({ Type: item.type, Priority: item.priority, Project: item.project, Owner: item.owner, Due: when(item.dueAt), Updated: when(item.updatedAt) }),
    h(
      "div",
      { class: "columns" },
      card(
        "Details",
        prose(item.description),
        facts({ "Accepted when": prose(item.acceptanceCriteria), Next: prose(item.nextAction), "Blocked by": prose(item.blockedReason) }),
        may(me, "api", "mcp") && form(move, h("div", { class: "filters" }, field("Status", status), h("button", {}, "Move"))),
      ),
      card("History", h("ol", { class: "timeline" }, events.map((/** @type {import("../records.js").Happening} */ event) => eventRow(event)))),
    ),
    h("h2", {}, "Runs"),
    runTable(runs, "No run is linked to this item."),
    approvals.length > 0 && [h("h2", {}, "Approvals"), approvalTable(approvals, "")],
    artifacts.length > 0 && card("Artifacts", artifactList(artifacts)),
  ];
}
