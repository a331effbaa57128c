import { fill, h, svg } from "./dom.js";
import { look, words } from "./parts.js";

/** @typedef {{id: string, kind: string, gate?: boolean, status?: string, description?: string, reason?: string, choice?: string, attempts?: number}} Step */
/** @typedef {{from: string, to: string}} Edge */

const [width, height, across, down, margin] = [176, 48, 190, 76, 30];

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
    row.forEach((spot, i) => Object.assign(spot, { x: margin + (indent + i) * across, y: 8 + spot.row * down }));
  }
  return { spots, links, size: { width: 2 * margin + (widest - 1) * across + width, height: 16 + (rows.length - 1) * down + height } };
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
 * Draws steps top down in a box that scrolls.
 * @param {Step[]} steps
 * @param {Edge[]} edges
 * @param {(id: string) => void} [choose] Called when a step is clicked.
 */
export function graph(steps, edges, choose) {
  const { spots, links, size } = layout(steps, edges);
  const groups = new Map(
    [...spots.values()].map(({ id, x, y }) => [id, svg("g", { transform: `translate(${x} ${y})`, click: choose && (() => choose(id)) })]),
  );
  const label = `Graph of ${steps.length} steps`;
  const picture = svg("svg", { ...size, class: choose && "choosable" }, svg("path", { d: links.map(curve).join("") }), [...groups.values()]);
  const element = h("div", { class: "graph", tabindex: 0, role: "group", "aria-label": label }, picture);

  /** @param {Step[]} latest */
  function update(latest) {
    for (const { id, kind, gate, status = "" } of latest) {
      const group = groups.get(id);
      if (!group || group.dataset.status === status) continue;
      const { tone, mark } = look(status);
      group.dataset.status = status;
      group.setAttribute("class", tone);
      fill(
        group,
        svg("title", {}, id),
        svg("rect", { width, height, rx: 8 }),
        svg("text", { x: 12, y: 29, class: "mark", "aria-hidden": "true" }, mark),
        svg("text", { x: 34, y: 21, class: "name" }, id.length > 17 ? `${id.slice(0, 16)}…` : id),
        svg("text", { x: 34, y: 37, class: "state" }, [words(status), gate && status !== "gated" ? "gate" : kind].filter(Boolean).join(" · ")),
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

  update(steps);
  return { element, update, reveal };
}
