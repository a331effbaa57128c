// What the hub said about the last thing that the person did. It outlasts the page on which they did it.

import { fill, h } from "./dom.js";

const element = h("div", { class: "region notices", role: "status" });

export const notices = {
  element,
  clear: () => fill(element),
  /** @param {HTMLElement} notice */
  add(notice) {
    if (![...element.children].some((shown) => shown.isEqualNode(notice))) element.append(notice);
  },
  /** @param {{note?: string, warnings?: (string | {message: string})[]}} reply */
  from({ note, warnings }) {
    for (const said of [note, ...(warnings ?? [])]) {
      if (said) notices.add(h("p", { class: "notice wait" }, typeof said === "string" ? said : said.message));
    }
  },
};
