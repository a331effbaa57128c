// Package audit lets an admin read the rows that the registry writes.
package audit

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Declare adds the operation.
func Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[ops.Paging, listOut]{Spec: ops.Spec{
		Name: "get_audit_log", Description: "List who changed what, and refused writes, newest first. A run's own changes are in its timeline.",
		Method: http.MethodGet, Path: "/audit", Toolset: "admin", Scopes: ops.Admins,
	}, Handle: list})
}

type listOut struct {
	Audit []*ops.AuditRow `json:"audit"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *ops.Paging) (*listOut, error) {
	rows, paged, err := ops.List(ctx, call, ops.AuditRows, store.Query{Descending: true, Limit: 100}, *in, nil)
	return &listOut{rows, paged}, err
}
