package engine

import (
	"fmt"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

const (
	// ClaimTerm is how long a pool's agent keeps a task after it was last heard from.
	ClaimTerm = 15 * time.Minute
	// leastRenewal keeps a burst of traces from writing an entry each.
	leastRenewal = 10 * time.Second
	// maxExpiries is how many claims on a task expire before a person is asked.
	maxExpiries = 3
)

// pooled reports whether a task is on offer to the pool, or taken from it. It is
// Pending either way: nobody can stop an agent, so no ending waits for one.
func (s *Step) pooled() bool {
	return s.Status == Pending && s.Posting != nil && (s.Posting.To == ByPool || s.Posting.To == ByAnyone)
}

// NeedsClaim reports whether only an answer with a claim counts for a task.
func (s *Step) NeedsClaim() bool { return s.pooled() && (s.Posting.To == ByPool || s.Taken != nil) }

// NextInPool returns the task that has been ready for the pool the longest, and since when. That is zero if none is ready.
func (s *State) NextInPool(def *definition.Definition) (next Task, since stamp.Time) {
	if !s.moving() {
		return next, 0
	}
	for task := range s.Tasks(def) {
		if st := s.For(task); st.pooled() && st.Taken == nil && (since == 0 || st.Posting.Since < since) {
			next, since = task, st.Posting.Since
		}
	}
	return next, since
}

// Take claims the task that NextInPool gave, for the turn's actor.
func (t *Turn) Take(task Task) *Claim {
	claim := &Claim{ID: t.world.Token(), Holder: t.By.Name, TimeoutMs: ClaimTerm.Milliseconds(), Until: t.At.Add(ClaimTerm)}
	t.about(task, Event{Taken: claim})
	return claim
}

// TakenWith returns the task that a pool's claim is on, or nil if the claim has ended. Call Tick first.
func (t *Turn) TakenWith(claimID string) *Task {
	for task := range t.State.Tasks(t.Def) {
		if claim := t.State.For(task).Taken; claim != nil && claim.ID == claimID && claim.Until > t.At {
			return &task
		}
	}
	return nil
}

// Prolong gives a taken task's claim a whole term again.
func (t *Turn) Prolong(task Task) {
	if until := t.At.Add(ClaimTerm); until.Sub(t.State.For(task).Taken.Until) >= leastRenewal {
		t.about(task, Event{Renewed: until})
	}
}

// GiveBack ends a claim, and puts its task at the back of the pool.
func (t *Turn) GiveBack(task Task) {
	posting := *t.State.For(task).Posting
	posting.Since = t.At
	t.about(task, Event{Released: &Release{}})
	t.about(task, Event{Posted: &posting})
	t.advance() // A list that has stopped may have waited only for this item.
}

// expireClaim gives a silent agent's task back to the pool, in its old place, or asks a person about it.
func (t *Turn) expireClaim(task Task) {
	t.about(task, Event{Lapsed: &struct{}{}})
	switch {
	case t.State.For(task).count(AttemptLost)%maxExpiries != 0:
		t.about(task, Event{Queued: &Queued{}})
	case task.Item == 0: // Lost items share a question.
		t.ask(task.Name, &Asked{Kind: KindEscalation}, fmt.Sprintf("Step %q was claimed %d times, and each claim expired unanswered. Check what the agents did, then choose: "+
			"%s offers it again, %s goes on with an empty output, %s fails it.", task.Name, maxExpiries, ChoiceRetry, ChoiceDone, ChoiceFail), 0)
	}
}
