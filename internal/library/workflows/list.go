package workflows

import (
	"context"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

type listIn struct {
	ops.Paging
	Query string `json:"query" alias:"q" max:"200" unlisted:"true"`
	All   bool   `json:"all" doc:"Admin: add disabled ones"`
	Plans bool   `json:"plans" doc:"List agents' plans instead"`
}

type searchIn struct {
	ops.Paging
	Query string `json:"query" alias:"q" max:"200"`
	All   bool   `json:"all" doc:"Admin: add disabled ones"`
	Plans bool   `json:"plans" doc:"Search agents' plans instead"`
}

type summary struct {
	ID   string `json:"id"`
	Slug string `json:"slug"`
	Name string `json:"name"`
	// Version is the file's own label, as step clients expect, or else CurrentVersion.
	Version        jsonx.Raw `json:"version"`
	CurrentVersion int       `json:"currentVersion"`
	Description    string    `json:"description,omitzero"`
	Category       string    `json:"category"`
	Keywords       []string  `json:"keywords"`
	Enabled        bool      `json:"enabled"`
}

type listOut struct {
	Status    string    `json:"status"`
	Workflows []summary `json:"workflows"`
	ops.Paged
	// Unreadable is always empty, because a workflow is checked before it is stored.
	Unreadable []string `json:"unreadable"`
	Warnings   []string `json:"warnings"`
	Hint       string   `json:"hint"`
}

func search(ctx context.Context, call *ops.Call, in *searchIn) (*listOut, error) {
	return list(ctx, call, (*listIn)(in))
}

func list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	out := &listOut{Status: "ok", Hint: "Call get_workflow_protocol for a workflow's params and rules, then start_run."}
	if in.All && !call.Caller.Has(ops.Admin) {
		in.All, out.Warnings = false, []string{"all was ignored, because it needs a token with the admin scope."}
	}
	q := store.Query{Index: store.Index1, PK: listed, Limit: 100}
	if in.Plans {
		q.PK, q.Descending = listedPlans, true
	}
	text := strings.ToLower(strings.TrimSpace(in.Query))
	found, paged, err := ops.List(ctx, call, records, q, in.Paging, func(w *Workflow) bool { return (w.Enabled || in.All) && w.mentions(text) })
	if err != nil {
		return nil, err
	}
	out.Paged = paged
	for _, w := range found {
		shown := w.Label
		if shown == nil {
			shown = jsonx.Must(w.Version)
		}
		out.Workflows = append(out.Workflows, summary{w.Slug, w.Slug, w.Name, shown, w.Version, w.Description, w.Category, w.Keywords, w.Enabled})
	}
	switch {
	case len(found) > 0 || paged.NextCursor != "":
	case text != "" || in.Plans:
		out.Hint = "Nothing matches. Call list_workflows without arguments to see what there is."
	default:
		out.Hint = "No workflow is registered. Call create_workflow with your own steps, or ask the operator to run: stepwell workflow register PATH"
	}
	return out, nil
}

func (w *Workflow) mentions(lowerCase string) bool {
	return slices.ContainsFunc(append([]string{w.Slug, w.Name, w.Description}, w.Keywords...), func(field string) bool {
		return strings.Contains(strings.ToLower(field), lowerCase)
	})
}
