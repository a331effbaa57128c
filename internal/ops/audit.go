package ops

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// ActionDenied is the action recorded when a write is refused with 403.
const ActionDenied = "access.denied"

// AuditRow records who changed what, or tried to.
type AuditRow struct {
	ID        string     `json:"id"`
	CreatedAt stamp.Time `json:"createdAt"`
	Actor     string     `json:"actor"`
	Action    string     `json:"action"`
	Target    string     `json:"target,omitzero"`
	Detail    string     `json:"detail,omitzero"`
}

// AuditRows is the audit log. Its ids sort by time, so it lists in time order without an index.
var AuditRows = store.Collection[AuditRow]{
	Name: "audit",
	ID:   func(r *AuditRow) string { return r.ID },
}

// Audit stages a row in tx. The registry does so for an operation's own action.
func Audit(tx *store.Tx, call *Call, action, target, detail string) {
	AuditRows.Create(tx, &AuditRow{
		// Within a millisecond, version 7 UUIDs keep one process's order.
		ID:        fmt.Sprintf("%012x-%s", int64(call.Now), uuid.Must(uuid.NewV7())),
		CreatedAt: call.Now,
		Actor:     call.Caller.Name,
		Action:    action,
		Target:    fmt.Sprintf("%.256s", target),
		Detail:    detail,
	})
}

func (v *invocation) audit(tx *store.Tx, action, detail string) {
	Audit(tx, v.call, action, v.call.Target, detail)
}

// auditDenial commits by itself, because the refused call commits nothing. The refusal stands even if this fails.
func (v *invocation) auditDenial(ctx context.Context, refusal *fault.Error) {
	err := v.db.Update(ctx, func(tx *store.Tx) error {
		v.audit(tx, ActionDenied, v.op.Name+": "+refusal.Code)
		return nil
	})
	if err != nil {
		Logger(ctx).ErrorContext(ctx, "a denial was not audited", "operation", v.op.Name, "error", err)
	}
}

// DeclareAuditLog adds the operation by which an admin reads the rows.
func DeclareAuditLog(reg *Registry) {
	Add(reg, Op[Paging, auditLog]{Spec: Spec{
		Name: "get_audit_log", Description: "List who changed what, and refused writes, newest first. A run's own changes are in its timeline.",
		Method: http.MethodGet, Path: "/audit", Toolset: "admin", Scopes: Admins,
	}, Handle: readAuditLog})
}

type auditLog struct {
	Audit []*AuditRow `json:"audit"`
	Paged
}

func readAuditLog(ctx context.Context, call *Call, in *Paging) (*auditLog, error) {
	rows, paged, err := List(ctx, call, AuditRows, store.Query{Descending: true, Limit: 100}, *in, nil)
	return &auditLog{rows, paged}, err
}
