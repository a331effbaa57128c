// Package engine decides what happens to a run. It is pure: a Turn takes a
// State, a command and the time, and yields events. A State is nothing but the
// fold of a run's events, so Apply holds no rule, only bookkeeping, and a later
// release that decides differently still reads every old run as it happened.
//
// The JSON of Event and of State is a stored format.
package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// State is a run after some journal entry. Once a Turn or Apply has returned
// it, it never changes, so it may be cached and shared.
type State struct {
	ID string `json:"id"`
	// Seq is the last entry's number.
	Seq int64 `json:"seq"`
	// Facts counts the events of all entries.
	Facts int64 `json:"facts,omitzero"`
	// Called is the last entry that a caller made. What came after, nobody has been told.
	Called    int64      `json:"called,omitzero"`
	CreatedAt stamp.Time `json:"created_at"`
	UpdatedAt stamp.Time `json:"updated_at"`
	CreatedBy string     `json:"created_by,omitzero"`
	Start     *Started   `json:"start"`
	// Item is the id of the piece of work that the run is for, if any.
	Item string `json:"item,omitzero"`
	// Steps follows the definition's order, then that of Errands; nil is a step that nothing has touched.
	Steps   []*Step   `json:"steps"`
	Errands []*Errand `json:"errands,omitempty"`
	// Pins has the version of each workflow step's children.
	Pins []*Pin `json:"pins,omitempty"`
	// Inbox holds the mail that no wait has taken, oldest first.
	Inbox []Mail `json:"inbox,omitempty"`
	// Usage has a line for each model.
	Usage []Usage `json:"usage,omitempty"`
	// Open and Closed are the questions put to people.
	Open    []*Question `json:"open,omitempty"`
	Closed  []*Question `json:"closed,omitempty"`
	Pause   *Pause      `json:"pause,omitzero"`
	End     *Ended      `json:"end,omitzero"`
	EndedAt stamp.Time  `json:"ended_at,omitzero"`
	// Cards are the latest approvals with forms that callers have made about the run.
	Cards []*Card `json:"cards,omitempty"`
	// Settled counts settled steps, and Evidence attempts and decisions.
	Settled  int `json:"settled,omitzero"`
	Evidence int `json:"evidence,omitzero"`
	// Inline counts the bytes of output held in the state itself.
	Inline int `json:"inline,omitzero"`
	// Passes counts how often a loop has gone back.
	Passes int `json:"passes,omitzero"`
	// Unfinished says that more was due than one commit could hold.
	Unfinished bool `json:"unfinished,omitzero"`
	// Place is set if the workflow limits its concurrency.
	Place *Place `json:"place,omitzero"`
}

// Status is where a step stands.
type Status string

// A step is in progress between Pending and the three settled statuses.
const (
	Pending Status = ""
	// Waiting steps wait for a worker, and for their back-off if they have one.
	Waiting Status = "waiting"
	Running Status = "running"
	// Spread steps are going through their items.
	Spread Status = "spread"
	// Parked tasks hold no worker, and are settled by a timer, an event or a child run.
	Parked Status = "parked"
	// Gated steps have their output and wait for their gate.
	Gated Status = "gated"
	// Lost steps had an attempt whose end nobody reported.
	Lost      Status = "lost"
	Completed Status = "completed"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
)

// Settled reports whether the status is final.
func (s Status) Settled() bool { return s == Completed || s == Failed || s == Skipped }

// Step is one step's part of a State.
type Step struct {
	Status Status `json:"status,omitzero"`
	// Pass counts the step's earlier turns.
	Pass int `json:"pass,omitzero"`
	// Item is set in the state of one of a step's items.
	Item int `json:"item,omitzero"`
	// Since is when a later pass, a list or an item began.
	Since stamp.Time `json:"since,omitzero"`
	// Seq and At tell which entry last changed the step; Order ranks it among the settled.
	Seq   int64      `json:"seq"`
	At    stamp.Time `json:"at"`
	Order int        `json:"order,omitzero"`

	// Input is what a caller gave when it asked for the step by name.
	Input  Value `json:"input,omitzero"`
	Output Value `json:"output,omitzero"`
	Pins   *Pins `json:"pins,omitzero"`
	// Source names the step (or ParamsSource) whose output a bare step passes on, in place of a copy.
	Source string `json:"source,omitzero"`
	// Choice is the answer to the step's gate, or the one in the output that it passes on.
	Choice    string       `json:"choice,omitzero"`
	Warning   string       `json:"warning,omitzero"`
	Defaulted bool         `json:"defaulted,omitzero"`
	Error     *fault.Error `json:"error,omitzero"`
	Skip      *Skip        `json:"skip,omitzero"`

	// Withheld says that the adapter called the step a write, and Cleared that its gate has let it be performed.
	Withheld bool       `json:"withheld,omitzero"`
	Cleared  *Clearance `json:"cleared,omitzero"`
	// Verdict is the decision that a retry has kept.
	Verdict *Verdict `json:"verdict,omitzero"`
	// Kept marks a Gated output that is from the run that this one retries.
	Kept bool `json:"kept,omitzero"`

	// Previous holds the output of the turn before, if that completed.
	Previous *Step `json:"previous,omitzero"`
	// Rounds counts how often the step has sent its loop back since an outer one last did, and SentBack is the last time.
	Rounds   int       `json:"rounds,omitzero"`
	SentBack *Repeated `json:"sent_back,omitzero"`
	// WakeAt ends the delay before a pass.
	WakeAt stamp.Time `json:"wake_at,omitzero"`
	Fan    *Fan       `json:"fan,omitzero"`

	// Child is that of a workflow step's latest attempt.
	Child *Child `json:"child,omitzero"`
	Wait  *Wait  `json:"wait,omitzero"`

	Refusals int `json:"refusals,omitzero"`
	// Offered says that a model or a runner may take this agent step, and Feedback why its last answer was refused.
	Offered  bool  `json:"offered,omitzero"`
	Feedback Value `json:"feedback,omitzero"`
	// Posting is for an agent's task, and Taken is the claim of the pool's agent that has it.
	Posting *Posting `json:"posting,omitzero"`
	Taken   *Claim   `json:"taken,omitzero"`
	// Traced says that trace entries are buffered outside the journal.
	Traced bool `json:"traced,omitzero"`
	// NotesAt is the entry that holds the step's trace or debug output, if it has any.
	NotesAt int64 `json:"notes_at,omitzero"`

	Attempts []Attempt `json:"attempts,omitempty"`
	Claim    *Claim    `json:"claim,omitzero"`
	Block    *Block    `json:"block,omitzero"`
	// RetryAt ends the back-off of a Waiting step.
	RetryAt stamp.Time `json:"retry_at,omitzero"`
	// SpentMs is time in attempts and back-offs. Time in a queue does not
	// count, so that a late wake-up cannot use up a retry budget.
	SpentMs int64 `json:"spent_ms,omitzero"`
}

// ParamsSource is the Source of a step that passes on the run's params. No step can have this name.
const ParamsSource = "run"

// Attempt is how one try at a step ended, and who made it.
type Attempt struct {
	Status string `json:"status"`
	By     Actor  `json:"by,omitzero"`
}

// The values of Attempt.Status.
const (
	AttemptSuccess = "success"
	AttemptError   = "error"
	AttemptLost    = "lost"
	AttemptSkipped = "skipped"
)

func (s *Step) count(status string) (n int) {
	for _, a := range s.Attempts {
		if a.Status == status {
			n++
		}
	}
	return n
}

var untouched = &Step{}

// Of returns the state of a step, which must not be changed.
func (s *State) Of(step *definition.Step) *Step { return s.at(step.Index) }

func (s *State) at(i int) *Step {
	if s.Steps[i] == nil {
		return untouched
	}
	return s.Steps[i]
}

// Gate returns the oldest open gate, or nil.
func (s *State) Gate() *Question {
	for _, q := range s.Open {
		if q.Kind == KindGate {
			return q
		}
	}
	return nil
}

// Question returns the open or closed question with the id, or nil.
func (s *State) Question(id string) *Question {
	for _, list := range [][]*Question{s.Open, s.Closed} {
		if i := slices.IndexFunc(list, func(q *Question) bool { return q.ID == id }); i >= 0 {
			return list[i]
		}
	}
	return nil
}

// Answered returns the gate at which a step's present turn was decided, or nil.
func (s *State) Answered(step *definition.Step) *Question {
	if step.Gate == nil {
		return nil
	}
	for _, q := range slices.Backward(s.Closed) {
		if q.Kind == KindGate && q.Step == step.Name {
			if q.Pass == s.Of(step).Pass && q.Decision.Choice != "" {
				return q
			}
			break
		}
	}
	return nil
}

// asksAbout reports whether a question about the step is open.
func (s *State) asksAbout(step *definition.Step) bool {
	return slices.ContainsFunc(s.Open, func(q *Question) bool { return q.Step == step.Name })
}

// outlivesEnd reports whether a task has something under way, which has to be seen to its end when the run ends.
func (s *Step) outlivesEnd() bool {
	return s.Status == Running || s.Status == Spread || s.OpenChild() != nil
}

// Hold returns the question that held the run before its start, open or closed, or nil.
func (s *State) Hold() *Question { return s.Question(questionID(s.ID, 1)).ifHold() }

func (q *Question) ifHold() *Question {
	if q == nil || q.Kind != KindHold {
		return nil
	}
	return q
}

// Halted reports whether an open run starts nothing until a person acts, or it has a place.
// A gate is not a halt: steps that were under way when it opened go on.
func (s *State) Halted() bool {
	return s.Pause != nil || s.Unplaced() || slices.ContainsFunc(s.Open, func(q *Question) bool { return q.Kind != KindGate })
}

// clone copies as little as lets Apply work without touching s.
func (s *State) clone() *State {
	c := *s
	c.Steps = slices.Clone(s.Steps)
	c.Open = slices.Clone(s.Open)
	c.Closed, c.Errands = slices.Clip(s.Closed), slices.Clip(s.Errands)
	return &c
}
