package usage

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// receipt is usage that is in no rollup yet. It is a record of its own, so that runs never race for a row.
type receipt struct {
	// ID starts with At.
	ID       string         `json:"id"`
	At       stamp.Time     `json:"at"`
	Workflow string         `json:"workflow"`
	ByModel  []engine.Usage `json:"byModel"`
}

var receipts = store.Collection[receipt]{Name: "usage#new", ID: func(r *receipt) string { return r.ID }}

// Observer is the run.Observer that keeps the daily sums.
type Observer struct{}

// Observe counts an entry's usage. They commit together, so nothing is lost or counted twice.
func (Observer) Observe(_ context.Context, call *ops.Call, c run.Change) error {
	var lines []engine.Usage
	for i := range c.Run.Events {
		if used := c.Run.Events[i].Used; used != nil {
			lines = engine.AddUsage(lines, *used)
		}
	}
	Count(call, c.Now.Workflow, lines...)
	return nil
}

// Count stages usage for today's sums, under a workflow's name.
func Count(call *ops.Call, workflow string, byModel ...engine.Usage) {
	if len(byModel) > 0 {
		receipts.Overwrite(call.Tx, &receipt{call.Now.String() + rand.Text(), call.Now, workflow, byModel})
	}
}

// Sweep is the scheduler's duty: it moves the receipts so far into the rollups.
// Each is deleted in the commit that adds it, on condition that it is still there.
func (s *Service) Sweep(ctx context.Context) error {
	q := store.Due(store.Table, receipts.Name, s.Runs.Clock())
	q.Limit = store.MaxWrites
	for more := true; more; {
		err := s.Runs.DB.Update(ctx, func(tx *store.Tx) error {
			more = false
			for r, err := range receipts.All(ctx, tx, q) {
				if err != nil {
					return err
				}
				if err := rollUp(ctx, tx, r); err != nil {
					return err
				}
				receipts.Delete(tx, r.ID)
				if more = tx.Len()+2 > store.MaxWrites; more {
					break
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// read returns rows that hold all usage from a date on, each part of it once.
func read(ctx context.Context, db *store.DB, since string, days int) (rows []*rollup, err error) {
	err = db.Update(ctx, func(tx *store.Tx) error {
		fresh, err := collect(ctx, tx, receipts, store.Query{After: since})
		if err != nil {
			return err
		}
		if rows, err = collect(ctx, tx, rollups, store.Query{After: since, Limit: days*shards + 1}); err != nil || len(fresh) == 0 {
			return err
		}
		// A receipt that has gone meanwhile may be in the rollups too.
		again, err := collect(ctx, tx, receipts, store.Query{After: since, Limit: len(fresh) + 1})
		if err != nil {
			return err
		}
		for _, r := range fresh {
			i := slices.IndexFunc(again, func(a *receipt) bool { return a.ID == r.ID })
			if i < 0 {
				return store.ErrConflict
			}
			again = again[i+1:]
			rows = append(rows, &rollup{Date: date(r.At), ByModel: r.ByModel, ByWorkflow: map[string]engine.Usage{r.Workflow: engine.TotalUsage(r.ByModel)}})
		}
		return nil
	})
	return rows, err
}

func collect[T any](ctx context.Context, tx *store.Tx, c store.Collection[T], q store.Query) (all []*T, _ error) {
	for record, err := range c.All(ctx, tx, q) {
		if err != nil {
			return nil, err
		}
		all = append(all, record)
	}
	return all, nil
}
