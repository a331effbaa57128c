package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// ChildOf says which task a child run performs.
type ChildOf struct {
	// Ancestors are the ids of the runs above the child, the outermost first and its parent last.
	Ancestors []string `json:"ancestors"`
	Step      string   `json:"step"`
	Pass      int      `json:"pass,omitzero"`
	Item      int      `json:"item,omitzero"`
}

// Ancestors returns the ids of the runs above this one, the outermost first. Only a child run has any.
func (s *Started) Ancestors() []string {
	if s.ChildOf == nil {
		return nil
	}
	return s.ChildOf.Ancestors
}

// ParentID is empty unless the run is a child, which c being nil stands for.
func (c *ChildOf) ParentID() string {
	if c == nil {
		return ""
	}
	return c.Ancestors[len(c.Ancestors)-1]
}

// Starter is who started a run that has workflow steps. Its children start as that caller would start them.
type Starter struct {
	Admin bool `json:"admin,omitzero"`
	// Attended says that the caller answers the agent steps.
	Attended bool `json:"attended,omitzero"`
	// Channel and BaseURL are those of the call, if its address can be trusted.
	Channel string `json:"channel,omitzero"`
	BaseURL string `json:"base_url,omitzero"`
}

// Pin is the version that all of a step's children run.
type Pin struct {
	Step    string `json:"step"`
	Bundle  string `json:"bundle"`
	Version int    `json:"version"`
	// Resumes says that the run is a retry, which takes up the children that failed in its line.
	Resumes bool `json:"resumes,omitzero"`
	// Overtaken says that later runs of the line may have spent those children's approvals.
	Overtaken bool `json:"overtaken,omitzero"`
	// Repeats says that a child has returned with it.
	Repeats bool `json:"repeats,omitzero"`
}

// Child is the run that performs a task's latest attempt.
type Child struct {
	RunID string `json:"run_id"`
	// Share is the part of the parent's budget that the child holds.
	Share    Budget     `json:"share,omitzero"`
	Deadline stamp.Time `json:"deadline,omitzero"`
	// Standing is the last that the parent has heard.
	Standing Standing `json:"standing,omitzero"`
	// Recalled says that the child has been cancelled, and may still be cleaning up.
	Recalled bool `json:"recalled,omitzero"`
}

// Standing is all that a parent knows of an open child, and so all that it is told of.
type Standing struct {
	Needs Party `json:"needs,omitzero"`
	Busy  bool  `json:"busy,omitzero"`
}

// Over reports whether the child has ended, and its calls, children and finalizers too.
func (s Standing) Over() bool { return s == Standing{} }

// Returned is a child's end. The event after it settles the attempt.
type Returned struct {
	RunID string `json:"run_id"`
	// Status is in the hub's words.
	Status string  `json:"status"`
	Usage  []Usage `json:"usage,omitempty"`
	// Repeats says that taking the child up would make a completed call again, which the parent's approvals do not cover.
	Repeats bool `json:"repeats,omitzero"`
}

// Pin returns the version of a step's children, or nil before the first.
func (s *State) Pin(step *definition.Step) *Pin {
	if i := slices.IndexFunc(s.Pins, func(p *Pin) bool { return p.Step == step.Name }); i >= 0 {
		return s.Pins[i]
	}
	return nil
}

// OpenChild returns the child that a task waits for, or nil.
func (s *Step) OpenChild() *Child {
	if s.Status != Parked {
		return nil
	}
	return s.Child
}

func (e *Event) aboutChild() bool {
	return e.Pinned != nil || e.Launched != nil || e.Heard != nil || e.Recalled != nil || e.Returned != nil
}

// applyToChild changes step, which is a copy of before.
func (s *State) applyToChild(e *Event, before, step *Step) error {
	switch {
	case e.Pinned != nil:
		s.Pins = append(slices.Clip(s.Pins), e.Pinned)
		return nil
	case e.Launched != nil:
		step.Status, step.Child, step.RetryAt = Parked, e.Launched, 0
		return nil
	case before.Child == nil:
		return errUnknownEvent
	}
	child := *before.Child
	step.Child, step.At = &child, before.At // The attempt is timed from its start.
	switch {
	case e.Heard != nil:
		child.Standing = *e.Heard
	case e.Recalled != nil:
		child.Recalled = true
	default:
		child.Standing = Standing{}
		if i := slices.IndexFunc(s.Pins, func(p *Pin) bool { return p.Step == e.Step }); i >= 0 && e.Returned.Repeats {
			pin := *s.Pins[i]
			pin.Repeats, s.Pins = true, slices.Clone(s.Pins)
			s.Pins[i] = &pin
		}
		for _, u := range e.Returned.Usage {
			s.Usage = AddUsage(s.Usage, u)
		}
	}
	return nil
}

// addChild counts an open child. A worker is due only to cancel it: the child itself says when it has news.
func (o *Outlook) addChild(s *State, c *Child) {
	switch {
	case c.Recalled:
	case s.End != nil:
		o.Work = earliest(o.Work, s.EndedAt)
	default:
		o.Work = earliest(o.Work, c.Deadline)
	}
	switch {
	case c.Standing.Needs == ForRunner && s.End == nil:
		o.Busy = true
	case c.Standing.Busy, c.Recalled, s.End != nil:
		o.InWorker, o.Busy = true, true
	}
}

// OpenChildren returns the tasks that wait for a child, in order.
func (s *State) OpenChildren(def *definition.Definition) (tasks []Task) {
	for _, step := range def.Children {
		st := s.Of(step)
		for _, each := range append([]*Step{st}, st.items()...) {
			if each.OpenChild() != nil {
				tasks = append(tasks, Task{step, st.Pass, each.Item})
			}
		}
	}
	return tasks
}

// childrenNeed returns the party that the open children most need, if there are any.
func (t *Turn) childrenNeed() (most Party) {
	rank := func(p Party) int {
		return slices.Index([]Party{ForRunner, ForPool, ForOperator, ForPerson, ForAgent}, p)
	}
	for _, task := range t.State.OpenChildren(t.Def) {
		if c := t.State.For(task).Child; !c.Recalled && (most == "" || rank(c.Standing.Needs) > rank(most)) {
			most = c.Standing.Needs
		}
	}
	return most
}

// Standing returns what the run's parent should know of it.
func (t *Turn) Standing() Standing {
	s := Standing{Needs: t.WaitingFor(), Busy: t.State.Outlook(t.Def).Busy}
	if t.State.End == nil && len(t.State.Open) > 0 && s.Needs != ForAgent {
		s.Needs = ForPerson
	}
	return s
}
