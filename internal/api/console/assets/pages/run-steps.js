import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { field } from "../forms.js";
import { graph } from "../graph.js";
import { card, muted, words } from "../parts.js";
import { stepPanel } from "./run-step.js";

/** @typedef {import("../graph.js").Step} Step */

/**
 * A run's graph beside the chosen step's output. Until the person chooses, it follows the run.
 * @param {string} route The run's.
 * @param {string | null} asked The step that the address names.
 */
export function steps(route, asked) {
  const element = h("div", { class: "columns" });
  const [counts, panel] = [muted(), stepPanel(route, () => (chosen = true))];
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
    if (step) await panel.show(step);
  }

  /** @param {string} id */
  function choose(id) {
    chosen = true;
    picker.value = id;
    drawing?.reveal(id);
    void load();
  }

  async function refresh() {
    /** @type {{nodes: Step[], edges: import("../graph.js").Edge[], loops?: import("../graph.js").Loop[], counts: Record<string, number>, currentStep?: string}} */
    const flow = await get(`${route}/flow`);
    nodes = flow.nodes;
    if (!drawing) {
      drawing = graph(nodes, flow.edges, flow.loops ?? [], choose);
      fill(picker, nodes.map(({ id }) => h("option", { value: id }, id)));
      fill(element, card("Steps", counts, drawing.element), card("Step and output", field("Step", picker), panel.element));
      // The box cannot scroll until it is on the page and has a size.
      new ResizeObserver(() => drawing?.reveal(picker.value)).observe(drawing.element);
      chosen = nodes.some(({ id }) => id === asked);
      if (asked && chosen) picker.value = asked;
    }
    drawing.update(nodes, flow.loops ?? []);
    fill(counts, Object.entries(flow.counts).map(([status, count]) => `${words(status)} ${count}`).join(" · "));
    if (!chosen) {
      const last = nodes.find(({ status }) => status === "failed") ?? nodes.findLast(({ status }) => status === "completed") ?? nodes[0];
      picker.value = flow.currentStep ?? last?.id;
      drawing.reveal(picker.value);
    }
    await load();
  }

  return { element, refresh, nodes: () => nodes };
}
