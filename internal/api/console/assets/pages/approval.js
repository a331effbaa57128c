import { get, path, send } from "../api.js";
import { h, region } from "../dom.js";
import { field, form } from "../forms.js";
import { link, may } from "../nav.js";
import { card, facts, heading, muted, prose, value, watch, when, words } from "../parts.js";
import { approvalBadge, runTitle, workflowLink } from "../records.js";

/** @typedef {{id: string, label?: string, effect?: string}} Option */
/**
 * @typedef {object} Details
 * @property {"pending" | "resolved"} status
 * @property {string} [runId]
 * @property {string} [step]
 * @property {boolean} blocksRun
 * @property {unknown} payload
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

const refusals = new Map([
  ["reject", "/reject"],
  ["request_changes", "/request-changes"],
]);

/**
 * @param {Approval} approval
 * @param {string} voter
 * @param {(decided: Approval) => void} show
 */
function ballot({ id, choices, context, votes }, voter, show) {
  // One may always say no, also where the gate does not list it.
  const options = choices.some((option) => option.id === "reject") ? choices : [...choices, { id: "reject", effect: context.whatHappensIfRejected }];
  const comment = h("textarea", { rows: 2, maxlength: 2000 }, votes?.find(({ by }) => by === voter)?.comment);
  /** @param {string} choice */
  const decide = async (choice) => {
    const refusal = refusals.get(choice);
    const reply = await send("POST", path`/approvals/${id}` + (refusal ?? "/approve"), { comment: comment.value, ...(!refusal && { choice }) });
    // The comment stays, to be corrected.
    comment.defaultValue = comment.value;
    show(reply.approval);
  };
  const buttons = options.map((option, i) => {
    const style = option.id === "approve" ? "primary" : option.id === "reject" && "danger";
    const button = h("button", { value: option.id, class: style, "aria-describedby": `effect-${i}` }, words(option.id));
    return h("div", { class: "choice" }, button, h("span", { id: `effect-${i}` }, option.effect));
  });
  return form(decide, field("Comment (optional)", comment), buttons, muted("If nobody answers: ", context.whatHappensIfIgnored));
}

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
      h("div", { class: "stack" }, question(approval), card("What is being approved", value(approval.payload))),
      card("Decision", result.element, answer),
    ),
  ];
}
