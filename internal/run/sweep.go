package run

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	sweepSenders = 16
	// A timer that was too long for a delayed wake-up gets one in its last sweepAhead, which spans a local tick.
	sweepAhead = 1100 * time.Millisecond

	// A run that cannot be driven waits firstStall, then twice as long each time, up to lastStall.
	firstStall  = 5 * time.Second
	lastStall   = time.Hour
	alertAfter  = 5
	stallMemory = 6 * time.Hour
)

// stall remembers that workers keep failing on a run. It is outside the
// journal, because the failure may be that the journal cannot be read.
type stall struct {
	RunID     string     `json:"runId"`
	Failures  int        `json:"failures"`
	NotBefore stamp.Time `json:"notBefore"`
	// Seq is that of the summary at the time. Once the run has moved past it, the stall is over.
	Seq int64 `json:"seq"`
}

var stalls = store.Collection[stall]{
	Name:      "stalls",
	ID:        func(s *stall) string { return s.RunID },
	ExpiresAt: func(s *stall) stamp.Time { return s.NotBefore.Add(stallMemory) },
}

// DueBy finds the runs that are owed something by the given time.
func DueBy(now stamp.Time) store.Query { return store.Due(store.Index4, dueRuns, now) }

// Sweep wakes every run that is due, so that no wake-up has to arrive.
func (s *Service) Sweep(ctx context.Context) error {
	return store.Sweep(ctx, s.wakeable(ctx), sweepSenders, func(row *Summary) error { return s.remind(ctx, row) })
}

func (s *Service) remind(ctx context.Context, row *Summary) error {
	return s.Queue.Send(ctx, queue.Message{RunID: row.ID, Backlog: row.WaitingFor == engine.ForWorker}, max(0, row.Due.Sub(s.Clock())))
}

// wakeable yields the runs that are due, but for those that are stalled.
func (s *Service) wakeable(ctx context.Context) iter.Seq2[*Summary, error] {
	return func(yield func(*Summary, error) bool) {
		now := s.Clock()
		for due := (store.Listing[Summary]{Query: DueBy(now.Add(sweepAhead))}); ; {
			tx := s.DB.Begin()
			page, err := Summaries.List(ctx, tx, due)
			page.Items = slices.DeleteFunc(page.Items, func(row *Summary) bool {
				return row.Due > now && (row.WaitingFor != engine.ForTimer || row.Due.Sub(row.UpdatedAt) <= queue.MaxDelay)
			})
			var ids []string
			for _, row := range page.Items {
				ids = append(ids, row.ID)
			}
			var stalled []*stall
			if len(ids) > 0 {
				stalled, err = stalls.GetMany(ctx, tx, ids)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, row := range page.Items {
				waits := slices.ContainsFunc(stalled, func(st *stall) bool { return st.RunID == row.ID && st.Seq >= row.Seq && st.NotBefore > now })
				if !waits && !yield(row, nil) {
					return
				}
			}
			if due.Cursor = page.NextCursor; due.Cursor == "" {
				return
			}
		}
	}
}

// noteStall makes the sweep back off from a run, and tells the operator when that goes on.
func (s *Service) noteStall(ctx context.Context, runID string, cause error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := s.DB.Update(ctx, func(tx *store.Tx) error {
		now := s.Clock()
		st, err := stalls.Get(ctx, tx, runID)
		if err != nil {
			return err
		}
		row, err := Summaries.Get(ctx, tx, runID)
		if err != nil || row == nil {
			return err
		}
		if st == nil || st.Seq < row.Seq {
			st = &stall{RunID: runID, Seq: row.Seq}
		}
		st.NotBefore = now.Add(min(firstStall<<min(st.Failures, 16), lastStall))
		st.Failures++
		stalls.Put(tx, st)
		if st.Failures == alertAfter {
			alerts.Raise(tx, now, alerts.Alert{
				Kind: "run_stalled", Level: alerts.Error, Title: "Run " + runID + " cannot be driven", Data: jsonx.Must(st),
				Message: fmt.Sprintf("Workers have failed on it %d times, and will keep trying. The last error: %v", st.Failures, cause),
			})
			if Unwatched(row.Origin) {
				alerts.Tell(tx, now, alerts.Trouble{
					Type: alerts.RunStalled, Title: row.WorkflowName + " has stalled", RunID: runID, Workflow: row.Workflow,
					Cause: fmt.Sprintf("Workers have failed on it %d times, and will keep trying. The last error: %v", st.Failures, cause),
				})
			}
		}
		return nil
	})
	if err != nil {
		ops.Logger(ctx).WarnContext(ctx, "a failed wake-up was not recorded", "run_id", runID, "error", err)
	}
}
