package usage

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// shards is how many rows share a day, so that runs seldom race for one.
	shards = 16
	// A row names this many models and workflows; the rest count as other.
	maxNames = 24
	other    = "(other)"
	maxDays  = 365
	day      = 24 * time.Hour
)

// rollup is what one shard's runs used in one day.
type rollup struct {
	Date       string                  `json:"date"`
	Shard      uint32                  `json:"shard"`
	ByModel    []engine.Usage          `json:"byModel"`
	ByWorkflow map[string]engine.Usage `json:"byWorkflow"`
	ExpiresAt  stamp.Time              `json:"expiresAt"`
}

var rollups = store.Collection[rollup]{
	Name:      "usage",
	ID:        func(r *rollup) string { return fmt.Sprintf("%s#%02d", r.Date, r.Shard) },
	ExpiresAt: func(r *rollup) stamp.Time { return r.ExpiresAt },
}

// date is the day in UTC.
func date(t stamp.Time) string { return t.String()[:len(time.DateOnly)] }

// Observer is the run.Observer that keeps the daily sums.
type Observer struct{}

// Observe adds an entry's usage to its day. They commit together, so nothing is lost or counted twice.
func (Observer) Observe(ctx context.Context, call *ops.Call, c run.Change) error {
	for i := range c.Run.Events {
		used := c.Run.Events[i].Used
		if used == nil {
			continue
		}
		if err := Count(ctx, call, c.Now.ID, c.Now.Workflow, *used); err != nil {
			return err
		}
	}
	return nil
}

// Count stages usage in today's sums, under a workflow's name. id is that of whatever used it.
func Count(ctx context.Context, call *ops.Call, id, workflow string, used engine.Usage) error {
	fresh := &rollup{
		Date: date(call.Now), Shard: crc32.ChecksumIEEE([]byte(id)) % shards,
		ByWorkflow: map[string]engine.Usage{}, ExpiresAt: call.Now.Add((maxDays + 1) * day),
	}
	row, err := rollups.Get(ctx, call.Tx, rollups.ID(fresh))
	if err != nil {
		return err
	}
	if row == nil {
		row = fresh
	}
	row.add(workflow, used)
	rollups.Put(call.Tx, row)
	return nil
}

func (r *rollup) add(workflow string, used engine.Usage) {
	if _, named := r.ByWorkflow[workflow]; !named && len(r.ByWorkflow) >= maxNames {
		workflow = other
	}
	addTo(r.ByWorkflow, workflow, used)
	lines := engine.AddUsage(r.ByModel, used)
	if len(lines) > max(maxNames, len(r.ByModel)) {
		used.Provider, used.Model = other, other
		lines = engine.AddUsage(r.ByModel, used)
	}
	r.ByModel = lines
}

func addTo(sums map[string]engine.Usage, name string, used engine.Usage) {
	sum := sums[name]
	sum.Add(used)
	sums[name] = sum
}
