package schedules

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	duePage = 500
	// Every firing writes two units to the audit log's partition, which takes
	// 1,000 a second. This many at once stay under that while one takes 32 ms or more.
	firers = 16
	// No firing begins this close to the tick's deadline.
	deadlineMargin = 5 * time.Second
	firingTimeout  = 20 * time.Second

	// A firing that fails waits firstRetry, then twice as long each time. Failure number mostFailures breaks the schedule.
	firstRetry   = time.Minute
	mostFailures = 5

	// late is the delay past which a firing records a gap although it missed no other.
	late = 5 * time.Minute
)

// Fire starts a run for each schedule that is due, longest due first. What does
// not fit before ctx's deadline stays due for the next tick.
func (s *Service) Fire(ctx context.Context) error {
	tick := s.runs.Clock()
	return store.Sweep(ctx, s.eachDue(ctx, tick), firers, func(id string) error { return s.attempt(ctx, id, tick) })
}

// eachDue yields what the due index nominates. It reads keys only, so a damaged record cannot stop it.
func (s *Service) eachDue(ctx context.Context, now stamp.Time) iter.Seq2[string, error] {
	deadline, bounded := ctx.Deadline()
	q := store.Due(store.Index4, dueSchedules, now)
	q.Limit = duePage
	return func(yield func(string, error) bool) {
		for {
			page, err := s.runs.DB.Begin().Query(ctx, q)
			if err != nil {
				yield("", err)
				return
			}
			// In the same order, two schedulers would collide on every schedule.
			for _, i := range rand.Perm(len(page)) {
				if ctx.Err() != nil || bounded && time.Until(deadline) < deadlineMargin {
					ops.Logger(ctx).WarnContext(ctx, "some due schedules are left to the next tick")
					return
				}
				if _, id, _ := strings.Cut(page[i].SortKey(q.Index), " "); !yield(id, nil) {
					return
				}
			}
			if len(page) < q.Limit {
				return
			}
			q.After = page[len(page)-1].SortKey(q.Index)
		}
	}
}

// attempt fires one schedule, and records a failure on it.
func (s *Service) attempt(ctx context.Context, id string, tick stamp.Time) error {
	cause := s.ifDue(ctx, id, tick, s.fire)
	if cause == nil {
		return nil
	}
	// Only a refusal is worded for users.
	reason := "The scheduler's log has the error."
	if known := fault.As(cause); known != nil {
		reason = shorten.To(known.Message, reasonRunes)
	}
	err := s.ifDue(ctx, id, tick, func(_ context.Context, call *ops.Call, sc *schedule) error {
		if sc.Failures++; sc.Failures >= mostFailures {
			sc.retire(call, &defect{statusError, fmt.Sprintf("Starting its run failed %d times in a row. %s", sc.Failures, reason)})
			return nil
		}
		sc.LastStatus, sc.LastError, sc.RetryAt = statusError, reason, call.Now.Add(firstRetry<<(sc.Failures-1))
		sc.putProgress(call.Tx)
		return nil
	})
	ops.Logger(ctx).WarnContext(ctx, "a schedule did not fire", "schedule_id", id, "error", cause, "recorded", err == nil)
	return fmt.Errorf("schedule %s: %w", id, cause)
}

// ifDue commits a change to a schedule, unless it has moved on since the index nominated it.
func (s *Service) ifDue(ctx context.Context, id string, tick stamp.Time, change func(context.Context, *ops.Call, *schedule) error) error {
	ctx, cancel := context.WithTimeout(ctx, firingTimeout)
	defer cancel()
	return s.runs.DB.Update(ctx, func(tx *store.Tx) error {
		sc, err := load(ctx, tx, id)
		if sc == nil || !sc.noProgress && !sc.due(tick) {
			return err
		}
		return change(ctx, asScheduler(tx, max(tick, s.runs.Clock())), sc)
	})
}

// fire stages the run, the audit row and the next time, which commit together or not at all.
func (s *Service) fire(ctx context.Context, call *ops.Call, sc *schedule) error {
	f, broken, err := s.examine(ctx, call, sc)
	if err != nil {
		return err
	}
	if broken != nil {
		sc.retire(call, broken)
		return nil
	}
	gap, next, note := Gap{DueAt: sc.NextRunAt, FiredAt: call.Now}, stamp.Time(0), ""
	if f.recurrence != nil {
		gap.Missed, next = f.recurrence.between(gap.DueAt, call.Now), f.recurrence.next(call.Now)
	}
	if gap.Missed > 0 || call.Now.Sub(gap.DueAt) > late {
		sc.LastGap, note = &gap, fmt.Sprintf("; due at %s, %d more missed", gap.DueAt, gap.Missed)
	}
	sc.moveTo(next)

	if skip, err := sc.mustSkip(ctx, call.Tx); err != nil {
		return err
	} else if skip {
		sc.skip(call, "run "+sc.LastRunID+" has not ended"+note)
		return nil
	}
	if _, err := s.start(ctx, call, sc, f.target, "ticker"); run.IsFull(err) {
		sc.skip(call, "the workflow's concurrency is full"+note)
		return nil
	} else if err != nil {
		return err
	}
	ops.Audit(call.Tx, call, "schedule.fired", sc.ID, "run "+sc.LastRunID+note)
	return nil
}

func (sc *schedule) skip(call *ops.Call, why string) {
	sc.LastStatus = statusSkipped
	sc.putProgress(call.Tx)
	ops.Audit(call.Tx, call, "schedule.skipped", sc.ID, why)
}

// mustSkip reports whether the overlap policy forbids another run now.
func (sc *schedule) mustSkip(ctx context.Context, tx *store.Tx) (bool, error) {
	if sc.Overlap != overlapSkip || sc.LastRunID == "" {
		return false, nil
	}
	last, err := run.Summaries.Get(ctx, tx, sc.LastRunID)
	return last != nil && last.EndedAt == 0, err
}

// start stages a run and the progress that names it.
func (s *Service) start(ctx context.Context, call *ops.Call, sc *schedule, target run.Target, trigger string) (*run.Run, error) {
	origin := engine.Origin{Type: "schedule", Label: sc.Name, ScheduleID: sc.ID, ScheduleName: sc.Name, Trigger: trigger}
	r, err := s.runs.Start(ctx, call, run.Request{Target: target, Params: sc.Input, Started: engine.Started{Origin: origin}})
	if err != nil {
		return nil, err
	}
	sc.LastRunAt, sc.LastRunID, sc.LastStatus = call.Now, r.State.ID, ""
	sc.putProgress(call.Tx)
	return r, nil
}
