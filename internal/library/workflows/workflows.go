// Package workflows keeps the registered workflows. A Workflow is a name that
// points at its current Bundle; runs are pinned to the bundle, not the name.
package workflows

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	cachedBytes     = 48 << 20
	defaultCategory = "General"
	// summaryRunes is how much of a description lists show and searches read.
	summaryRunes = 500
)

// Workflow is a registered workflow. Every start of a run reads it, so
// anything that may be large belongs in the Bundle.
type Workflow struct {
	Slug        string   `json:"slug"`
	Name        string   `json:"name"`
	Description string   `json:"description,omitzero"`
	Category    string   `json:"category"`
	Keywords    []string `json:"keywords,omitempty"`
	// Plan marks an agent's own list of steps, which has no source.
	Plan bool `json:"plan,omitzero"`
	// Label is the version that the author wrote; Version counts the bundles that the slug has had.
	Label     jsonx.Raw  `json:"label,omitzero"`
	Version   int        `json:"version"`
	Bundle    string     `json:"bundle"`
	Enabled   bool       `json:"enabled"`
	CreatedAt stamp.Time `json:"createdAt"`
	UpdatedAt stamp.Time `json:"updatedAt"`
	UpdatedBy string     `json:"updatedBy"`
	// TriggerPath is the webhook path that the workflow holds.
	TriggerPath string `json:"triggerPath,omitzero"`
}

// Plans have an index partition of their own, so that no number of them slows or fills the list.
const listed, listedPlans = "workflows", "workflows#plans"

var records = store.Collection[Workflow]{
	Name: "workflows",
	ID:   func(w *Workflow) string { return w.Slug },
	Indexes: func(w *Workflow) store.IndexKeys {
		if w.Plan {
			return store.IndexKeys{{PK: listedPlans, SK: w.CreatedAt.String() + w.Slug}}
		}
		return store.IndexKeys{{PK: listed, SK: fmt.Sprintf("%.60s\t%.60s\t%s", strings.ToLower(w.Category), strings.ToLower(w.Name), w.Slug)}}
	},
}

// Service registers and finds workflows.
type Service struct {
	// OnSave, if set, is called before a new version is stored.
	OnSave func(ctx context.Context, def *definition.Definition) error
	// OnDisable is called inside the transaction that disables a workflow.
	OnDisable []func(ctx context.Context, call *ops.Call, slug string) error
	// HubVersion is the release that exported packages name.
	HubVersion string
	// OnAWS says that the worker runs no program.
	OnAWS bool
	// ExtensionsModule, if set, is the absolute path of a module that replaces every workflow's extensions.
	ExtensionsModule string

	project *project.Project
	bundles *memlimit.Cache[*Bundle]
}

// New makes a Service. own is the server's project, or nil.
func New(own *project.Project) *Service {
	return &Service{project: own, bundles: memlimit.NewCache(cachedBytes, (*Bundle).size)}
}

// Save registers a checked file or a plan. What the hub has set for the slug
// stays: its fields, its policy and whether it is enabled. Saving the same again writes nothing.
func (s *Service) Save(ctx context.Context, tx *store.Tx, b *Bundle, by string, now stamp.Time) (*Workflow, error) {
	was, err := records.Get(ctx, tx, b.Def.ID)
	if err != nil || was != nil && was.Bundle == b.Hash {
		return was, err
	}
	if s.OnSave != nil {
		if err := s.OnSave(ctx, b.Def); err != nil {
			return nil, err
		}
	}
	w := Workflow{Slug: b.Def.ID, Category: defaultCategory, Enabled: true, CreatedAt: now}
	if was != nil {
		previous, err := s.Bundle(ctx, tx, was.Bundle)
		if err != nil {
			return nil, err
		}
		if b, err = b.with(w.Slug, previous.overrides()); err != nil {
			return nil, err
		}
		w = *was
	}
	return put(ctx, tx, was, w, b, by, now)
}

// put stages w with b as its bundle, in place of was, which may be nil. It writes only what differs.
func put(ctx context.Context, tx *store.Tx, was *Workflow, w Workflow, b *Bundle, by string, now stamp.Time) (*Workflow, error) {
	if err := w.listen(ctx, tx, b); err != nil {
		return nil, err
	}
	if w.Bundle != b.Hash {
		w.Name, w.Description = fmt.Sprintf("%.*s", maxName, b.Def.Name), fmt.Sprintf("%.*s", summaryRunes, b.Def.Description)
		w.Version, w.Bundle, w.Label, w.Plan = w.Version+1, b.Hash, b.label(), b.Source == ""
		v := &version{Version: w.Version, SHA: b.Hash, Label: w.Label, CreatedAt: now, FirstSeenAt: now, CreatedBy: by}
		if !w.Plan {
			source, err := publish(ctx, tx, w.Slug, b.content(), by, now)
			if err != nil {
				return nil, err
			}
			v.BundleID = source.ID
		}
		versionsOf(w.Slug).Create(tx, v)
		b.store(tx)
	}
	if was == nil || !bytes.Equal(jsonx.Must(was), jsonx.Must(w)) {
		w.UpdatedAt, w.UpdatedBy = now, by
		records.Put(tx, &w)
	}
	return &w, nil
}

// Current returns a workflow and its bundle. The name is read each time, so a
// workflow that another process has just registered is there at once.
func (s *Service) Current(ctx context.Context, tx *store.Tx, slug string) (*Workflow, *Bundle, error) {
	w, err := records.Get(ctx, tx, slug)
	if err != nil {
		return nil, nil, err
	}
	if w == nil {
		return nil, nil, fault.NotFound("There is no workflow %.100q. Call list_workflows to see what there is.", slug).Coded("workflow_not_found")
	}
	b, err := s.Bundle(ctx, tx, w.Bundle)
	return w, b, err
}
