package engine

import (
	"fmt"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// ArmTimeout fails a run that has outlasted its workflow's timeout_seconds.
const ArmTimeout Arm = "run_timeout"

// StartedAt returns when the run was free to take its first step, or zero if it has not been.
func (s *State) StartedAt() stamp.Time {
	if s.Place != nil {
		return s.Place.TakenAt
	}
	switch q := s.Hold(); {
	case q == nil:
		return s.CreatedAt
	case q.Decision != nil && q.Decision.Choice == ChoiceApprove:
		return q.DecidedAt
	default:
		return 0
	}
}

// Deadline returns when an open run times out, or zero.
func (s *State) Deadline(def *definition.Definition) stamp.Time {
	if def.TimeoutSeconds == 0 || s.End != nil || s.StartedAt() == 0 {
		return 0
	}
	return s.StartedAt().Add(time.Duration(def.TimeoutSeconds) * time.Second)
}

// endIfLate is part of every advance, so that the ending does not depend on a wake-up's being on time.
func (t *Turn) endIfLate() {
	if at := t.State.Deadline(t.Def); at != 0 && at <= t.At {
		t.end(&Ended{Phase: PhaseFailed, Arm: ArmTimeout, Reason: fmt.Sprintf("The run did not end within its timeout_seconds, %d.", t.Def.TimeoutSeconds)})
	}
}
