import { check, create, get, path, search } from "../api.js";
import { h } from "../dom.js";
import { actions, form, primary } from "../forms.js";
import { graph } from "../graph.js";
import { go, link, may } from "../nav.js";
import { notices } from "../notices.js";
import { badge, card, facts, heading, muted, prose, when } from "../parts.js";
import { inputFields } from "../schema.js";

/**
 * @param {string} slug
 * @param {import("../schema.js").Schema} schema
 */
function startForm(slug, schema) {
  const fields = inputFields(schema);
  const start = async () => {
    const input = fields.read();
    /** @type {{negotiation: {status: string, questions?: {field: string, question: string}[], blockers?: {message: string}[], warnings?: {message: string}[]}}} */
    const { negotiation } = await check(path`/workflows/${slug}/preflight`, { input });
    notices.from(negotiation);
    if (negotiation.status !== "ready") {
      const reasons = [...fields.ask(negotiation.questions ?? []), ...(negotiation.blockers ?? []).map(({ message }) => message)];
      throw new Error(reasons.join("\n") || "Answer the marked questions.");
    }
    const { run } = await create(path`/workflows/${slug}/run`, { input });
    go(path`runs/${run.id}`);
  };
  return form(start, fields.elements, primary("Start run"));
}

/** @type {import("../nav.js").Page} */
export default async function workflowPage({ id, me }) {
  const [{ workflow }, source] = await Promise.all([get(path`/workflows/${id}`), get(path`/workflows/${id}/source`)]);
  /** @type {{nodes: (import("../graph.js").Step & {repeat?: {from: string, max: number}})[], edges: {source: string, target: string}[]}} */
  const { nodes, edges } = source.graph;
  const loops = nodes.flatMap(({ id: from, repeat }) => (repeat ? [{ from, to: repeat.from, max: repeat.max }] : []));
  return [
    heading(
      workflow.name,
      !workflow.enabled && badge("disabled"),
      actions(link(`runs${search({ workflow: workflow.slug })}`, "See its runs", { class: "button" }), link(path`stats/${workflow.slug}`, "Stats", { class: "button" })),
    ),
    prose(workflow.description),
    facts({
      ID: h("code", {}, workflow.slug),
      Version: workflow.version,
      Updated: when(workflow.updatedAt),
      Approval: workflow.approvalPolicy?.required && "Each run needs one to start",
    }),
    h(
      "div",
      { class: "columns" },
      card("Start a run", may(me, "api", "mcp") ? startForm(workflow.slug, workflow.inputSchema ?? {}) : muted("Your token may not start runs.")),
      card("Steps", graph(nodes, edges.map((edge) => ({ from: edge.source, to: edge.target })), loops).element),
    ),
    source.code && h("details", { class: "card" }, h("summary", {}, "Source"), h("pre", {}, source.code)),
  ];
}
