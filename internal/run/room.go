package run

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

const (
	// MostSteps is how many steps a long-lived process has under way at once.
	MostSteps   = 2048
	mostErrands = 128
	// mostSpooled is the backlog of replies past which no step is claimed, so that each is recorded within its lease.
	mostSpooled = 256 << 20
)

var (
	// The process's steps have room for their inputs from the claim, and for their
	// replies from arrival to commit. These are apart, so that a slow call keeps no finished one waiting.
	inputs  = memlimit.NewPool(32 << 20)
	replies = memlimit.NewPool(16 << 20)
	// Errands have seats of their own, so that no notice waits for a step.
	stepSeats, errandSeats seats
	// reporting bounds the runs that are in memory because their calls ended at the same moment.
	reporting = semaphore.NewWeighted(256)
)

var errNoRoom = errors.New("no room for the task")

// seats counts tasks under way.
type seats struct{ taken atomic.Int64 }

func seatsFor(task engine.Task) *seats {
	if task.Kind == engine.ErrandKind {
		return &errandSeats
	}
	return &stepSeats
}

func (s *seats) take(most int) bool {
	if s.taken.Add(1) > int64(most) {
		s.leave()
		return false
	}
	return true
}

func (s *seats) leave() { s.taken.Add(-1) }
