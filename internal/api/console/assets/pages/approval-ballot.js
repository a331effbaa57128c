import { path, send } from "../api.js";
import { h } from "../dom.js";
import { checkbox, field, form, keeping } from "../forms.js";
import { muted, words } from "../parts.js";
import { correctionFields, formFields, questionOf } from "../schema.js";
import { correctable } from "./approval-subject.js";

/** @typedef {import("./approval.js").Approval} Approval */

const refusals = new Map([
  ["reject", "/reject"],
  ["request_changes", "/request-changes"],
]);

/** @param {Approval} approval */
function correction(approval) {
  const start = correctable(approval);
  if (!start) return undefined;
  const fields = correctionFields(start.members, start.open ?? false);
  const note = (approval.quorum ?? 1) > 1 && muted("A correction closes this card. Everyone then votes afresh, you too.");
  const editor = h("div", { class: "stack correction", hidden: true }, fields.elements, note);
  const wanted = h("input", { type: "checkbox" });
  wanted.addEventListener("change", () => (editor.hidden = !wanted.checked));
  return {
    ...fields,
    elements: [checkbox("Correct it before it goes on", wanted), editor],
    read: () => (wanted.checked ? { ...start.fixed, ...fields.read() } : undefined),
  };
}

/**
 * @param {Approval} approval
 * @param {string} voter
 * @param {(decided: Approval) => void} show
 */
export function ballot(approval, voter, show) {
  const { id, choices, context, votes } = approval;
  // One may always say no, also where the gate does not list it.
  const options = choices.some((option) => option.id === "reject") ? choices : [...choices, { id: "reject", effect: context.whatHappensIfRejected }];
  const comment = h("textarea", { rows: 2, maxlength: 2000 }, votes?.find(({ by }) => by === voter)?.comment);
  const [values, output] = [approval.form && formFields(approval.form), correction(approval)];

  /**
   * @param {Error & {reply?: {code: string, errors?: import("../schema.js").Violation[]}}} error
   * @returns {never}
   */
  function mark(error) {
    const fields = error.reply?.code === "VALIDATION_OUTPUT_SCHEMA" ? output : values;
    const questions = error.reply?.errors?.map(questionOf);
    if (!fields || !questions) throw error;
    const unplaced = fields.ask(questions);
    throw new Error(["Nothing was decided.", ...(unplaced.length < questions.length ? ["Correct what is marked."] : []), ...unplaced].join(" "));
  }

  /** @param {string} choice */
  async function decide(choice) {
    if (!choice) return;
    values?.clear();
    output?.clear();
    const refusal = refusals.get(choice);
    const given = approval.with?.includes(choice) && { values: values?.read(), output: output?.read() };
    const route = path`/approvals/${id}` + (refusal ?? "/approve");
    show((await send("POST", route, { comment: comment.value, ...(!refusal && { choice, ...given }) }).catch(mark)).approval);
  }

  const buttons = options.map((option, i) => {
    const style = option.id === "approve" ? "primary" : option.id === "reject" && "danger";
    const button = h("button", { value: option.id, class: style, "aria-describedby": `effect-${i}` }, words(option.id));
    return h("div", { class: "choice" }, button, h("span", { id: `effect-${i}` }, option.effect));
  });
  const ignored = muted("If nobody answers: ", context.whatHappensIfIgnored);
  const element = form(decide, values?.elements, output?.elements, field("Comment (optional)", comment), buttons, ignored);
  // Enter in an input would press the first choice.
  element.addEventListener("keydown", (event) => event.key === "Enter" && event.target instanceof HTMLInputElement && event.preventDefault());
  return keeping(element);
}
