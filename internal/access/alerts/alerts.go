// Package alerts records what an operator must hear of although no caller is there to be told.
package alerts

import (
	"context"
	"crypto/rand"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Alert is one thing that went wrong.
type Alert struct {
	ID        string     `json:"id"`
	CreatedAt stamp.Time `json:"createdAt"`
	Kind      string     `json:"kind"`
	Level     string     `json:"level"`
	Title     string     `json:"title"`
	Message   string     `json:"message"`
	Data      jsonx.Raw  `json:"data,omitzero"`
}

// The values of Alert.Level.
const (
	Warning = "warning"
	Error   = "error"
)

var records = store.Collection[Alert]{Name: "alerts", ID: func(a *Alert) string { return a.CreatedAt.String() + a.ID }}

// Raise stages an alert in tx, and logs it once it is stored.
func Raise(tx *store.Tx, now stamp.Time, a Alert) {
	a.ID, a.CreatedAt = "alert_"+rand.Text(), now
	records.Create(tx, &a)
	tx.After(func(ctx context.Context) {
		ops.Logger(ctx).ErrorContext(ctx, "alert", "kind", a.Kind, "title", a.Title)
	})
}
