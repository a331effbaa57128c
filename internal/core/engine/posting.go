package engine

import (
	"cmp"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Posting says who is to answer an agent's task, and by when. A task has one
// only if it is for the pool, has a timeout, or is not for its run's Answerer.
type Posting struct {
	To    Answerer   `json:"to,omitzero"`
	Since stamp.Time `json:"since"`
	// Deadline is when the task fails unanswered; zero is never.
	Deadline stamp.Time `json:"deadline,omitzero"`
}

// Unasked reports whether Stepwell itself has the step answered, and no agent's call does.
func (a Answerer) Unasked() bool { return a == ByModel || a == ByRunner }

// Answerer returns who takes an agent step.
func (s *State) Answerer(step *definition.Step) Answerer {
	return cmp.Or(Answerer(step.AnsweredBy), s.Start.Answerer)
}

// answererOf is Answerer for a task that has begun.
func (s *State) answererOf(st *Step) Answerer {
	if st.Posting != nil {
		return st.Posting.To
	}
	return s.Start.Answerer
}

// unposted reports whether post has yet to do something for an agent step.
func (s *State) unposted(step *definition.Step) bool {
	st := s.Of(step)
	return (s.Answerer(step) != ByCaller || step.TimeoutSeconds > 0) && !st.Offered && st.Posting == nil
}

// post begins an agent's task.
func (t *Turn) post(task Task) {
	switch to := t.State.Answerer(task.Step); {
	case to != t.State.Start.Answerer, to == ByAnyone, task.TimeoutSeconds > 0:
		t.about(task, Event{Posted: &Posting{To: to, Since: t.At, Deadline: t.deadline(task)}})
	case to.Unasked():
		t.about(task, Event{Offered: &struct{}{}})
	}
}

func (t *Turn) deadline(task Task) stamp.Time {
	if task.TimeoutSeconds == 0 {
		return 0
	}
	return t.At.Add(time.Duration(task.TimeoutSeconds) * time.Second)
}

// deadline returns when a task fails unanswered, or zero. None does while its run waits for a person.
func (s *State) deadline(st *Step) stamp.Time {
	if st.Posting == nil || st.Status != Pending && st.Status != Running || !s.moving() {
		return 0
	}
	return st.Posting.Deadline
}

// restartDeadlines gives tasks their whole time again once a run that stood still moves, as nobody could take them meanwhile.
func (t *Turn) restartDeadlines() {
	if !t.stood || !t.State.moving() {
		return
	}
	t.stood = false
	for task := range t.State.Tasks(t.Def) {
		if st := t.State.For(task); st.Status == Pending && t.State.deadline(st) != 0 {
			t.about(task, Event{Posted: &Posting{To: st.Posting.To, Since: st.Posting.Since, Deadline: t.deadline(task)}})
		}
	}
}

// expirePostings fails the tasks whose time is up, and takes back those whose agents have gone silent.
func (t *Turn) expirePostings() {
	t.restartDeadlines()
	for task := range t.State.Tasks(t.Def) {
		st := t.State.For(task)
		switch deadline := t.State.deadline(st); {
		case deadline != 0 && deadline <= t.At:
			t.failStep(task, timedOut(
				"Step %q was not answered within %d s. Raise its timeout_seconds if it needs longer.", task.Name, task.TimeoutSeconds))
		case st.Taken != nil && st.Taken.Until <= t.At && t.hasRoom():
			t.expireClaim(task)
		}
	}
}

// addPosting counts a posted task. Like a lease, a deadline seldom passes, so it is left to the sweep.
func (o *Outlook) addPosting(s *State, st *Step) {
	o.Lease = earliest(o.Lease, s.deadline(st))
	if st.Taken != nil {
		o.Lease = earliest(o.Lease, st.Taken.Until)
	}
	o.Pooled = o.Pooled || st.NeedsClaim()
}
