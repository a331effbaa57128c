package usage

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// shards is how many rows share a day, each with its part of the workflows.
	shards = 16
	// A row names this many models and workflows; the rest count as other.
	maxNames = 24
	other    = "(other)"
	maxDays  = 365
	day      = 24 * time.Hour
)

// rollup is what one shard's workflows used in one day.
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

// rollUp stages a receipt's usage in the sums of its day.
func rollUp(ctx context.Context, tx *store.Tx, r *receipt) error {
	fresh := &rollup{
		Date: date(r.At), Shard: crc32.ChecksumIEEE([]byte(r.Workflow)) % shards,
		ByWorkflow: map[string]engine.Usage{}, ExpiresAt: r.At.Add((maxDays + 1) * day),
	}
	row, err := rollups.Get(ctx, tx, rollups.ID(fresh))
	if err != nil {
		return err
	}
	if row == nil {
		row = fresh
	}
	for _, used := range r.ByModel {
		row.add(r.Workflow, used)
	}
	rollups.Put(tx, row)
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
