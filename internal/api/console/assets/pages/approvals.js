import { get } from "../api.js";
import { h, region } from "../dom.js";
import { pager } from "../forms.js";
import { link } from "../nav.js";
import { heading, watch } from "../parts.js";
import { approvalTable } from "../records.js";

/** @type {import("../nav.js").Page} */
export default async function approvals({ query, signal }) {
  const resolved = query.get("status") === "resolved";
  const list = region((/** @type {{approvals: import("../records.js").Approval[], nextCursor?: string}} */ page) => [
    approvalTable(page.approvals, resolved ? "Nothing has been decided yet." : "Nothing is waiting for a decision."),
    pager("approvals", query, page.nextCursor),
  ]);
  const refresh = async () => list.show(await get("/approvals", { status: resolved ? "resolved" : "pending", cursor: query.get("cursor") ?? "" }));
  await refresh();
  const tabs = h(
    "div",
    { class: "tabs" },
    link("approvals", "Waiting", { "aria-current": !resolved && "true" }),
    link("approvals?status=resolved", "Decided", { "aria-current": resolved && "true" }),
  );
  return [heading("Approvals", tabs), !resolved && watch(signal, refresh), list.element];
}
