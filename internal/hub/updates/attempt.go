package updates

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// The values of Attempt.Status.
const (
	Requested = "requested"
	Updating  = "updating"
	Succeeded = "succeeded"
	Failed    = "failed"
)

// Attempt is one update, from its request to its outcome. Only the latest is kept.
type Attempt struct {
	ID             string     `json:"id"`
	Status         string     `json:"status"`
	From           string     `json:"from"`
	Target         string     `json:"target"`
	TemplateSHA256 string     `json:"templateSha256"`
	RequestedBy    string     `json:"requestedBy"`
	RequestedAt    stamp.Time `json:"requestedAt"`
	// TriedAt is when a scheduler last took the request up.
	TriedAt     stamp.Time `json:"triedAt,omitzero"`
	FinishedAt  stamp.Time `json:"finishedAt,omitzero"`
	StackStatus string     `json:"stackStatus,omitzero"`
	Message     string     `json:"message,omitzero"`
}

// Open reports whether there is an attempt that has no outcome yet.
func (a *Attempt) Open() bool { return a != nil && (a.Status == Requested || a.Status == Updating) }

// Save stages a in place of the attempt that tx read.
func (a *Attempt) Save(tx *store.Tx) { attempts.Put(tx, a) }

// LastAttempt returns the latest attempt, or nil.
func LastAttempt(ctx context.Context, tx *store.Tx) (*Attempt, error) {
	return attempts.Get(ctx, tx, lastID)
}

// Every attempt has the same key, so of two requests at once only one commits.
const lastID = "last"

var attempts = store.Collection[Attempt]{Name: "updates", ID: func(*Attempt) string { return lastID }}
