package engine

import (
	"strconv"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Errand is something that a run owes the world and that is no step of its
// workflow: a notice, a hook, a reply to whoever started it. It is claimed,
// retried and reported like a step, and never changes how the run stands.
type Errand struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitzero"`
	// Config is a small JSON object that belongs to whoever performs the kind.
	Config jsonx.Raw `json:"config,omitzero"`
	// OnSuccess limits a follow-up to a run that succeeds.
	OnSuccess bool `json:"on_success,omitzero"`
	// Once marks an errand that is not made again after an attempt whose end is unknown.
	Once bool `json:"once,omitzero"`
	// TimeoutSeconds is zero for the usual default.
	TimeoutSeconds int `json:"timeout_seconds,omitzero"`
	// Question is what a notice is about; Reminder counts from 1, and is 0 for the first notice.
	Question string `json:"question,omitzero"`
	Reminder int    `json:"reminder,omitzero"`
}

// ErrandKind is the Kind of the task that stands for an errand.
const ErrandKind definition.Kind = "errand"

// errandPrefix starts no step's name: the loader reserves "$".
const errandPrefix = "$errand/"

// errandRetry spreads eight attempts over about twenty minutes.
var errandRetry = &definition.Retry{MaxAttempts: 8, Backoff: "exponential", BaseDelayMs: 10_000, TotalTimeoutSeconds: 24 * 3600}

// errandStep lets the n-th errand go through the machinery of steps. Its state follows theirs in State.Steps.
func (s *State) errandStep(def *definition.Definition, n int) *definition.Step {
	e, retry := s.Errands[n], *errandRetry
	retry.OnTimeout = !e.Once
	return &definition.Step{
		Name: errandPrefix + strconv.Itoa(n+1), Kind: ErrandKind, Index: len(def.Steps) + n,
		Retry: &retry, Idempotent: !e.Once, TimeoutSeconds: e.TimeoutSeconds,
	}
}

// Step returns the step or errand with the name, or nil.
func (s *State) Step(def *definition.Definition, name string) *definition.Step {
	if step := def.Step(name); step != nil {
		return step
	}
	number, ok := strings.CutPrefix(name, errandPrefix)
	if n, _ := strconv.Atoi(number); ok && n >= 1 && n <= len(s.Errands) {
		return s.errandStep(def, n-1)
	}
	return nil
}

// Errand returns the errand that a task stands for, or nil for a step.
func (s *State) Errand(task *definition.Step) *Errand {
	if task.Kind != ErrandKind {
		return nil
	}
	return s.Errands[task.Index-len(s.Steps)+len(s.Errands)]
}

// own returns the states of the workflow's own steps.
func (s *State) own() []*Step { return s.Steps[:len(s.Steps)-len(s.Errands)] }

// Owe queues an errand, and returns the task that stands for it.
func (t *Turn) Owe(e Errand) *definition.Step {
	t.emit(Event{Owed: &e})
	return t.State.errandStep(t.Def, len(t.State.Errands)-1)
}

// notify owes each of the run's notifiers word of a question.
func (t *Turn) notify(questionID string, reminder int) {
	for _, e := range t.State.Start.Notices {
		e.Question, e.Reminder = questionID, reminder
		t.Owe(e)
	}
}

func (t *Turn) oweFollowUps(end *Ended) {
	for _, e := range t.State.Start.FollowUps {
		if !e.OnSuccess || end.Succeeded() {
			t.Owe(e)
		}
	}
}

// maxReminders bounds what one question adds to a run's state.
const maxReminders = 50

// reminder returns when an open question's next reminder is due, or zero.
func (s *State) reminder(def *definition.Definition, q *Question) stamp.Time {
	terms := q.Terms(def)
	if len(s.Start.Notices) == 0 || terms.ReminderSeconds == 0 || q.Reminders >= min(terms.ReminderMax, maxReminders) {
		return 0
	}
	return max(q.OpenedAt, q.RemindedAt).Add(time.Duration(terms.ReminderSeconds) * time.Second)
}

func (t *Turn) remind() {
	for _, q := range t.State.Open {
		if at := t.State.reminder(t.Def, q); at != 0 && at <= t.At && t.State.End == nil {
			t.notify(q.ID, q.Reminders+1)
		}
	}
}

func (s *State) applyErrand(entry *Entry, e *Errand) error {
	s.Errands = append(s.Errands, e)
	s.Steps = append(s.Steps, &Step{Status: Waiting, Seq: entry.Seq, At: entry.At})
	if e.Reminder == 0 {
		return nil
	}
	q, err := s.editQuestion(e.Question)
	if err == nil {
		q.Reminders, q.RemindedAt = e.Reminder, entry.At
	}
	return err
}
