// Package scheduler turns the ticks of a clock into the duties that time makes due.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
)

// Duty is one thing to do on every tick. It must be safe to do twice at once.
type Duty struct {
	Name string
	Do   func(ctx context.Context) error
}

// Scheduler does its duties.
type Scheduler struct {
	log    *slog.Logger
	duties []Duty
}

// New makes a Scheduler.
func New(log *slog.Logger, duties ...Duty) *Scheduler { return &Scheduler{log: log, duties: duties} }

// Add gives it one more duty, before it runs.
func (s *Scheduler) Add(duty Duty) { s.duties = append(s.duties, duty) }

// Replace has the named duty done in another way. It is for wiring, before the first tick.
func (s *Scheduler) Replace(name string, do func(ctx context.Context) error) {
	s.duties[slices.IndexFunc(s.duties, func(d Duty) bool { return d.Name == name })].Do = do
}

// With returns a Scheduler that has one more duty.
func (s *Scheduler) With(duty Duty) *Scheduler {
	return New(s.log, append([]Duty{duty}, s.duties...)...)
}

// Tick does every duty, side by side, so that one that is slow or broken holds up no other.
func (s *Scheduler) Tick(ctx context.Context) error {
	errs := make([]error, len(s.duties))
	var wg sync.WaitGroup
	for i, duty := range s.duties {
		wg.Go(func() { errs[i] = s.do(ctx, duty) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// Run does every duty at once and then at each interval, until ctx ends.
func (s *Scheduler) Run(ctx context.Context, every time.Duration) {
	var wg sync.WaitGroup
	for _, duty := range s.duties {
		wg.Go(func() {
			for ticks := time.Tick(every); ctx.Err() == nil; {
				_ = s.do(ctx, duty) // It is logged, and the next tick tries again.
				select {
				case <-ticks:
				case <-ctx.Done():
				}
			}
		})
	}
	wg.Wait()
}

func (s *Scheduler) do(ctx context.Context, duty Duty) error {
	log := ops.LoggerOr(ctx, s.log).With("duty", duty.Name)
	err := duty.Do(ops.WithLogger(ctx, log))
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	log.ErrorContext(ctx, "a duty failed", "error", err)
	return fmt.Errorf("%s: %w", duty.Name, err)
}
