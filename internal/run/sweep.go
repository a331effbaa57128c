package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	sweepPage    = 100
	sweepSenders = 16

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
func DueBy(now stamp.Time) store.Query {
	return store.Query{Index: store.Index4, PK: dueRuns, Before: (now + 1).String(), Limit: sweepPage}
}

// Sweep wakes every run that is due, so that no wake-up has to arrive.
func (s *Service) Sweep(ctx context.Context) error {
	now := s.Clock()
	due := store.Listing[Summary]{Query: DueBy(now)}
	for {
		tx := s.DB.Begin()
		page, err := Summaries.List(ctx, tx, due)
		if err != nil || len(page.Items) == 0 {
			return err
		}
		ids := make([]string, len(page.Items))
		for i, row := range page.Items {
			ids[i] = row.ID
		}
		stalled, err := stalls.GetMany(ctx, tx, ids)
		if err != nil {
			return err
		}
		var senders errgroup.Group
		senders.SetLimit(sweepSenders)
		for _, row := range page.Items {
			if !slices.ContainsFunc(stalled, func(st *stall) bool { return st.RunID == row.ID && st.Seq >= row.Seq && st.NotBefore > now }) {
				senders.Go(func() error { return s.Queue.Send(ctx, queue.Message{RunID: row.ID}, 0) })
			}
		}
		if err := senders.Wait(); err != nil || page.NextCursor == "" {
			return err
		}
		due.Cursor = page.NextCursor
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
		}
		return nil
	})
	if err != nil {
		ops.Logger(ctx).WarnContext(ctx, "a failed wake-up was not recorded", "run_id", runID, "error", err)
	}
}
