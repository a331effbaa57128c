package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// gatesOffered is how many open questions next_actions lists at once.
const gatesOffered = 10

// Inputs is what a go-ahead may bring besides its choice.
type Inputs struct {
	// Form is the schema of its values.
	Form jsonx.Raw `json:"form,omitzero"`
	// Edit says that its output may correct the subject, and Part is the member of that which it replaces, if not the whole.
	Edit bool   `json:"edit,omitzero"`
	Part string `json:"part,omitzero"`
	// With lists the choices that take either: the go-aheads.
	With []string `json:"with,omitempty"`
}

// Inputs returns what q takes.
func (r *Run) Inputs(q *engine.Question) Inputs {
	terms := q.Terms(r.Def)
	in := Inputs{Form: terms.Form.Raw(), Edit: terms.Edit}
	if in.Edit || in.Form != nil {
		in.With = terms.GoAheads()
	}
	if in.Edit && q.Before && r.Def.Step(q.Step).ForEach == nil {
		in.Part = "input"
	}
	return in
}

// OpenQuestion returns the oldest open gate, else any open question, or nil.
func (r *Run) OpenQuestion() *engine.Question {
	if len(r.State.Open) == 0 || r.State.End != nil {
		return nil
	}
	return cmp.Or(r.State.Gate(), r.State.Open[0])
}

// CallersQuestion returns the first open question that the caller can decide, or else OpenQuestion.
func (r *Run) CallersQuestion() *engine.Question {
	if list := r.decidable(); len(list) > 0 {
		return list[0]
	}
	return r.OpenQuestion()
}

func (r *Run) decidable() (list []*engine.Question) {
	first := r.OpenQuestion()
	if first == nil {
		return nil
	}
	if r.CanDecide(first) {
		list = append(list, first)
	}
	for _, q := range r.State.Open {
		if len(list) < gatesOffered && q != first && r.CanDecide(q) {
			list = append(list, q)
		}
	}
	return list
}

// CanDecide reports whether the caller may answer q and has not yet.
func (r *Run) CanDecide(q *engine.Question) bool {
	caller := r.call.Caller
	return (caller.Has(ops.Approvals) || r.call.Forms) && engine.MayDecide(q.Terms(r.Def), caller.Name) == nil &&
		!slices.ContainsFunc(q.Votes, func(v *engine.Ballot) bool { return v.By == caller.Name })
}

// QuestionURL returns the console's page for q.
func (r *Run) QuestionURL(q *engine.Question) string { return ConsoleURL(r.call, "approvals", q.ID) }

// questionActions offers the questions that the caller can decide, or else tells it to wait for whoever can.
func (r *Run) questionActions(since int64) (actions []Action) {
	for _, q := range r.decidable() {
		actions = append(actions, r.answerAction(q, since))
	}
	q := r.OpenQuestion()
	if q == nil || actions != nil {
		return actions
	}
	where := r.QuestionURL(q)
	if r.call.Caller.Agent {
		where = ops.HowToDecide(q.ID)
	}
	return []Action{r.advanceAction(strings.TrimSpace("A person must decide first. Show them the question, then wait. " + where))}
}

func (r *Run) answerAction(q *engine.Question, since int64) Action {
	fixed := Arguments{RunID: r.State.ID, GateID: q.ID}
	if q.Seq >= since {
		fixed.ClaimToken = q.Token
	}
	terms, with := q.Terms(r.Def), fixed
	with.Choice = "<" + strings.Join(terms.Choices, "|") + ">"
	a := Action{
		HumanReadable: fmt.Sprintf("Ask the person to choose: %s.", strings.Join(terms.Choices, ", ")),
		Orientation:   "The run waits for a person. Relay their choice; never choose for them.",
	}
	if q.Branch {
		a.Orientation = "Step " + q.Step + " waits for a person; get_approval shows its question. Relay their choice; never choose for them."
	}
	if terms.Form != nil {
		with.Values, a.InputSchema = terms.Form.Skeleton(), terms.Form.Raw()
		a.Orientation += " To go ahead they also give values, which must fit input_schema."
	}
	if in := r.Inputs(q); in.Edit {
		a.Orientation += " If they correct the " + cmp.Or(in.Part, "preview") + ", pass the whole of it as output."
	}
	a.Instruction = Instruction{Tool: "submit_human_response", Params: fixed, CallWith: with}
	return a
}
