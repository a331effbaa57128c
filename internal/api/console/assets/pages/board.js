import { get, path } from "../api.js";
import { h } from "../dom.js";
import { badge, heading, muted, prose } from "../parts.js";
import { itemLink } from "../records.js";

/** @typedef {import("../records.js").Item} Item */
/** @typedef {{label: string, statuses: string[], count: number}} Lane */

/** @param {Item} item */
const tile = (item) => h("li", { class: "card" }, itemLink(item), muted([item.type, item.priority, item.owner].filter(Boolean).join(" · ")), h("div", {}, badge(item.status)));

/** @type {import("../nav.js").Page} */
export default async function boardPage({ id }) {
  /** @type {{board: {title: string, description?: string}, lanes: Lane[], workItems: Item[], note?: string}} */
  const { board, lanes, workItems, note } = await get(path`/boards/${id}`);
  /** @param {Lane} lane */
  const column = ({ label, statuses, count }) =>
    h("section", {}, h("h2", {}, label, h("span", { class: "muted" }, count)), h("ul", {}, workItems.filter(({ status }) => statuses.includes(status)).map(tile)));
  return [
    heading(board.title),
    prose(board.description),
    h("div", { class: "lanes", tabindex: 0, role: "group", "aria-label": "Lanes" }, lanes.map(column)),
    note && muted(note),
  ];
}
