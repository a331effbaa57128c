package run

import (
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Progress is what a step's status does not tell. It is zero for a step that takes one plain turn.
type Progress struct {
	// Pass counts from 1, and is set in a loop.
	Pass  int         `json:"pass,omitzero"`
	Items *ItemCounts `json:"items,omitzero"`
	// ChildRunID is the run of a workflow step's latest attempt. list_runs has those of items.
	ChildRunID string `json:"childRunId,omitzero"`
	// Until is when the step moves on by itself.
	Until stamp.Time `json:"until,omitzero"`
	// Text says the rest in a few words.
	Text string `json:"progress,omitzero"`
}

// ItemCounts tell how far a step has come through its list. Open items are under way, or offered to an agent.
type ItemCounts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
	Open      int `json:"open"`
}

// Progress tells how far a step has come, from the state alone. Every view of a step shows it.
func (r *Run) Progress(step *definition.Step) (p Progress) {
	st := r.State.Of(step)
	var words []string
	say := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	if step.Loops != nil {
		p.Pass = st.Pass + 1
		say("pass %d", p.Pass)
	}
	if st.WakeAt != 0 && !st.Status.Settled() {
		p.Until = st.WakeAt
		say("starts at %s", p.Until)
	}
	if st.Child != nil {
		p.ChildRunID = st.Child.RunID
		say("child run %s", p.ChildRunID)
	}
	if fan := st.Fan; fan != nil {
		p.Items = &ItemCounts{Total: fan.Total, Completed: fan.Done, Failed: fan.Failed, Open: len(fan.Open)}
		if say("%d of %d items completed", fan.Done, fan.Total); fan.Failed > 0 {
			say("%d failed", fan.Failed)
		}
	}
	if st.Taken != nil {
		say("claimed by %s", st.Taken.Holder)
	} else if st.NeedsClaim() {
		say("waits for the pool")
	}
	if st.Posting != nil && st.Posting.Deadline != 0 && st.Status != engine.Gated {
		p.Until = st.Posting.Deadline
		say("to be answered by %s", p.Until)
	}
	if w := st.OpenWait(); w != nil {
		p.Until = w.Until
		say("waits %s", w)
	}
	p.Text = strings.Join(words, ", ")
	return p
}

// StepProgress is one line of a run's progress.
type StepProgress struct {
	Step   string        `json:"step"`
	Status engine.Status `json:"status"`
	Progress
}

// AllProgress lists the steps that have any Progress, in file order.
func (r *Run) AllProgress() (list []StepProgress) {
	for _, step := range r.Def.Steps {
		if p := r.Progress(step); p != (Progress{}) {
			list = append(list, StepProgress{step.Name, ShownStatus(r.State.Of(step).Status), p})
		}
	}
	return list
}

// ShownStatus is the word that users see for where a task stands.
func ShownStatus(status engine.Status) engine.Status {
	switch status {
	case engine.Pending:
		return "pending"
	case engine.Spread:
		return engine.Running
	case engine.Parked:
		return engine.Waiting
	default:
		return status
	}
}
