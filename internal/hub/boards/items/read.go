package items

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// PageSize is the length of a list of items for which no limit was asked.
	PageSize = 200
	// Window is how many items Latest reads.
	Window = 1000
	// listedRunes keeps the longest page well under a function's largest reply.
	listedRunes = 280

	shownEvents = 200
	shownRuns   = 50
	// Approvals and artifacts are those of the newest detailedRuns, at most shownOfRun of each from a run.
	detailedRuns = 10
	shownOfRun   = 20
)

type listIn struct {
	Status          Status `json:"status" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived"`
	Project         string `json:"project" max:"120"`
	Owner           string `json:"owner" max:"120"`
	Type            string `json:"type" enum:"feature,bug,research,release,maintenance,idea"`
	Query           string `json:"query" alias:"q" max:"200" doc:"Part of a title, description, project or id"`
	IncludeArchived bool   `json:"includeArchived"`
	ops.Paging
}

type listOut struct {
	Items []*Item `json:"workItems"`
	ops.Paged
}

// search picks the narrowest index, and returns the filter that does the rest.
func (in *listIn) search(limit int) (store.Query, func(*Item) bool) {
	q, query := unarchived(in.Project), strings.ToLower(strings.TrimSpace(in.Query))
	if in.IncludeArchived || in.Status == Archived {
		q = everyItem()
	}
	q.Limit = limit
	return q, func(it *Item) bool {
		return it.Status == cmp.Or(in.Status, it.Status) && it.Project == cmp.Or(in.Project, it.Project) &&
			it.Owner == cmp.Or(in.Owner, it.Owner) && it.Type == cmp.Or(in.Type, it.Type) &&
			slices.ContainsFunc([]string{it.Title, it.Description, it.Project, it.ID}, func(text string) bool {
				return strings.Contains(strings.ToLower(text), query)
			})
	}
}

func list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	q, keep := in.search(PageSize)
	found, paged, err := ops.List(ctx, call, records, q, in.Paging, keep)
	return &listOut{clip(found), paged}, err
}

// Latest returns a project's items, or everyone's for "", last updated first, and whether there may be more.
func Latest(ctx context.Context, call *ops.Call, project string, includeArchived bool) (found []*Item, more bool, err error) {
	q, keep := (&listIn{Project: project, IncludeArchived: includeArchived}).search(Window)
	page, err := records.List(ctx, call.Tx, store.Listing[Item]{Query: q, Keep: keep, Window: Window})
	return clip(page.Items), page.NextCursor != "", err
}

func clip(found []*Item) []*Item {
	for _, it := range found {
		for _, text := range []*string{&it.Description, &it.AcceptanceCriteria} {
			if short := shorten.To(*text, listedRunes); short != *text {
				*text, it.Clipped = short, true
			}
		}
	}
	return found
}

type artifactLink struct {
	ID          string `json:"id"`
	RunID       string `json:"runId"`
	Name        string `json:"name"`
	MimeType    string `json:"mimeType"`
	SizeBytes   int64  `json:"sizeBytes"`
	DownloadURL string `json:"downloadUrl"`
}

type getOut struct {
	Item      *Item                `json:"workItem"`
	Runs      []run.Row            `json:"runs"`
	Approvals []approvals.Approval `json:"approvals"`
	Artifacts []artifactLink       `json:"artifacts"`
	// Events are the latest, newest first.
	Events []*Event `json:"events"`
	// Truncated says that there are more runs, approvals, artifacts or events than these.
	Truncated bool `json:"truncated,omitzero"`
}

func (s *Service) get(ctx context.Context, call *ops.Call, in *Ref) (*getOut, error) {
	it, err := in.Find(ctx, call)
	if err != nil {
		return nil, err
	}
	events, err := eventsOf(it.ID).List(ctx, call.Tx, store.Listing[Event]{Query: store.Query{Descending: true, Limit: shownEvents}})
	if err != nil {
		return nil, err
	}
	latest, err := linked(it.ID).List(ctx, call.Tx, store.Listing[run.Summary]{Query: store.Query{Descending: true, Limit: shownRuns}})
	if err != nil {
		return nil, err
	}
	out := &getOut{Item: it, Events: events.Items, Truncated: events.NextCursor != "" || len(latest.Items) > detailedRuns}
	for i, run := range latest.Items {
		out.Runs = append(out.Runs, run.Row(call))
		if i < detailedRuns {
			if err := s.detail(ctx, call, run.ID, out); err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

func (s *Service) detail(ctx context.Context, call *ops.Call, runID string, out *getOut) error {
	r, err := s.Runs.Find(ctx, call, runID)
	if r == nil {
		return err
	}
	cards := approvals.OfRun(call, r)
	out.Approvals = append(out.Approvals, cards[:min(len(cards), shownOfRun)]...)
	files, more, err := s.Artifacts.OfRun(ctx, call, runID, shownOfRun)
	for _, a := range files {
		out.Artifacts = append(out.Artifacts, artifactLink{a.ID, runID, a.Name, a.MimeType, a.SizeBytes, artifacts.DownloadURL(call, a)})
	}
	out.Truncated = out.Truncated || more || len(cards) > shownOfRun
	return cmp.Or(err, r.Err())
}
