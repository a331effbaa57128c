package run

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// backlogTime is how long one sweep goes on looking for timers among the runs that wait for a worker.
	backlogTime = 40 * time.Second
	// firstRepeat is the minute of a run's wait in which a queue that is backed up first gets another wake-up for it.
	firstRepeat = 16
)

// Bookkeeper sweeps, once a minute, for workers that may all be busy with steps.
// It does all else that a due run is owed itself, and adds little to a queue that is backed up.
type Bookkeeper struct {
	Runs *Service
	// Errands are by kind. Other kinds are left to the workers.
	Errands map[string]Performer
	Queue   queue.Gauge
}

// Sweep stands in for Service.Sweep.
func (b Bookkeeper) Sweep(ctx context.Context) error {
	k := &keeping{Bookkeeper: b, backedUp: sync.OnceValue(func() bool {
		waiting, err := b.Queue.Waiting(ctx)
		if err != nil {
			ops.Logger(ctx).WarnContext(ctx, "the queue's length is unknown, so every due run is woken", "error", err)
		}
		return waiting > 0
	})}
	defer k.visits.Wait()
	began := b.Runs.Clock()
	// Runs that wait for a worker come last, as they are many and few of them have a timer.
	rows := func(yield func(*Summary, error) bool) {
		var backlog []*Summary
		seen := map[string]bool{} // A parent is listed once for each nudge.
		for row, err := range b.Runs.wakeable(ctx) {
			switch {
			case err != nil:
				yield(nil, err)
				return
			case seen[row.ID]:
			case row.WaitingFor == engine.ForWorker:
				backlog = append(backlog, &Summary{ID: row.ID, Due: row.Due, UpdatedAt: row.UpdatedAt, WaitingFor: row.WaitingFor})
			case !yield(row, nil):
				return
			}
			seen[row.ID] = true
		}
		for _, row := range backlog {
			if !yield(row, nil) {
				return
			}
		}
	}
	return store.Sweep(ctx, rows, sweepSenders, func(row *Summary) error {
		now := b.Runs.Clock()
		switch {
		case row.Due > now:
			return b.Runs.remind(ctx, row)
		case row.WaitingFor == engine.ForWorker && (!k.backedUp() || now.Sub(began) > backlogTime):
			return k.wake(ctx, row)
		}
		return k.visit(ctx, row)
	})
}

// keeping is one sweep of a Bookkeeper.
type keeping struct {
	Bookkeeper
	backedUp func() bool
	visits   sync.WaitGroup
}

// visit returns as soon as only errands are left to wait for, so that a slow receiver holds up no timer.
func (k *keeping) visit(ctx context.Context, row *Summary) error {
	k.backedUp() // Before the visit sends anything.
	outcome := make(chan error, 2)
	k.visits.Go(func() {
		log := ops.Logger(ctx).With("run_id", row.ID)
		crowded, err := k.Runs.Visit(ops.WithLogger(ctx, log), row.ID, Terms{
			Performer: &Crew{Errands: k.Errands},
			Leaves:    func(e *engine.Errand) bool { return k.Errands[e.Kind] == nil },
			Waits:     func() { outcome <- nil },
		})
		if crowded || err != nil {
			err = errors.Join(err, k.wake(ctx, row))
		}
		if err != nil {
			log.ErrorContext(ctx, "the run could not be swept", "error", err)
		}
		outcome <- err
	})
	return <-outcome
}

// wake asks for a worker, unless the run's own wake-up is likely to be in the queue still. In case it
// was lost and the queue never empties, another is sent each time that the run's wait has doubled.
func (k *keeping) wake(ctx context.Context, row *Summary) error {
	minutes := int64(k.Runs.Clock().Sub(row.Due) / time.Minute)
	doubled := minutes >= firstRepeat && minutes&(minutes-1) == 0
	first := minutes == 0 && row.Due.Sub(row.UpdatedAt) > queue.MaxDelay // It was too far off to be sent.
	if k.backedUp() && !doubled && !first {
		return nil
	}
	return k.Runs.remind(ctx, row)
}
