package journal

import (
	"context"
	"errors"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A tombstone takes a run's next number. So whoever was about to append loses
// the race, and finds no run, however many entries are still to be erased.
const tombstone = `{"purged":true}`

// tombstoneLife outlasts every writer that read the run before its burial.
const tombstoneLife = 24 * time.Hour

func isTombstone(item *store.Item) bool { return string(item.Data) == tombstone }

// Bury stages the run's disappearance, on condition that head is still its last entry.
func (h *Head) Bury(tx *store.Tx) {
	tx.Create(store.Item{Key: store.Key{PK: partition(h.State.ID), SK: sortKey(h.State.Seq + 1)}, Data: []byte(tombstone)})
}

// Grave is what is left of a buried run.
type Grave struct {
	runID string
	stone store.Item
}

// FindGrave returns ErrNotFound unless the run is buried.
func FindGrave(ctx context.Context, tx *store.Tx, runID string) (*Grave, error) {
	items, err := tx.Query(ctx, store.Query{PK: partition(runID), Descending: true, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(items) == 0 || !isTombstone(&items[0]) {
		return nil, ErrNotFound
	}
	return &Grave{runID, items[0]}, nil
}

// Erase deletes the entries, and the run's whole folder of values: writers that lost a race left some that no entry names.
// It shows each entry to first before deleting it, and can be repeated.
//
// Each number stays taken for a while, or a writer that is several entries behind would find its own free.
func (g *Grave) Erase(ctx context.Context, db *store.DB, now stamp.Time, first func(*engine.Entry) error) error {
	err := db.EraseWith(ctx, store.Query{PK: g.stone.PK, Before: g.stone.SK}, func(item *store.Item) error {
		r, err := decode(item)
		if _, damaged := errors.AsType[*Broken](err); damaged || isTombstone(item) {
			return nil // It leads nowhere, and must not keep the others.
		}
		if err != nil {
			return err
		}
		return first(r.Entry)
	}, func(tx *store.Tx, key store.Key) { tx.Overwrite(expiring(key, now)) })
	if err != nil {
		return err
	}
	return db.Blobs.DeleteFolder(ctx, folder(g.runID))
}

// sweepIfBuried is for a writer that lost its race, and may have stored values after a purge had passed.
func sweepIfBuried(ctx context.Context, db *store.DB, runID string) {
	if _, err := FindGrave(ctx, db.Begin(), runID); err == nil {
		_ = db.Blobs.DeleteFolder(ctx, folder(runID)) // The writer has its own error to report.
	}
}

// Closed reports whether Close has committed.
func (g *Grave) Closed() bool { return g.stone.ExpiresAt != 0 }

// Close stages the tombstone's expiry, once nothing of the run is left.
func (g *Grave) Close(tx *store.Tx, now stamp.Time) {
	tx.Overwrite(expiring(g.stone.Key, now))
}

func expiring(key store.Key, now stamp.Time) store.Item {
	return store.Item{Key: key, Data: []byte(tombstone), ExpiresAt: now.Add(tombstoneLife)}
}
