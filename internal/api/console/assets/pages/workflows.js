import { get, path, search } from "../api.js";
import { h } from "../dom.js";
import { field, form, pager } from "../forms.js";
import { go, link } from "../nav.js";
import { heading, muted, table } from "../parts.js";

/** @type {import("../nav.js").Page} */
export default async function workflows({ query }) {
  /** @type {{workflows: {slug: string, name: string, description?: string, currentVersion: number}[], nextCursor?: string}} */
  const page = await get("/workflows", Object.fromEntries(query));
  const text = h("input", { type: "search", value: query.get("query") ?? "", maxlength: 200 });
  return [
    heading("Workflows"),
    form(() => go(`workflows${search({ query: text.value })}`), h("div", { class: "filters" }, field("Search", text), h("button", {}, "Filter"))),
    table(
      page.workflows,
      {
        Workflow: ({ slug, name, description }) => [link(path`workflows/${slug}`, name), description && muted(description)],
        ID: ({ slug }) => h("code", {}, slug),
        Version: (workflow) => workflow.currentVersion,
      },
      query.size ? "No workflow matches." : "No workflows yet. Add one with stepwell workflow register.",
    ),
    pager("workflows", query, page.nextCursor),
  ];
}
