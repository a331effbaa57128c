import { get, path } from "../api.js";
import { h, region } from "../dom.js";
import { link, may } from "../nav.js";
import { card, facts, heading, muted, prose, value, watch, when, words } from "../parts.js";
import { approvalBadge, runTitle, workflowLink } from "../records.js";
import { ballot } from "./approval-ballot.js";
import { subject } from "./approval-subject.js";

/** @typedef {{id: string, label?: string, effect?: string}} Option */
/**
 * @typedef {object} Details
 * @property {"pending" | "resolved"} status
 * @property {string} [runId]
 * @property {string} [step]
 * @property {boolean} blocksRun
 * @property {boolean} [branch]
 * @property {boolean} [asksFirst]
 * @property {unknown} payload
 * @property {import("../schema.js").Schema} [form]
 * @property {boolean} [edit]
 * @property {string[]} [with]
 * @property {unknown} [values]
 * @property {unknown} [output]
 * @property {string} [replaces]
 * @property {string} [replacedBy]
 * @property {Option[]} choices
 * @property {{action: string, reason: string, derived?: boolean, options?: Option[]}} ask
 * @property {string[]} [approvers]
 * @property {number} [quorum]
 * @property {{by: string, choice: string, comment?: string}[]} [votes]
 * @property {string} [choice]
 * @property {string} [comment]
 * @property {string} [resolvedBy]
 * @property {string} [resolvedAt]
 * @property {string} [timeoutAt]
 * @property {{workflow?: string, run?: import("../records.js").Run, whatHappensIfRejected: string, whatHappensIfIgnored: string}} context
 */
/** @typedef {import("../records.js").Approval & Details} Approval */

/** @param {Approval} approval */
const question = ({ title, description, ask, blocksRun }) =>
  card(
    "Question",
    h("p", { class: "prose lead" }, description || title),
    !blocksRun && [
      facts({ Action: ask.action !== title && ask.action, Reason: !ask.derived && ask.reason }),
      ask.options?.map((option) => prose([option.label ?? option.id, option.effect].filter(Boolean).join(": "))),
    ],
  );

/** @param {Approval} a */
const standing = (a) => [
  heading(a.title, approvalBadge(a)),
  facts({
    Run: a.runId && link(path`runs/${a.runId}`, a.context.run ? runTitle(a.context.run) : a.runId),
    Workflow: a.context.workflow && workflowLink(a.context.workflow),
    Step: a.step,
    "Holds back": a.branch && "Only the steps after it",
    Replaces: a.replaces && link(path`approvals/${a.replaces}`, "An earlier card"),
    From: a.requestedBy,
    Asked: when(a.createdAt),
    Expires: when(a.timeoutAt),
    Approvers: a.approvers?.join(", "),
  }),
];

/**
 * @param {Approval} approval
 * @param {string} voter
 */
function ownVote({ votes = [], quorum }, voter) {
  const own = votes.find(({ by }) => by === voter);
  return own && h("p", { class: "notice good" }, `Your vote is counted, ${votes.filter(({ choice }) => choice === own.choice).length} of ${quorum}.`);
}

/**
 * @param {Approval} a
 * @param {string} voter
 */
const outcome = (a, voter) => [
  a.status === "pending" && ownVote(a, voter),
  a.status === "resolved" && facts({ Outcome: words(a.resolution ?? ""), Choice: a.choice, By: a.resolvedBy ?? "the server", At: when(a.resolvedAt), Comment: prose(a.comment) }),
  a.values !== undefined && [h("h3", {}, "Values"), value(a.values)],
  a.output !== undefined && [h("h3", {}, "Correction"), value(a.output)],
  a.replacedBy && h("p", { class: "notice wait" }, "Everyone votes afresh on the correction. ", link(path`approvals/${a.replacedBy}`, "Open the new card")),
  a.status === "pending" && (a.quorum ?? 1) > 1 && muted(`${a.quorum} people must make the same choice.`),
  a.votes && h("ul", { class: "rows" }, a.votes.map((vote) => h("li", {}, h("div", {}, `${vote.by}: ${words(vote.choice)}`, vote.comment && muted(vote.comment))))),
  a.status === "resolved" && a.runId && h("p", {}, link(path`runs/${a.runId}`, "Open the run", { class: "button" })),
];

/** @type {import("../nav.js").Page} */
export default async function approvalPage({ id, me, signal }) {
  /** @returns {Promise<Approval>} */
  const read = async () => (await get(path`/approvals/${id}`)).approval;
  const approval = await read();
  const [top, result] = [region(standing), region((/** @type {Approval} */ a) => outcome(a, me.name))];
  result.element.role = "status";
  let pending = true;
  let votesCast = 0;

  const allowed = may(me, "approvals") && (approval.approvers?.includes(me.name) ?? true);
  const answer = allowed
    ? ballot(approval, me.name, voted)
    : muted(may(me, "approvals") ? "Only the listed approvers may decide." : "Your token may not decide. Sign in with one that has the approvals scope.");

  /** @param {Approval} latest */
  function show(latest) {
    top.show(latest);
    result.show(latest);
    pending = latest.status === "pending";
    answer.hidden = !pending;
    return pending;
  }

  /** @param {Approval} latest */
  function voted(latest) {
    votesCast++;
    show(latest);
  }

  async function refresh() {
    const before = votesCast;
    const latest = await read();
    // A refresh that set out before a vote may arrive after it.
    return before === votesCast ? show(latest) : pending;
  }

  return [
    top.element,
    show(approval) && watch(signal, async () => pending && refresh()),
    h(
      "div",
      { class: "columns" },
      h("div", { class: "stack" }, question(approval), subject(approval)),
      card("Decision", result.element, answer),
    ),
  ];
}
