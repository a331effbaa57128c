package engine

import (
	"cmp"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// runnerTimeout is the default limit of an attempt on a runner.
const runnerTimeout = time.Hour

// The kinds of Requirement. A runner may meet any of them.
const (
	NeedsHandler = "handler"
	NeedsAdapter = "adapter"
	NeedsAgent   = "agent"
	NeedsErrand  = "errand"
)

// Offer is a task that a runner may take.
type Offer struct {
	Task        Task
	Requirement Requirement
}

// Offers lists what runners may take now: the tasks that the worker could not do, and agent steps meant for them.
func (s *State) Offers(def *definition.Definition) (offers []Offer) {
	for task := range s.Tasks(def) {
		switch st := s.For(task); {
		case !s.startable(task.Kind, st):
		case st.Block != nil:
			offers = append(offers, Offer{task, st.Block.Requirement})
		case st.Offered && !s.forWorker(task.Kind, st):
			offers = append(offers, Offer{task, Requirement{Kind: NeedsAgent}})
		}
	}
	return offers
}

// Lease claims an offered task for a runner, which must renew it within each term.
func (t *Turn) Lease(task Task, runnerID string, term time.Duration) *Claim {
	limit := t.clip(task, cmp.Or(time.Duration(task.TimeoutSeconds)*time.Second, runnerTimeout))
	claim := &Claim{
		ID: t.world.Token(), Holder: runnerID, TimeoutMs: limit.Milliseconds(), Until: t.At.Add(min(term, limit+LeaseGrace)),
		Runner: true, Repeatable: task.Idempotent,
	}
	t.about(task, Event{Claimed: claim})
	return claim
}

// Held returns the task that a claim is on, or nil if the claim has ended.
func (t *Turn) Held(claimID string) *Task {
	for task := range t.State.Tasks(t.Def) {
		if claim := t.State.For(task).Claim; claim != nil && claim.ID == claimID {
			return &task
		}
	}
	return nil
}

// Renew extends a held lease once half its term has gone, so that most
// heartbeats write no entry. No lease outlasts its attempt's timeout by more than the grace.
func (t *Turn) Renew(task Task, term time.Duration) {
	st := t.State.For(task)
	until := min(t.At.Add(term), st.At.Add(LeaseGrace)+stamp.Time(st.Claim.TimeoutMs))
	if st.Claim.Until.Sub(t.At) < term/2 && until > st.Claim.Until {
		t.about(task, Event{Renewed: until})
	}
}
