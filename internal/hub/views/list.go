package views

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// A page for which no limit was asked has defaultRows rows, or fewer if they pass defaultBytes.
	defaultRows  = 20
	defaultBytes = 14 << 10
	// A search examines searchWindow runs for one page. Any other list's total stops at totalWindow.
	searchWindow = 500
	totalWindow  = 100
)

type listIn struct {
	Status    run.Status `json:"status" enum:"queued,assigned,running,paused,waiting_approval,succeeded,cancelled,failed,blocked_by_gate,blocked_by_preflight,provider_limited,timed_out,invalid_output,infra_unavailable,needs_human,budget_exceeded"`
	Query     string     `json:"query" alias:"q" max:"200" doc:"Part of a title, workflow, id or error"`
	Workflow  string     `json:"workflow" alias:"capability" max:"200"`
	Workflows string     `json:"workflows" alias:"capabilities" max:"4000" unlisted:"true" doc:"Several workflows, with commas between them"`
	Parent    string     `json:"parent" max:"80" doc:"Only this run's children"`
	WorkItem  string     `json:"workItem" alias:"workItemId,factoryItemId,itemId" max:"80" unlisted:"true" doc:"Only this item's runs"`
	Since     stamp.Time `json:"since" unlisted:"true" doc:"Created at or after"`
	Until     stamp.Time `json:"until" unlisted:"true" doc:"Created at or before"`
	ops.Paging
}

type listOut struct {
	Runs []run.Row `json:"runs"`
	// Total is a lower bound unless TotalExact is set.
	Total      int  `json:"total"`
	TotalExact bool `json:"totalExact"`
	Limit      int  `json:"limit"`
	ops.Paged
	Pool Pool `json:"pool"`
}

// listing picks the narrowest index for the filters, and leaves the others to Keep.
func (in *listIn) listing() store.Listing[run.Summary] {
	slugs := strings.FieldsFunc(in.Workflow+","+in.Workflows, func(r rune) bool { return r == ',' || r == ' ' })
	status, query := in.Status, strings.ToLower(strings.TrimSpace(in.Query))
	q := run.All()
	switch {
	case in.Parent != "":
		q = run.ChildrenOf(in.Parent)
	case in.WorkItem != "":
		q = items.RunsOf(in.WorkItem)
	case len(slugs) == 1 && (status == "" || status == run.Succeeded):
		q, slugs = run.OfWorkflow(slugs[0]), nil
	case status != "":
		q, status = run.WithStatus(status), ""
	}
	if in.Since != 0 {
		q.After = in.Since.String()
	}
	if in.Until != 0 {
		q.Before = (in.Until + 1).String()
	}
	q.Limit = min(cmp.Or(in.Limit, defaultRows), ops.MaxPage)
	l := store.Listing[run.Summary]{Query: q, Cursor: in.Cursor, Window: searchWindow}
	if len(slugs) > 0 || status != "" || query != "" {
		l.Keep = func(s *run.Summary) bool {
			return s.Status == cmp.Or(status, s.Status) && (len(slugs) == 0 || slices.Contains(slugs, s.Workflow)) &&
				slices.ContainsFunc([]string{s.Title, s.Workflow, s.WorkflowName, s.ID, s.Error}, func(text string) bool {
					return strings.Contains(strings.ToLower(text), query)
				})
		}
	}
	return l
}

func list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	l, out := in.listing(), &listOut{}
	var page store.Page[run.Summary]
	var err error
	for {
		if page, err = run.Summaries.List(ctx, call.Tx, l); err != nil {
			return nil, err
		}
		out.Runs, out.Limit, out.NextCursor = rows(call, page.Items), l.Query.Limit, page.NextCursor
		if in.Limit != 0 || len(out.Runs) <= 1 {
			break
		}
		kept, _ := fit(out.Runs, defaultBytes)
		if len(kept) == len(out.Runs) {
			break
		}
		// Only the store can make the cursor of a shorter page.
		l.Query.Limit = max(1, len(kept))
	}
	if out.Total, out.TotalExact, err = total(ctx, call, l, page); err != nil {
		return nil, err
	}
	switch {
	case page.Partial:
		out.Note = fmt.Sprintf("A page searches %d runs, and total counts only the first such window. Pass nextCursor to search on.", searchWindow)
	case !out.TotalExact:
		out.Note = "total counts only the newest runs; there may be more. Pass nextCursor to page through them all."
	}
	out.Pool, err = readPool(ctx, call, poolWindow)
	return out, err
}

func rows(call *ops.Call, summaries []*run.Summary) []run.Row {
	list := make([]run.Row, len(summaries))
	for i, s := range summaries {
		list[i] = s.Row(call)
	}
	return list
}

// total counts the newest runs that l finds, without reading page again if it is the first.
func total(ctx context.Context, call *ops.Call, l store.Listing[run.Summary], page store.Page[run.Summary]) (n int, exact bool, err error) {
	first, seen := l.Cursor == "", len(page.Items)
	switch {
	case first && (page.NextCursor == "" || page.Partial || seen >= totalWindow):
		return seen, page.NextCursor == "", nil
	case l.Keep != nil:
		l.Cursor, l.Query.Limit = "", searchWindow
		page, err = run.Summaries.List(ctx, call.Tx, l)
		return len(page.Items), page.NextCursor == "", err
	case first:
		l.Query.Before = page.Items[seen-1].SortKey()
		n, exact, err = count(ctx, call.Tx, l.Query, totalWindow-seen)
		return seen + n, exact, err
	default:
		return count(ctx, call.Tx, l.Query, totalWindow)
	}
}

// count counts q's range up to window, and decodes nothing.
func count(ctx context.Context, tx *store.Tx, q store.Query, window int) (n int, exact bool, err error) {
	q.Limit, q.CountOnly = window+1, true
	found, err := tx.Query(ctx, q)
	return min(len(found), window), len(found) <= window, err
}
