import { fill, h, svg } from "./dom.js";
import { look, words } from "./parts.js";

/** @typedef {import("./progress.js").Progress & {id: string, kind: string, gate?: boolean, for_each?: object, status?: string, description?: string, reason?: string, choice?: string, attempts?: number}} Step */
/** @typedef {{from: string, to: string}} Edge */
/** @typedef {Edge & {max: number, taken?: number}} Loop It leads from the repeating step back. */

const [width, height, across, down, margin, top, lane] = [176, 48, 190, 76, 30, 16, 24];

/**
 * Puts each step one row below the lowest step that it needs, in time linear in the graph.
 * @param {Step[]} steps
 * @param {Edge[]} edges
 */
function layout(steps, edges) {
  const spots = new Map(steps.map(({ id }) => [id, { id, row: 0, needs: 0, x: 0, y: 0 }]));
  const links = edges.flatMap((edge) => {
    const [from, to] = [spots.get(edge.from), spots.get(edge.to)];
    return from && to ? [{ from, to }] : [];
  });
  for (const { to } of links) to.needs++;
  const outgoing = Map.groupBy(links, ({ from }) => from);
  const placed = [...spots.values()].filter(({ needs }) => !needs);
  for (const spot of placed) {
    for (const { to } of outgoing.get(spot) ?? []) {
      to.row = Math.max(to.row, spot.row + 1);
      if (!--to.needs) placed.push(to);
    }
  }
  const rows = [...Map.groupBy(placed, ({ row }) => row).values()];
  const widest = Math.max(1, ...rows.map((row) => row.length));
  for (const row of rows) {
    // Centred under a very wide row, a lone step would be far out of sight.
    const indent = Math.max(0, Math.min(widest, 4) - row.length) / 2;
    row.forEach((spot, i) => Object.assign(spot, { x: margin + (indent + i) * across, y: top + spot.row * down }));
  }
  const ends = rows.map((row) => row[row.length - 1].x + width);
  return { spots, links, ends, size: { width: 2 * margin + (widest - 1) * across + width, height: 2 * top + (rows.length - 1) * down + height } };
}

/** @typedef {{x: number, y: number, row: number}} Spot */

/**
 * An edge that skips rows leaves by the side, or it would hide behind the steps between.
 * @param {{from: Spot, to: Spot}} link
 */
function curve({ from, to }) {
  if (to.row - from.row > 1) {
    const [x, y, side] = [to.x, to.y + height / 2, Math.min(from.x, to.x) - margin];
    return `M${from.x} ${from.y + height / 2}C${side} ${from.y + height} ${side} ${y} ${x} ${y}m-5 -4l5 4l-5 4`;
  }
  const [x1, x2, middle] = [from.x + width / 2, to.x + width / 2, to.y - (down - height) / 2];
  return `M${x1} ${from.y + height}C${x1} ${middle} ${x2} ${middle - 6} ${x2} ${to.y}m-4 -5l4 5l4 -5`;
}

/**
 * Draws each loop to the right of the rows that it spans, and of the shorter loops there.
 * @param {Loop[]} loops
 * @param {Map<string, Spot>} spots
 * @param {number[]} ends Where each row ends. They are moved past the loops.
 */
function waysBack(loops, spots, ends) {
  const spans = loops.flatMap((loop) => {
    const [from, to] = [spots.get(loop.from), spots.get(loop.to)];
    return from && to ? [{ loop, from, to }] : [];
  });
  spans.sort((a, b) => a.from.row - a.to.row - (b.from.row - b.to.row));
  return new Map(
    spans.map(({ loop, from, to }) => {
      const side = Math.max(...ends.slice(to.row, from.row + 1)) + lane;
      ends.fill(side, to.row, from.row + 1);
      const [low, high] = [from.y + height + 8, to.y - 12];
      const d = `M${from.x + width - 16} ${from.y + height}V${low}H${side}V${high}H${to.x + width - 32}V${to.y}m-4 -5l4 5l4 -5`;
      const caption = svg("text", { transform: `translate(${side - 5} ${(low + high) / 2}) rotate(-90)` });
      return [loop.from, { caption, element: svg("g", { class: "loop" }, svg("title", {}, `${loop.from} may go back to ${loop.to}`), svg("path", { d }), caption) }];
    }),
  );
}

/**
 * What a step's box says after its status.
 * @param {Step} step
 */
function detail({ kind, gate, status, items, pass = 1, for_each }) {
  if (items) return `${items.completed}/${items.total}`;
  if (pass > 1) return `pass ${pass}`;
  return (gate && status !== "gated" ? "gate" : kind) + (for_each ? " · each item" : "");
}

/**
 * Draws steps top down in a box that scrolls.
 * @param {Step[]} steps
 * @param {Edge[]} edges
 * @param {Loop[]} loops
 * @param {(id: string) => void} [choose] Called when a step is clicked.
 */
export function graph(steps, edges, loops, choose) {
  const { spots, links, ends, size } = layout(steps, edges);
  const ways = waysBack(loops, spots, ends);
  size.width = Math.max(size.width, ...ends.map((end) => end + 4));
  const groups = new Map(
    [...spots.values()].map(({ id, x, y }) => [id, svg("g", { transform: `translate(${x} ${y})`, click: choose && (() => choose(id)) })]),
  );
  const label = `Graph of ${steps.length} steps`;
  const picture = svg(
    "svg",
    { ...size, class: choose && "choosable" },
    svg("path", { d: links.map(curve).join("") }),
    [...ways.values()].map((way) => way.element),
    [...groups.values()],
  );
  const element = h("div", { class: "graph", tabindex: 0, role: "group", "aria-label": label }, picture);

  /**
   * @param {Step[]} latest
   * @param {Loop[]} rounds
   */
  function update(latest, rounds) {
    for (const { from, max, taken } of rounds) {
      const way = ways.get(from);
      if (way) fill(way.caption, taken === undefined ? `up to ${max}` : `${taken + 1} of ${max}`);
    }
    for (const step of latest) {
      const { id, status = "" } = step;
      const [group, whole] = [groups.get(id), [words(status), detail(step)].filter(Boolean).join(" · ")];
      // Where both do not fit, the mark still tells the status.
      const state = whole.length > 20 ? detail(step) : whole;
      if (!group || group.dataset.state === whole) continue;
      const { tone, mark } = look(status);
      Object.assign(group.dataset, { status, state: whole });
      group.setAttribute("class", tone);
      fill(
        group,
        svg("title", {}, id),
        svg("rect", { width, height, rx: 8 }),
        svg("text", { x: 12, y: 29, class: "mark", "aria-hidden": "true" }, mark),
        svg("text", { x: 34, y: 21, class: "name" }, id.length > 17 ? `${id.slice(0, 16)}…` : id),
        svg("text", { x: 34, y: 37, class: "state" }, state),
      );
    }
  }

  /** @param {string} id */
  function reveal(id) {
    picture.querySelector("[aria-current]")?.removeAttribute("aria-current");
    groups.get(id)?.setAttribute("aria-current", "true");
    const { x, y } = spots.get(id) ?? { x: 0, y: 0 };
    element.scrollTo(x + (width - element.clientWidth) / 2, y + (height - element.clientHeight) / 2);
  }

  update(steps, loops);
  return { element, update, reveal };
}
