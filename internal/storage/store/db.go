package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

const (
	// Every conflict means that another writer got through, so this many
	// writers can race for one item and all succeed.
	maxAttempts = 150
	maxBackoff  = 40 * time.Millisecond
)

// DB is a back end together with the blobs that hold its large items.
type DB struct {
	Backend Backend
	Blobs   blob.Store
	// Rewinds says that the back end can be restored to an earlier moment without the blobs.
	// A replaced item's blob then stays until its partition is erased, as the item may come back.
	Rewinds bool
	// older says that the mark must be raised before the next write.
	older atomic.Bool
}

// New makes a DB. It sends no request.
func New(b Backend, blobs blob.Store) *DB { return &DB{Backend: b, Blobs: blobs} }

// Begin starts a transaction. It holds nothing, so one that only reads is just dropped.
func (db *DB) Begin() *Tx { return &Tx{db: db} }

// Update runs fn on a fresh Tx and commits it, again after each conflict, so fn
// must leave its effects to Tx.After. When it keeps losing, or ctx ends between
// attempts, the error is a retryable fault with the code "busy".
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	for attempt := range maxAttempts {
		tx := db.Begin()
		err := fn(tx)
		if err == nil {
			err = tx.Commit(ctx)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
		if Backoff(ctx, attempt) != nil {
			break
		}
	}
	return fault.Conflict("Other calls are changing the same record. Try again in a moment.").Coded("busy").Retry(0)
}

// Backoff waits after the given failed attempt, counted from zero: not at all
// after the first, then for a short, growing, random time. It fails when ctx ends.
func Backoff(ctx context.Context, attempt int) error {
	if attempt > 0 {
		select {
		case <-time.After(rand.N(min(time.Millisecond<<min(attempt, 10), maxBackoff))):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
