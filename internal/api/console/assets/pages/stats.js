import { get, path, search } from "../api.js";
import { columnChart, ranking } from "../chart.js";
import { h } from "../dom.js";
import { link } from "../nav.js";
import { card, duration, facts, heading, muted, table } from "../parts.js";
import { workflowLink } from "../records.js";

/** @typedef {{count: number, medianMs: number, p95Ms: number}} Spread */
/** @typedef {{runs: number, succeeded?: number, failed?: number, cancelled?: number, open?: number, successRate?: number, duration?: Spread, waitingForPeople?: Spread}} Outcomes */
/** @typedef {Outcomes & {date: string, costMicros?: number}} Day */
/**
 * @typedef {object} Figures
 * @property {string} since
 * @property {string} until
 * @property {{costMicros: number, unpricedCalls?: number}} usage
 * @property {number} costPerRunMicros
 * @property {(Spread & {step: string})[]} slowestSteps
 * @property {{step: string, failures: number, setbacks: number}[]} mostFailedSteps
 * @property {{step: string, bySchema: number, byPeople: number}[]} mostRefusedSteps
 * @property {Day[]} byDay
 * @property {string} note
 */
/** @typedef {Outcomes & Figures} Stats */

const dayMs = 86_400_000;
const dates = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
const percent = new Intl.NumberFormat(undefined, { style: "percent", maximumFractionDigits: 2 });
const money = new Intl.NumberFormat(undefined, { style: "currency", currency: "USD", maximumFractionDigits: 4 });

/** @param {number} micros */
const dollars = (micros) => money.format(micros / 1e6);

/** @param {Spread | undefined} spread */
const typical = (spread) => spread && `${duration(spread.medianMs)}, p95 ${duration(spread.p95Ms)}`;

/** @param {Record<string, number>} counts */
const listed = (counts) => Object.entries(counts).filter(([, n]) => n).map(([name, n]) => `${n} ${name}`).join(", ");

/**
 * The reply leaves out quiet days, which a chart shows as gaps.
 * @param {Stats} stats
 */
function everyDay({ since, until, byDay }) {
  /** @type {Day[]} */
  const days = [];
  for (let at = Date.parse(since.slice(0, 10)); at <= Date.parse(until); at += dayMs) {
    const date = new Date(at).toISOString().slice(0, 10);
    days.push(byDay.find((day) => day.date === date) ?? { date, runs: 0 });
  }
  return days;
}

/** @param {Stats} stats */
function charts(stats) {
  const days = everyDay(stats);
  /**
   * @param {string} title
   * @param {import("../chart.js").Series[]} series
   * @param {(day: Day) => (number | undefined)[]} read
   * @param {(value: number) => string} format
   */
  function daily(title, series, read, format) {
    const points = days.map((day) => ({ label: dates.format(new Date(day.date)), values: read(day).map((n) => n ?? 0) }));
    return card(title, points.some(({ values }) => values.some(Boolean)) ? columnChart(points, series, format) : muted("Nothing to chart."));
  }
  const outcomes = Object.entries({ Succeeded: "good", Failed: "bad", Cancelled: "off", Open: "busy" }).map(([name, tone]) => ({ name, tone }));
  return h(
    "div",
    { class: "columns even" },
    daily("Runs a day", outcomes, (day) => [day.succeeded, day.failed, day.cancelled, day.open], String),
    daily("Median duration", [{ name: "Duration", tone: "busy" }], (day) => [day.duration?.medianMs], duration),
    daily("Median wait for people", [{ name: "Wait", tone: "wait" }], (day) => [day.waitingForPeople?.medianMs], duration),
    daily("Cost of models", [{ name: "Cost", tone: "idle" }], (day) => [day.costMicros], dollars),
  );
}

/** @param {Stats} stats */
function steps({ slowestSteps, mostFailedSteps, mostRefusedSteps }) {
  /**
   * @param {string} title
   * @param {string} tone
   * @param {Parameters<typeof ranking>[0]} rows
   */
  const ranked = (title, tone, rows) => card(title, rows.length ? ranking(rows, tone) : muted("None."));
  return h(
    "div",
    { class: "fields" },
    ranked("Slowest steps", "busy", slowestSteps.map((s) => ({ label: s.step, value: s.medianMs, text: typical(s) ?? "" }))),
    ranked("Steps that fail most", "bad", mostFailedSteps.map((s) => ({
      label: s.step, value: s.failures + s.setbacks, text: listed({ failed: s.failures, "set back": s.setbacks }),
    }))),
    ranked("Steps that are refused most", "wait", mostRefusedSteps.map((s) => ({
      label: s.step, value: s.bySchema + s.byPeople, text: listed({ "by its schema": s.bySchema, "by people": s.byPeople }),
    }))),
  );
}

/** @param {Day[]} days */
const dayTable = (days) =>
  table(
    days.toReversed(),
    {
      "Day (UTC)": (day) => day.date,
      Runs: (day) => day.runs,
      Succeeded: (day) => day.succeeded ?? 0,
      Failed: (day) => day.failed ?? 0,
      Duration: (day) => typical(day.duration),
      Waiting: (day) => typical(day.waitingForPeople),
      Cost: (day) => dollars(day.costMicros ?? 0),
    },
    "",
  );

/** @type {import("../nav.js").Page} */
export default async function statsPage({ id, query }) {
  const days = query.get("days") || "30";
  /** @type {Stats} */
  const stats = await get(path`/workflows/${id}/stats`, { days });
  const tabs = ["7", "30", "90"].map((n) => link(path`stats/${id}` + search({ days: n }), `${n} days`, { "aria-current": n === days && "true" }));
  const top = heading(`Stats of ${id}`, h("div", { class: "tabs" }, tabs));
  if (!stats.byDay.length) return [top, h("p", { class: "empty" }, "No run of ", workflowLink(id), " was created in these days."), muted(stats.note)];
  return [
    top,
    facts({
      Workflow: workflowLink(id),
      Runs: link(`runs${search({ workflow: id })}`, stats.runs),
      "Success rate": stats.successRate !== undefined && percent.format(stats.successRate),
      "Median duration": typical(stats.duration),
      "Median wait for people": typical(stats.waitingForPeople),
      Cost: `${dollars(stats.usage.costMicros)}, ${dollars(stats.costPerRunMicros)} a run`,
      "Unpriced calls": stats.usage.unpricedCalls,
    }),
    muted(stats.note),
    charts(stats),
    steps(stats),
    h("details", { class: "card" }, h("summary", {}, "Figures by day"), dayTable(stats.byDay)),
  ];
}
