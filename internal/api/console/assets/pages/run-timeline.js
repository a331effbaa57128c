import { get } from "../api.js";
import { h } from "../dom.js";
import { action } from "../forms.js";
import { eventRow } from "../records.js";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const pageSize = 200;

/**
 * A run's events, oldest first. It starts with the latest page.
 * @param {string} route The run's.
 */
export function timeline(route) {
  const list = h("ol", { class: "timeline" });
  /** @type {{after: number, through: number} | undefined} The events on the page, by seq. */
  let shown;

  /**
   * @param {number} afterSeq
   * @param {number} limit
   */
  async function read(afterSeq, limit) {
    /** @type {{events: import("../records.js").Happening[]}} */
    const { events } = await get(`${route}/events`, { afterSeq, limit });
    return events.map((event) => eventRow(event, clock));
  }

  const earlier = action("Show earlier events", async () => {
    if (!shown) return;
    const after = Math.max(0, shown.after - pageSize);
    list.prepend(...(await read(after, shown.after - after)));
    shown.after = after;
    earlier.hidden = !after;
  });

  /** @param {number} total */
  async function refresh(total) {
    const after = Math.max(0, total - pageSize);
    shown ??= { after, through: after };
    earlier.hidden = !shown.after;
    while (shown.through < total) {
      const rows = await read(shown.through, pageSize);
      if (!rows.length) break;
      list.append(...rows);
      shown.through += rows.length;
    }
  }

  return { element: h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Events" }, h("div", {}, earlier, list)), refresh };
}
