package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Kind is why a person is asked.
type Kind string

// A gate reviews a step's output. An escalation asks what to do about an
// attempt that was lost and is not safe to repeat. A hold comes before the first step.
const (
	KindGate       Kind = "gate"
	KindEscalation Kind = "escalation"
	KindHold       Kind = "hold"
)

// The choices that mean something to the engine.
const (
	ChoiceApprove = "approve"
	ChoiceReject  = "reject"
	ChoiceChanges = "request_changes"

	ChoiceRetry = "retry"
	ChoiceDone  = "done"
	ChoiceFail  = "fail"
)

// Asked opens a question.
type Asked struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Message is the text to show, as a JSON string.
	Message   Value      `json:"message,omitzero"`
	ExpiresAt stamp.Time `json:"expires_at,omitzero"`
	// Token goes to the caller that opened the gate. It is recorded when it
	// comes back, and never decides anything.
	Token string `json:"token,omitzero"`
	// Before marks a gate whose step is yet to be performed, and Input is what that will be sent.
	// In a loop or with edit, a gate that asks afterwards has in Input the output that it shows.
	Before bool  `json:"before,omitzero"`
	Input  Value `json:"input,omitzero"`
	// Items are the lost ones that an escalation is about, if its step has items.
	Items []int `json:"items,omitempty"`
	// Own are the terms of a hold, which no step holds for it.
	Own *definition.Gate `json:"terms,omitzero"`
	// Approvers are those that the run's values gave when the gate opened.
	Approvers []string `json:"approvers,omitempty"`
	// Branch says that the question holds back only what depends on its step.
	Branch bool `json:"branch,omitzero"`
	// Fixed says that a gate with edit takes no correction this time.
	Fixed bool `json:"fixed,omitzero"`
	// Replaces is the question that a correction closed to open this one.
	Replaces string `json:"replaces,omitzero"`
}

// Question is something that only a person may decide.
type Question struct {
	Asked
	Step     string     `json:"step,omitzero"`
	Pass     int        `json:"pass,omitzero"`
	Seq      int64      `json:"seq"`
	OpenedAt stamp.Time `json:"opened_at"`
	OpenedBy Actor      `json:"opened_by,omitzero"`
	// Votes are each identity's latest choice on the way to a quorum.
	Votes      []*Ballot  `json:"votes,omitempty"`
	Decision   *Decision  `json:"decision,omitzero"`
	DecidedAt  stamp.Time `json:"decided_at,omitzero"`
	Reminders  int        `json:"reminders,omitzero"`
	RemindedAt stamp.Time `json:"reminded_at,omitzero"`
}

// Ballot is one person's answer.
type Ballot struct {
	Question string `json:"question"`
	Choice   string `json:"choice,omitzero"`
	// By is the token's identity. Note is whatever name the caller stated, unverified.
	By      string `json:"by,omitzero"`
	Note    string `json:"note,omitzero"`
	Comment string `json:"comment,omitzero"`
	Proof   string `json:"proof,omitzero"`
	// Relayed says that an agent submitted the choice, on its word that By made it.
	Relayed bool `json:"relayed,omitzero"`
	// Values fill in the form, and Output corrects what the gate shows. A caller gives both as JSON.
	Values Value `json:"values,omitzero"`
	Output Value `json:"output,omitzero"`
}

// Decision closes a question; its Choice is empty when none was made.
type Decision struct {
	Ballot
	Via string `json:"via"`
}

// The values of Decision.Via.
const (
	ViaPerson = "person"
	ViaExpiry = "expiry"
	ViaEnding = "ending"
	// ViaEdit closes a gate with a quorum, which opens afresh on the correction.
	ViaEdit = "edit"
)

var escalationTerms = &definition.Gate{Choices: []string{ChoiceRetry, ChoiceDone, ChoiceFail}, Quorum: 1}

// Terms returns a question's choices and rules.
func (q *Question) Terms(def *definition.Definition) *definition.Gate {
	switch q.Kind {
	case KindEscalation:
		return escalationTerms
	case KindHold:
		return q.Own
	default:
	}
	terms := def.Step(q.Step).Gate
	if q.Approvers != nil || q.Fixed {
		terms = new(*terms)
		if terms.Edit = terms.Edit && !q.Fixed; q.Approvers != nil {
			terms.Approvers = q.Approvers
		}
	}
	return terms
}

func (t *Turn) ask(step string, asked *Asked, message string, timeoutSeconds int) {
	asked.ID, asked.Token = questionID(t.State.ID, len(t.State.Open)+len(t.State.Closed)+1), t.world.Token()
	if message != "" {
		asked.Message = t.Keep(jsonx.Must(message))
	}
	if timeoutSeconds > 0 {
		asked.ExpiresAt = t.At.Add(time.Duration(timeoutSeconds) * time.Second)
	}
	t.emit(Event{Step: step, Asked: asked})
	t.notify(asked.ID, 0)
}

// Vote records a person's answer, which decides the question once a quorum
// agrees. One refusal is enough. Giving the winning answer again changes nothing.
func (t *Turn) Vote(b Ballot) error { return t.vote(b, false) }

// Decline is Vote for ChoiceReject or ChoiceChanges. Where the question does not offer the choice, it stops the run.
func (t *Turn) Decline(b Ballot) error { return t.vote(b, true) }

func (t *Turn) vote(b Ballot, declines bool) error {
	q := t.State.Question(b.Question)
	if q == nil || q.Decision != nil && q.Decision.Choice == "" && q.Decision.Via != ViaEdit || q.Decision == nil && t.State.End != nil {
		if t.State.End != nil {
			return t.refuseEnded()
		}
		return denied("STATE_BLOCKED", "The run has no gate %q. Call get_run_state for its pending_gate.", shorten.To(b.Question, refusedKeyRunes))
	}
	terms := q.Terms(t.Def)
	if err := MayDecide(terms, b.By); err != nil {
		return err
	}
	switch b = Tidy(terms, b, t.Editable(q)); {
	case !declines && !slices.Contains(terms.Choices, b.Choice):
		return invalid("VALIDATION_INPUT_SCHEMA", "%q is not a choice at this gate. Answer one of: %s.", shorten.To(b.Choice, refusedKeyRunes), strings.Join(terms.Choices, ", "))
	case q.Counts(b):
		return nil
	case q.Decision != nil && q.Decision.Via == ViaEdit:
		return denied("STATE_BLOCKED", "%s corrected what this gate showed, which closed it. Call get_run_state for the gate that is open now.", q.Decision.By)
	case q.Decision != nil && (q.Decision.Choice != b.Choice || !b.within(&q.Decision.Ballot)):
		return t.refuseDecided(q)
	case q.Decision != nil:
		return nil
	}
	return t.cast(q, terms, b)
}

// cast puts a new ballot to an open question.
func (t *Turn) cast(q *Question, terms *definition.Gate, b Ballot) error {
	if err := Admit(terms, &b); err != nil {
		return err
	}
	input := q.Input
	if !b.Output.IsZero() {
		output, err := t.correction(q, b.Output.JSON)
		if err != nil {
			return err
		}
		if sameJSON(output, t.Editable(q)) {
			b.Output = Value{} // It lacked only defaults.
		} else {
			input = t.correct(q, output)
		}
	}
	b.Values, b.Output = t.Keep(b.Values.JSON), t.Keep(b.Output.JSON)
	switch _, decides := Tally(terms, q.Votes, &b); {
	case !b.Output.IsZero() && terms.Quorum > 1:
		t.reopen(q, b, input)
		t.advance()
	case decides:
		t.decide(q, &Decision{Ballot: b, Via: ViaPerson}, input)
		t.advance()
	default:
		t.emit(Event{Step: q.Step, Voted: &b})
	}
	return nil
}

// within reports whether b brings no values and no correction that a stored ballot lacks.
func (b *Ballot) within(stored *Ballot) bool {
	return b.Values.repeats(stored.Values) && b.Output.repeats(stored.Output)
}

// Tally returns the votes with b in place of its identity's earlier one, and
// whether b decides: a quorum makes the same choice, or b is a refusal.
func Tally(terms *definition.Gate, votes []*Ballot, b *Ballot) (after []*Ballot, decides bool) {
	after = withBallot(votes, b)
	agreed := 0
	for _, v := range after {
		if v.Choice == b.Choice {
			agreed++
		}
	}
	return after, agreed >= terms.Quorum || terms.Objects(b.Choice)
}

// withBallot gives each identity one vote. It copies, because states share their slices.
func withBallot(votes []*Ballot, b *Ballot) []*Ballot {
	return append(slices.DeleteFunc(slices.Clone(votes), func(v *Ballot) bool { return v.By == b.By }), b)
}

// Counts reports whether b's identity has already given b's answer, and it
// stands: as a vote on an open question, or as part of the decision.
// A vote with another comment or other values takes the place of the first. b must be Tidy.
func (q *Question) Counts(b Ballot) bool {
	same := func(v *Ballot) bool { return v.By == b.By && v.Choice == b.Choice && b.within(v) }
	if d := q.Decision; d != nil && d.Via == ViaEdit {
		return d.By == b.By && !b.Output.IsZero() && b.Output.repeats(d.Output)
	} else if d != nil {
		return d.Via == ViaPerson && d.Choice == b.Choice && (same(&d.Ballot) || slices.ContainsFunc(q.Votes, same))
	}
	return slices.ContainsFunc(q.Votes, func(v *Ballot) bool { return same(v) && (b.Comment == "" || b.Comment == v.Comment) })
}

// MayDecide refuses an identity that a question's approvers leave out.
func MayDecide(terms *definition.Gate, identity string) error {
	if len(terms.Approvers) == 0 || slices.Contains(terms.Approvers, identity) {
		return nil
	}
	return fault.Forbidden("Only %s may decide this, and you are %q. Ask one of them.", strings.Join(terms.Approvers, ", "), identity)
}

func (t *Turn) refuseDecided(q *Question) error {
	by := cmp.Or(q.Decision.By, "timeout")
	return denied("STATE_BLOCKED", "The gate was already answered %q by %s. Call get_run_state to see where the run stands.", q.Decision.Choice, by).
		With(struct {
			RunID  string `json:"runId"`
			GateID string `json:"gateId"`
			Choice string `json:"winning_choice"`
			By     string `json:"resolved_by"`
		}{t.State.ID, q.ID, q.Decision.Choice, by})
}

func (t *Turn) decide(q *Question, d *Decision, input Value) {
	t.emit(Event{Step: q.Step, Decided: d})
	step := t.Def.Step(q.Step)
	switch {
	case q.Kind == KindHold && d.Choice == ChoiceApprove:
	case q.Kind == KindHold || !slices.Contains(q.Terms(t.Def).Choices, d.Choice):
		reason := fmt.Sprintf("The run was stopped with %q by %s.", d.Choice, cmp.Or(d.By, "its approval's timeout"))
		t.end(&Ended{Phase: PhaseAborted, Arm: ArmRejected, Step: q.Step, Reason: reason})
	case q.Kind == KindEscalation:
		t.resolveLost(step, q, d)
	default:
		t.passGate(step, q, d, input)
	}
}

// expiry returns when the engine acts on a question, or zero if it never does.
func (q *Question) expiry(def *definition.Definition) stamp.Time {
	if q.Terms(def).OnExpiry == "" {
		return 0
	}
	return q.ExpiresAt
}

func (t *Turn) expireQuestions() {
	for _, q := range slices.Clone(t.State.Open) {
		if at := q.expiry(t.Def); at == 0 || at > t.At || t.State.End != nil || !t.hasRoom() {
			continue
		}
		d := &Decision{Ballot: Ballot{Question: q.ID}, Via: ViaExpiry}
		if terms := q.Terms(t.Def); terms.OnExpiry == definition.ExpirySettleDefault {
			d.Ballot = DefaultBallot(terms, q.ID)
			d.Values = t.Keep(d.Values.JSON)
			t.decide(q, d, q.Input)
			continue
		}
		t.emit(Event{Step: q.Step, Decided: d})
		t.abortAt(t.State.Task(t.Def.Step(q.Step)), &Skip{Kind: SkipGateExpired, GateID: q.ID},
			&Ended{Arm: ArmExpiryAbort, Reason: fmt.Sprintf("The gate of step %q expired unanswered.", q.Step)})
	}
}
