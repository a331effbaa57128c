import { create, get, path } from "../api.js";
import { h } from "../dom.js";
import { actions, field, form, pager, primary } from "../forms.js";
import { go, link, may } from "../nav.js";
import { badge, card, heading, muted, table, when, words } from "../parts.js";
import { itemLink } from "../records.js";

function creator() {
  const [title, project, description] = [h("input", { required: true }), h("input"), h("textarea", { rows: 2 })];
  const add = async () => {
    const { workItem } = await create("/work-items", { title: title.value, project: project.value, description: description.value });
    go(path`items/${workItem.id}`);
  };
  const fields = h("div", { class: "fields" }, field("Title", title), field("Project", project));
  return card("New item", form(add, fields, field("Description", description), primary("Create item")));
}

/** @type {import("../nav.js").Page} */
export default async function boardsPage({ query, me }) {
  /** @type {[{boards: {slug: string, title: string}[]}, {workItems: import("../records.js").Item[], nextCursor?: string}]} */
  const [{ boards }, page] = await Promise.all([get("/boards"), get("/work-items", Object.fromEntries(query))]);
  return [
    heading("Boards"),
    boards.length ? actions(boards.map(({ slug, title }) => link(path`boards/${slug}`, title, { class: "button" }))) : muted("No boards yet. Add one with create_board."),
    h("h2", {}, "Items"),
    table(
      page.workItems,
      {
        Item: itemLink,
        Status: (item) => badge(item.status),
        Priority: (item) => words(item.priority),
        Project: (item) => item.project,
        Updated: (item) => when(item.updatedAt),
      },
      "No items yet.",
    ),
    pager("boards", query, page.nextCursor),
    may(me, "api", "mcp") && creator(),
  ];
}
