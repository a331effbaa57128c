package views

import (
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/usage"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	recentRuns = 8
	usageDays  = 7
)

type stats struct {
	Runs     int                `json:"runs"`
	ByStatus map[run.Status]int `json:"byStatus"`
	Note     string             `json:"note,omitzero"`
	// Usage is that of the last UsageDays.
	Usage     engine.Usage `json:"usage"`
	UsageDays int          `json:"usageDays"`
}

type dashboardOut struct {
	Stats            stats                `json:"stats"`
	Pool             Pool                 `json:"pool"`
	RecentRuns       []run.Row            `json:"recentRuns"`
	PendingApprovals []approvals.Approval `json:"pendingApprovals"`
	MoreApprovals    bool                 `json:"moreApprovals,omitzero"`
}

func (s *Service) dashboard(ctx context.Context, call *ops.Call, _ *struct{}) (*dashboardOut, error) {
	q := run.All()
	q.Limit = countWindow
	page, err := run.Summaries.List(ctx, call.Tx, store.Listing[run.Summary]{Query: q})
	if err != nil {
		return nil, err
	}
	out := &dashboardOut{
		Stats: stats{Runs: len(page.Items), ByStatus: map[run.Status]int{}}, RecentRuns: rows(call, page.Items[:min(recentRuns, len(page.Items))]),
	}
	for _, summary := range page.Items {
		out.Stats.ByStatus[summary.Status]++
	}
	if page.NextCursor != "" {
		out.Stats.Note = fmt.Sprintf("These counts cover the newest %d runs.", countWindow)
	}
	used, err := usage.Summarize(ctx, call, usageDays)
	if err != nil {
		return nil, err
	}
	out.Stats.Usage, out.Stats.UsageDays = used.Usage.Usage, usageDays
	if out.PendingApprovals, out.MoreApprovals, err = s.Approvals.Pending(ctx, call, shown); err != nil {
		return nil, err
	}
	out.Pool, err = readPool(ctx, call, countWindow)
	return out, err
}
