// Package hookprofiles keeps hook profiles: side effects that an admin defines, a
// workflow allows, and a run selects, to follow the run's success.
package hookprofiles

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Definition is what an admin says of a profile.
type Definition struct {
	Slug                string    `json:"slug" doc:"Lower-case letters, digits and hyphens"`
	Name                string    `json:"name"`
	Kind                string    `json:"kind" doc:"webhook, static-publish, git-push, vercel-preview or custom-script"`
	Description         *string   `json:"description,omitzero" max:"2000"`
	Config              jsonx.Raw `json:"config,omitzero" doc:"Depends on kind; replaced whole"`
	Params              []Param   `json:"params" doc:"Fields of a run's input that the hook is given"`
	SecretNames         []string  `json:"secretNames,omitzero"`
	AllowedCapabilities []string  `json:"allowedCapabilities" doc:"Workflows that may use it; empty means all"`
	Enabled             *bool     `json:"enabled"`
}

// Param is one value that a hook takes from its run's input.
type Param struct {
	Name        string `json:"name"`
	Type        string `json:"type,omitzero" enum:"string,boolean,number"`
	Description string `json:"description,omitzero" max:"500"`
	Required    bool   `json:"required,omitzero"`
}

// Profile is a stored Definition.
type Profile struct {
	Definition
	Version   int        `json:"version"`
	CreatedAt stamp.Time `json:"createdAt"`
	UpdatedAt stamp.Time `json:"updatedAt"`
	// Readiness is worked out for admins, and never stored.
	Readiness *Readiness `json:"readiness,omitzero"`
}

// Readiness says whether a profile has the secrets that it names.
type Readiness struct {
	Ready          bool     `json:"ready"`
	Status         string   `json:"status"`
	MissingSecrets []string `json:"missingSecrets"`
}

var profiles = store.Collection[Profile]{Name: "hooks", ID: func(p *Profile) string { return p.Slug }}

// eligible reports whether a run of the bundle may select the profile.
func (p *Profile) eligible(b *workflows.Bundle) bool {
	return *p.Enabled && (slices.Contains(b.Policy.Hooks, p.Slug) || slices.Contains(b.Policy.Hooks, "*")) &&
		(len(p.AllowedCapabilities) == 0 || slices.Contains(p.AllowedCapabilities, b.Def.ID))
}

// Withdrawn returns the outcome of a hook that a run has pinned and that may no longer be done, or else nil.
func Withdrawn(ctx context.Context, tx *store.Tx, slug string) (*run.Outcome, error) {
	if p, err := profiles.Get(ctx, tx, slug); err != nil || p != nil && *p.Enabled {
		return nil, err
	}
	return &run.Outcome{Status: run.HookBlocked, Message: "The hook was disabled after the run started."}, nil
}

// Service keeps profiles, and pins them to runs.
type Service struct{ runs *run.Service }

// New makes a Service.
func New(r *run.Service) *Service { return &Service{runs: r} }

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	spec := func(name, method, path, description string) ops.Spec {
		return ops.Spec{Name: name, Description: description, Method: method, Path: "/hooks" + path, Toolset: "hooks"}
	}
	ops.Add(reg, ops.Op[listIn, listOut]{
		Spec: spec("list_hooks", http.MethodGet, "", "List the hooks that a run can select with input.postRunHooks."), Handle: s.list,
	})
	ops.Add(reg, ops.Op[ref, profileOut]{Spec: spec("get_hook", http.MethodGet, "/{hookSlug}", "Read a hook profile."), Handle: s.get})

	upsert := spec("upsert_hook", http.MethodPost, "", "Create a hook profile, or change the given fields of one.")
	upsert.Scopes, upsert.Body, upsert.Audit, upsert.Idempotent, upsert.Destructive = ops.Admins, "hook", "hook.upserted", true, true
	ops.Add(reg, ops.Op[upsertIn, profileOut]{Spec: upsert, Handle: s.upsert})

	validate := spec("validate_hook", http.MethodPost, "/{hookSlug}/validate", "Check that a hook's secrets are set. Calls nothing.")
	validate.Scopes, validate.ReadOnly = ops.Admins, true
	ops.Add(reg, ops.Op[ref, validateOut]{Spec: validate, Handle: s.validate})
}

// show adds what only admins get, or takes out what only they may see.
func (s *Service) show(ctx context.Context, call *ops.Call, p *Profile) error {
	if !call.Caller.Has(ops.Admin) {
		p.Config, p.SecretNames = nil, nil
		return nil
	}
	missing, err := s.runs.Secrets.Missing(ctx, call.Tx, p.secrets())
	p.Readiness = &Readiness{Ready: true, Status: "ready", MissingSecrets: missing}
	if len(missing) > 0 {
		p.Readiness.Ready, p.Readiness.Status = false, run.HookConfigRequired
	}
	return err
}

func (p *Profile) visible(call *ops.Call) bool { return *p.Enabled || call.Caller.Has(ops.Admin) }

type listIn struct {
	Workflow string `json:"workflow" alias:"capability" doc:"Only those that this workflow's runs may select"`
	ops.Paging
}

type listOut struct {
	Profiles []*Profile `json:"hookProfiles"`
	ops.Paged
}

func (s *Service) list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	keep := func(p *Profile) bool { return p.visible(call) }
	if in.Workflow != "" {
		_, bundle, err := s.runs.Workflows.Current(ctx, call.Tx, in.Workflow)
		if err != nil {
			return nil, err
		}
		keep = func(p *Profile) bool { return p.eligible(bundle) }
	}
	in.Limit = min(in.Limit, pageSize)
	items, paged, err := ops.List(ctx, call, profiles, store.Query{Limit: pageSize}, in.Paging, keep)
	if err != nil {
		return nil, err
	}
	for _, p := range items {
		if err := s.show(ctx, call, p); err != nil {
			return nil, err
		}
	}
	return &listOut{items, paged}, nil
}

// pageSize keeps a page of the largest profiles inside a reply.
const pageSize = 50

type ref struct {
	Slug string `json:"hookSlug" required:"true" alias:"slug,id"`
}

type profileOut struct {
	Profile *Profile `json:"hookProfile"`
}

func (s *Service) get(ctx context.Context, call *ops.Call, in *ref) (*profileOut, error) {
	p, err := profiles.Get(ctx, call.Tx, in.Slug)
	if err != nil {
		return nil, err
	}
	if p == nil || !p.visible(call) {
		return nil, fault.NotFound("There is no hook %.64q. Call list_hooks.", in.Slug).Coded("hook_not_found")
	}
	return &profileOut{p}, s.show(ctx, call, p)
}

type upsertIn struct {
	Hook Definition `json:"hook" required:"true"`
}

func (s *Service) upsert(ctx context.Context, call *ops.Call, in *upsertIn) (*profileOut, error) {
	old, err := profiles.Get(ctx, call.Tx, in.Hook.Slug)
	if err != nil {
		return nil, err
	}
	p := *cmp.Or(old, &Profile{Definition: Definition{Enabled: new(true), Config: run.Object(nil)}, CreatedAt: call.Now})
	p.Definition = ops.Overlay(p.Definition, in.Hook)
	problems := p.check()
	if problems != nil {
		return nil, fault.Invalid("The hook is not valid: %s. Correct all that errors lists.", problems[0]).Coded("hook_invalid").With(workflows.Problems{Errors: problems})
	}
	if old == nil || string(jsonx.Must(old.Definition)) != string(jsonx.Must(p.Definition)) {
		p.Version, p.UpdatedAt = p.Version+1, call.Now
		stored := p
		profiles.Put(call.Tx, &stored)
	}
	call.Target = p.Slug
	return &profileOut{&p}, s.show(ctx, call, &p)
}

type validateOut struct {
	Slug    string `json:"slug"`
	Kind    string `json:"kind"`
	Enabled bool   `json:"enabled"`
	Readiness
}

func (s *Service) validate(ctx context.Context, call *ops.Call, in *ref) (*validateOut, error) {
	out, err := s.get(ctx, call, in)
	if err != nil {
		return nil, err
	}
	p := out.Profile
	return &validateOut{p.Slug, p.Kind, *p.Enabled, *p.Readiness}, nil
}
