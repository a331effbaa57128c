package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A Nudge tells a parent to look at one of its children. It is a record of its own, so that any
// number of children can commit at once without racing for the parent's next entry. Until the
// parent takes it, it stands in the due index as the parent's summary would.
type Nudge struct {
	Child string
	key   store.Key
}

func nudgesOf(parentID string) string { return "nudge#" + parentID }

// NudgeParent stages a nudge with a child's entry.
func (r *Run) NudgeParent() {
	tx, parent := r.call.Tx, r.State.Start.ChildOf.ParentID()
	place := fmt.Sprintf("%s/%d/%s", r.call.Now, r.Seq, r.State.ID)
	tx.Overwrite(store.Item{
		Key:     store.Key{PK: nudgesOf(parent), SK: place},
		Indexes: store.IndexKeys{3: {PK: dueRuns, SK: place}},
		Data: jsonx.Must(struct {
			ID  string     `json:"id"`
			Due stamp.Time `json:"due"`
		}{parent, r.call.Now}),
	})
	tx.After(func(ctx context.Context) { r.service.Wake(ctx, parent) })
}

// Wake asks for a worker now, on behalf of a run that is due anyway.
func (s *Service) Wake(ctx context.Context, runID string) { s.wakeAt(ctx, runID, 0, 0) }

// Nudges returns up to limit of a run's nudges, oldest first.
func Nudges(ctx context.Context, tx *store.Tx, parentID string, limit int) (nudges []Nudge, err error) {
	items, err := tx.Query(ctx, store.Query{PK: nudgesOf(parentID), Limit: limit})
	for _, item := range items {
		nudges = append(nudges, Nudge{item.SK[strings.LastIndexByte(item.SK, '/')+1:], item.Key})
	}
	return nudges, err
}

// DueIn returns those of a run and the runs below it that are owed something now, for a process that sweeps no others.
func (s *Service) DueIn(ctx context.Context, runID string, now stamp.Time) (ids []string, err error) {
	tx := s.DB.Begin()
	for due, err := range Summaries.All(ctx, tx, DueBy(now)) {
		if err != nil {
			return nil, err
		}
		for id := due.ID; id != "" && !slices.Contains(ids, due.ID); {
			if id == runID {
				ids = append(ids, due.ID)
			} else if row, err := Summaries.Get(ctx, tx, id); err != nil {
				return nil, err
			} else {
				id = cmp.Or(row, &Summary{}).Parent
			}
		}
	}
	return ids, nil
}

// Take stages the nudge's removal.
func (n Nudge) Take(tx *store.Tx) { tx.Delete(n.key) }
