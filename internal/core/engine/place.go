package engine

import (
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Place is where a run stands among those that share its concurrency key. Who has
// the places is kept outside the journal, and changes in the same commits as this.
type Place struct {
	Stage Stage `json:"stage"`
	// Lane stands for the workflow and the whole key. Key is its start, to show.
	Lane string `json:"lane"`
	Key  string `json:"key,omitzero"`
	// Ticket is the run's number in the queue, if it has had to wait.
	Ticket  int64      `json:"ticket,omitzero"`
	TakenAt stamp.Time `json:"taken_at,omitzero"`
}

// Stage is a step on a run's way to a place and out of it.
type Stage string

// A place is only wanted until the run's start is approved.
const (
	PlaceWanted Stage = "wanted"
	PlaceQueued Stage = "queued"
	PlaceTaken  Stage = "taken"
	PlaceLeft   Stage = "left"
)

// ForPlace is the Party of a run that is queued behind others.
const ForPlace Party = "concurrency"

// The arms of runs that got no place. The first aborts, and the second fails.
const (
	ArmFull     Arm = "concurrency_full"
	ArmDeadlock Arm = "concurrency_deadlock"
)

const keyRunes = 100

// wantPlace works out a new run's key. A run that has none does not start.
func (t *Turn) wantPlace() {
	terms := t.State.Start.Concurrency
	if terms == nil {
		return
	}
	key := ""
	if terms.Key != nil {
		value, err := terms.Key.Value(t.Scope(Task{Step: new(definition.Step)}))
		if err == nil && value.Kind() == 'n' {
			err = fault.Invalid("%s is null", terms.Key)
		}
		if err != nil {
			t.fail(invalid("CONCURRENCY_KEY_INVALID", "The run did not start, because its concurrency.key cannot be worked out: %s.", err.Message))
			return
		}
		if key = string(value); value.Kind() == '"' {
			t.fail(jsonx.Unmarshal(value, &key))
		}
	}
	lane := digest.Of(jsonx.Must([]string{t.State.Start.Workflow, key}))[:32]
	t.emit(Event{Placed: &Place{Stage: PlaceWanted, Lane: lane, Key: shorten.To(key, keyRunes)}})
}

// Unplaced reports whether an open run needs a place before it can start.
func (s *State) Unplaced() bool { return s.Place != nil && s.Place.TakenAt == 0 && s.End == nil }

// InQueue reports whether an open run is queued for a place.
func (s *State) InQueue() bool { return s.Unplaced() && s.Place.Stage == PlaceQueued }

func (t *Turn) moveTo(stage Stage, change func(*Place)) {
	place := *t.State.Place
	if place.Stage = stage; change != nil {
		change(&place)
	}
	t.emit(Event{Placed: &place})
}

// Enqueue has the run wait for a place.
func (t *Turn) Enqueue(ticket int64) { t.moveTo(PlaceQueued, func(p *Place) { p.Ticket = ticket }) }

// TakePlace lets the run start.
func (t *Turn) TakePlace() {
	t.moveTo(PlaceTaken, func(p *Place) { p.TakenAt = t.At })
	t.advance()
}

// LeavePlace gives up an ended run's place, or its claim to one.
func (t *Turn) LeavePlace() { t.moveTo(PlaceLeft, nil) }

// Full says why a run that may not wait gets no place.
func (t *Turn) Full(holder string) string {
	return fmt.Sprintf("Workflow %q allows %d run(s) at once%s, and skips any other. Run %s has a place.",
		t.State.Start.Workflow, t.State.Start.Concurrency.Limit, t.State.Place.forKey(), holder)
}

// TurnAway ends a run that may not wait for a place.
func (t *Turn) TurnAway(holder string) {
	t.end(&Ended{Phase: PhaseAborted, Arm: ArmFull, Reason: t.Full(holder)})
}

// Deadlock fails a child run that would wait for a run which waits for it.
func (t *Turn) Deadlock(ancestor string) {
	t.end(&Ended{Phase: PhaseFailed, Arm: ArmDeadlock, Reason: fmt.Sprintf(
		"The run needs the place that its ancestor %s has in workflow %q%s, so neither could end. Give it another concurrency.key, or raise the limit.",
		ancestor, t.State.Start.Workflow, t.State.Place.forKey())})
}

func (p *Place) forKey() string {
	if p.Key == "" {
		return ""
	}
	return fmt.Sprintf(" for the key %q", p.Key)
}

// Finished reports whether the run has ended, and its calls and finalizers too.
func (t *Turn) Finished() bool {
	s := t.State
	return s.End != nil &&
		!slices.ContainsFunc(s.own(), func(st *Step) bool { return st != nil && st.Status != Pending && !st.Status.Settled() }) &&
		!slices.ContainsFunc(s.End.Finalizers, func(name string) bool { return !s.Of(t.Def.Step(name)).Status.Settled() })
}

// dropBlockedFinalizers is the way out for an ended run that keeps its place for a finalizer which nobody takes.
func (t *Turn) dropBlockedFinalizers() {
	if t.State.Place == nil || t.State.Place.Stage != PlaceTaken {
		return
	}
	for _, name := range t.State.End.Finalizers {
		if t.State.Of(t.Def.Step(name)).Block != nil {
			t.emit(Event{Step: name, Skipped: &Skip{Kind: SkipRunEnded}})
		}
	}
	t.queueFinalizer()
}
