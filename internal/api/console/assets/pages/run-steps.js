import { get, path } from "../api.js";
import { fill, h, region } from "../dom.js";
import { field } from "../forms.js";
import { graph } from "../graph.js";
import { badge, card, facts, muted, problem, prose, value, words } from "../parts.js";

/** @typedef {import("../graph.js").Step} Step */
/** @typedef {{output?: unknown, display?: string, warning?: string}} Result */

/** @param {{step: Step, result: Result}} chosen */
const details = ({ step, result }) => [
  step.description && muted(step.description),
  facts({ Status: badge(step.status ?? "pending"), Kind: step.kind, Attempts: step.attempts, Choice: step.choice, Reason: step.reason, Warning: result.warning }),
  prose(result.display),
  result.output !== undefined && [h("h3", {}, "Output"), value(result.output)],
];

/**
 * A run's graph beside the chosen step's output. Until the person chooses, it follows the run.
 * @param {string} route The run's.
 */
export function steps(route) {
  const element = h("div", { class: "columns" });
  const [counts, panel, trouble] = [muted(), region(details), h("div", { class: "region" })];
  // The list is the keyboard's way to a step: a graph of a thousand tab stops would be a trap.
  const picker = h("select");
  picker.addEventListener("change", () => choose(picker.value));
  /** @type {Step[]} */
  let nodes = [];
  /** @type {ReturnType<typeof graph> | undefined} */
  let drawing;
  let chosen = false;

  async function load() {
    const step = nodes.find(({ id }) => id === picker.value);
    if (!step) return;
    const result = await get(route + path`/steps/${step.id}`);
    if (step.id === picker.value) panel.show({ step, result });
    fill(trouble);
  }

  /** @param {string} id */
  function choose(id) {
    chosen = true;
    picker.value = id;
    drawing?.reveal(id);
    load().catch((error) => fill(trouble, problem(error)));
  }

  async function refresh() {
    /** @type {{nodes: Step[], edges: import("../graph.js").Edge[], counts: Record<string, number>, currentStep?: string}} */
    const flow = await get(`${route}/flow`);
    nodes = flow.nodes;
    if (!drawing) {
      drawing = graph(nodes, flow.edges, choose);
      fill(picker, nodes.map(({ id }) => h("option", { value: id }, id)));
      fill(element, card("Steps", counts, drawing.element), card("Step and output", field("Step", picker), trouble, panel.element));
      // The box cannot scroll until it is on the page and has a size.
      new ResizeObserver(() => drawing?.reveal(picker.value)).observe(drawing.element);
    }
    drawing.update(nodes);
    fill(counts, Object.entries(flow.counts).map(([status, count]) => `${words(status)} ${count}`).join(" · "));
    if (!chosen) {
      const last = nodes.find(({ status }) => status === "failed") ?? nodes.findLast(({ status }) => status === "completed") ?? nodes[0];
      picker.value = flow.currentStep ?? last?.id;
      drawing.reveal(picker.value);
    }
    await load();
  }

  return { element, refresh };
}
