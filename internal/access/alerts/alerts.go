// Package alerts records what an operator must hear of although no caller is there to be told.
package alerts

import (
	"context"
	"crypto/rand"
	"net/http"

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

// Declare adds the operation.
func Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[listIn, listOut]{Spec: ops.Spec{
		Name: "list_alerts", Description: "List what went wrong with no caller to tell, newest first.",
		Method: http.MethodGet, Path: "/alerts", Toolset: "admin", Scopes: ops.Admins,
	}, Handle: list})
}

type listIn struct {
	Kind string `json:"kind" doc:"Only this kind, such as failure:timed_out."`
	ops.Paging
}

type listOut struct {
	Alerts []*Alert `json:"alerts"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	page, paged, err := ops.List(ctx, call, records, store.Query{Descending: true, Limit: 50}, in.Paging, func(a *Alert) bool {
		return in.Kind == "" || a.Kind == in.Kind
	})
	return &listOut{page, paged}, err
}
