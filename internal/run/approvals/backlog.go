package approvals

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// backlogWindow is the most pending cards that are counted.
const backlogWindow = 10_000

// Backlog is what waits for people.
type Backlog struct {
	Open int
	// Oldest is the age of the card that has waited longest.
	Oldest time.Duration
}

// ReadBacklog reads the list of pending cards, and none of their runs.
func ReadBacklog(ctx context.Context, tx *store.Tx, now stamp.Time) (Backlog, error) {
	first, err := endOfPending(ctx, tx, false)
	if err != nil || first == 0 {
		return Backlog{}, err
	}
	open, err := tx.Query(ctx, store.Query{Index: store.Index1, PK: pendingCards, Limit: backlogWindow, CountOnly: true})
	return Backlog{Open: len(open), Oldest: max(0, now.Sub(first))}, err
}

// LastOpened returns when the newest pending card was opened, or zero if there is none.
func LastOpened(ctx context.Context, tx *store.Tx) (stamp.Time, error) {
	return endOfPending(ctx, tx, true)
}

func endOfPending(ctx context.Context, tx *store.Tx, newest bool) (stamp.Time, error) {
	q := store.Query{Index: store.Index1, PK: pendingCards, Descending: newest, Limit: 1}
	page, err := pointers.List(ctx, tx, store.Listing[pointer]{Query: q})
	if err != nil || len(page.Items) == 0 {
		return 0, err
	}
	return page.Items[0].CreatedAt, nil
}
