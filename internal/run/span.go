package run

import (
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/core/traceparent"
)

// A span's id follows from what the journal says, so a service can be told its
// parent long before work/traces makes that span, and nothing is stored for it.

// Span names a run's own span.
func Span(runID string, start *engine.Started) traceparent.Header {
	return start.Traceparent.Derive(runID)
}

// AttemptSpan names the span of the attempt that began at a time, which no other entry of its run has.
func AttemptSpan(run traceparent.Header, taskID string, began stamp.Time) traceparent.Header {
	return run.Derive(string(run) + "\nattempt\n" + taskID + "\n" + began.String())
}

// LaunchSpan names the span of the attempt that a child run performs.
func LaunchSpan(run traceparent.Header, childID string) traceparent.Header {
	return run.Derive(string(run) + "\nlaunch\n" + childID)
}

// Traceparent is what a task's attempt passes on: the one that is claimed, or that this turn is about to claim.
// A run that is not exported has no spans to name, and passes on its caller's.
func (r *Run) Traceparent(task engine.Task) traceparent.Header {
	start, began := r.State.Start, r.At
	if !start.Exported {
		return start.Traceparent
	}
	if task.Kind == engine.ErrandKind {
		return Span(r.State.ID, start)
	}
	if st := r.State.For(task); st.Claim != nil {
		began = st.At
	}
	return AttemptSpan(Span(r.State.ID, start), task.ID(), began)
}

// Beget puts a child that is about to start in r's trace.
func (r *Run) Beget(child *Request) {
	start := r.State.Start
	if child.Started.Traceparent, child.Started.Exported = start.Traceparent, start.Exported; start.Exported {
		child.Started.Traceparent = LaunchSpan(Span(r.State.ID, start), child.ID)
	}
}
