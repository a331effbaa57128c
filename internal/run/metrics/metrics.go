// Package metrics works out the figures that an operator watches. Those that
// add up come from each journal entry, once it has committed, and cost no
// request. Those that stand come from the store when they are asked for.
// Packages prom and emf publish them.
package metrics

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Sample is what one entry adds to the figures.
type Sample struct {
	Workflow string
	Started  bool
	// Ended is the run's status, if the entry ends it.
	Ended    run.Status
	Attempts []Attempt
	// Due says that the entry does work that was due, and Late how long after its time.
	Due   bool
	Late  time.Duration
	Usage []engine.Usage
}

// Attempt is one try at a step, or at one of its items, that has ended.
type Attempt struct {
	Step string
	Took time.Duration
	// Performed says that a worker or a runner made it, and not an agent that calls the hub.
	Performed bool
}

// Sink takes samples, from any goroutine.
type Sink interface{ Record(Sample) }

// Observer hands its sink a sample of each entry that commits.
type Observer struct{ Sink Sink }

// Observe implements run.Observer.
func (o Observer) Observe(_ context.Context, call *ops.Call, c run.Change) error {
	if s := sampleOf(c); s.Started || s.Ended != "" || s.Due || s.Attempts != nil || s.Usage != nil {
		call.Tx.After(func(context.Context) { o.Sink.Record(s) })
	}
	return nil
}

func sampleOf(c run.Change) Sample {
	r := c.Run
	s := Sample{Workflow: c.Now.Workflow, Started: r.Seq == 0}
	if c.Before.End == nil && r.State.End != nil {
		s.Ended = c.Now.Status
	}
	if due := c.Was.Due; due != 0 && due <= r.At && due != r.State.Outlook(r.Def).Due() {
		s.Due, s.Late = true, r.At.Sub(owedSince(due, c.Before))
	}
	for i := range r.Events {
		switch e := &r.Events[i]; {
		case e.Used != nil:
			s.Usage = append(s.Usage, *e.Used)
		case !s.Started && (e.Produced != nil || e.Failed != nil || e.Lapsed != nil):
			if a, timed := attemptOf(r.Def, c.Before, e, r.At); timed {
				s.Attempts = append(s.Attempts, a)
			}
		}
	}
	return s
}

// owedSince returns when work that has a due time came to be owed. That of a run
// which was paused keeps its old time, but is owed only from the entry that resumed it.
func owedSince(due stamp.Time, s *engine.State) stamp.Time {
	if due == 0 {
		return 0
	}
	return max(due, s.UpdatedAt)
}

// attemptOf times the attempt that e ends. Guards, bare steps, waits and child runs make none.
func attemptOf(def *definition.Definition, before *engine.State, e *engine.Event, now stamp.Time) (Attempt, bool) {
	step := def.Step(e.Step)
	if step == nil {
		return Attempt{}, false
	}
	st := before.For(engine.Task{Step: step, Pass: e.Pass, Item: e.Item})
	began := st.At
	switch {
	case st.Claim != nil, st.Taken != nil:
	case step.Kind == definition.Agent && e.Produced != nil && (step.ForEach == nil || e.Item != 0):
		// A caller claims nothing, so its time runs from when the step could be answered.
		began = max(before.CreatedAt, st.Since)
		for _, i := range step.Needs {
			began = max(began, before.Of(def.Steps[i]).At)
		}
	default:
		return Attempt{}, false
	}
	return Attempt{Step: e.Step, Took: now.Sub(began), Performed: st.Claim != nil}, true
}
