import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { action } from "../forms.js";
import { eventRow } from "../records.js";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const pageSize = 200;

/**
 * A run's events, oldest first. It starts with the latest.
 * @param {string} route The run's.
 */
export function timeline(route) {
  const list = h("ol", { class: "timeline" });
  /** @type {{after: number, through: number} | undefined} The events on the page, by seq. */
  let shown;

  /**
   * Reads to an end that it returns. One row may stand for thousands of events about items.
   * @param {number} after
   * @param {number} atLeast
   */
  async function read(after, atLeast) {
    const rows = [];
    let through = after;
    while (through < atLeast) {
      /** @type {{events: (import("../records.js").Happening & {seq: number})[]}} */
      const { events } = await get(`${route}/events`, { afterSeq: through, limit: 1000 });
      if (!events.length) break;
      rows.push(...events.map((event) => eventRow(event, clock)));
      through = events[events.length - 1].seq;
    }
    return { rows, through };
  }

  // The whole list is read afresh, since a count of items may reach into what is shown.
  const earlier = action("Show earlier events", async () => {
    const wanted = list.children.length + pageSize / 2;
    while (shown?.after && list.children.length < wanted) {
      const after = Math.max(0, shown.through - 4 * (shown.through - shown.after));
      const { rows, through } = await read(after, shown.through);
      fill(list, rows);
      shown = { after, through };
      earlier.hidden = !after;
    }
  });

  /** @param {number} total */
  async function refresh(total) {
    const after = Math.max(0, total - pageSize);
    const before = (shown ??= { after, through: after });
    earlier.hidden = !shown.after;
    const { rows, through } = await read(shown.through, total);
    if (shown !== before) return refresh(total);
    for (const row of rows) list.append(row);
    shown.through = through;
  }

  return { element: h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": "Events" }, h("div", {}, earlier, list)), refresh };
}
