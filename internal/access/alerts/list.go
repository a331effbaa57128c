package alerts

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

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
