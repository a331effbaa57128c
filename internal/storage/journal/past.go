package journal

import (
	"context"
	"errors"
	"sort"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Before finds the event that made reached true, and returns it with the run as it was just before.
// reached must hold for head, and once it holds it must go on holding. The search bisects the checkpoints,
// and then reads the entries up to the next one. What it returns may be in the middle of an entry, so it has no Hash.
func (j *Journal) Before(ctx context.Context, tx *store.Tx, head *Head, reached func(*engine.State) bool) (*Head, *engine.Event, error) {
	src, state := j.stored(ctx, tx, head.State.ID), engine.New(head.State.ID, head.Def)
	for low, high := int64(1), head.State.Seq/checkpointEvery; low <= high; {
		middle := (low + high) / 2
		r, err := record(ctx, tx, src.runID, middle*checkpointEvery)
		if err != nil {
			return nil, nil, err
		}
		if r.seal.Fold != Fold {
			low = middle + 1 // It tells nothing, so its entries may have to be read.
			continue
		}
		switch probe, err := src.checkpoint(r); {
		case err != nil:
			return nil, nil, err
		case reached(probe):
			high = middle - 1
		default:
			state, low = probe, middle+1
		}
	}
	for r, err := range Records(ctx, tx, src.runID, state.Seq+1, checkpointEvery) {
		if err != nil {
			return nil, nil, err
		}
		next, err := engine.Apply(head.Def, state, r.Entry)
		if err != nil {
			return nil, nil, broken("%v", err)
		}
		if !reached(next) {
			state = next
			continue
		}
		after := func(events int) *engine.State {
			part := *r.Entry
			part.Events = part.Events[:events]
			s, _ := engine.Apply(head.Def, state, &part) // The whole entry has just been applied.
			return s
		}
		n := sort.Search(len(r.Entry.Events)-1, func(i int) bool { return reached(after(i + 1)) })
		return &Head{Def: head.Def, State: after(n)}, &r.Entry.Events[n], nil
	}
	return nil, nil, broken("the entries do not lead to the run's state")
}

// record reads one entry that the run is known to have.
func record(ctx context.Context, tx *store.Tx, runID string, seq int64) (*Record, error) {
	item, err := tx.Get(ctx, store.Key{PK: partition(runID), SK: sortKey(seq)})
	if errors.Is(err, store.ErrNotFound) {
		return nil, broken("entry %d is missing", seq)
	}
	if err != nil {
		return nil, err
	}
	return decode(&item)
}
