// Charts are boxes, sized through the CSS object model, which the content security policy allows.

import { h } from "./dom.js";

/** @typedef {{name: string, tone: string}} Series */

/**
 * @param {string} tone
 * @param {"width" | "height"} side
 * @param {number} share From 0 to 1.
 */
function bar(tone, side, share) {
  const box = h("div", { class: `bar ${tone}` });
  box.style[side] = `${100 * share}%`;
  return box;
}

/**
 * Draws a stacked column for each point. Its figures are in its tooltip; the caller gives them as a table too.
 * @param {{label: string, values: number[]}[]} points
 * @param {Series[]} series From the bottom up.
 * @param {(value: number) => string} format
 */
export function columnChart(points, series, format) {
  const top = Math.max(...points.map(({ values }) => values.reduce((sum, n) => sum + n, 0)));
  /** @param {(typeof points)[number]} point */
  const column = ({ label, values }) =>
    h(
      "div",
      { title: [label, ...series.flatMap(({ name }, i) => (values[i] ? [`${name}: ${format(values[i])}`] : []))].join("\n") },
      series.map(({ tone }, i) => values[i] > 0 && bar(tone, "height", values[i] / top)),
    );
  const [first, last] = [points[0].label, points[points.length - 1].label];
  return h(
    "div",
    { class: "chart", role: "img", "aria-label": `${series.map(({ name }) => name).join(", ")}, from ${first} to ${last}: at most ${format(top)}` },
    h("div", { class: "axis" }, h("span", {}, format(top)), series.length > 1 && h("ul", {}, series.map(({ name, tone }) => h("li", { class: tone }, name)))),
    h("div", { class: "plot" }, points.map(column)),
    h("div", { class: "axis" }, h("span", {}, first), points.length > 1 && h("span", {}, last)),
  );
}

/**
 * Draws a labelled bar for each row.
 * @param {{label: string, value: number, text: string}[]} rows
 * @param {string} tone
 */
export function ranking(rows, tone) {
  const top = Math.max(1, ...rows.map(({ value }) => value));
  return h("ol", { class: "ranking" }, rows.map(({ label, value, text }) =>
    h("li", {}, h("div", {}, h("strong", {}, label), h("span", { class: "muted" }, text)), bar(tone, "width", value / top)),
  ));
}
