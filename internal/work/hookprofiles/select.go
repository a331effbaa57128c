package hookprofiles

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Pinned is the Config of a hook's errand: its profile as it was when the run started. It holds no secret's value.
type Pinned struct {
	Slug        string    `json:"slug"`
	Kind        string    `json:"kind"`
	Config      jsonx.Raw `json:"config"`
	SecretNames []string  `json:"secretNames"`
	// Params are the values of the profile's params, by name.
	Params jsonx.Raw `json:"params"`
	run.Site
}

const (
	maxSelected   = 16
	maxParamBytes = 4 << 10
	usualSeconds  = 600
)

// Prepare is the run.Preparer that pins the hooks which a run selects.
func (s *Service) Prepare(ctx context.Context, call *ops.Call, req *run.Request) error {
	selected, err := selection(ctx, call, req)
	if selected == nil {
		return err
	}
	for _, p := range selected {
		params, _ := p.arguments(req.Params)
		e := engine.Errand{
			Kind: run.HookKind, Name: p.Slug, OnSuccess: true, Once: p.Kind != Webhook && p.Kind != StaticPublish,
			Config: jsonx.Must(Pinned{p.Slug, p.Kind, p.Config, p.secrets(), params, run.SiteOf(call)}),
		}
		if p.Kind != Webhook {
			e.TimeoutSeconds = *cmp.Or(p.config().TimeoutSeconds, new(usualSeconds))
		}
		req.Started.FollowUps = append(slices.Clip(req.Started.FollowUps), e)
	}
	return nil
}

// Inspect is the control.Inspector that tells what Prepare would refuse.
func (s *Service) Inspect(ctx context.Context, call *ops.Call, _ control.Request, n *control.Negotiation) error {
	selected, err := selection(ctx, call, &n.Run)
	if refusal := fault.As(err); refusal != nil && refusal.Code == run.HookBlocked {
		n.Refuse(refusal)
		return nil
	}
	for _, p := range selected {
		missing, err := s.runs.Secrets.Missing(ctx, call.Tx, p.secrets())
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			n.Warn(run.HookConfigRequired, "The hook %q lacks a secret, so it will not be done. Ask an admin to call validate_hook.", p.Slug)
		}
	}
	return err
}

// selection returns the profiles that a run's input selects, with no read when it selects none.
func selection(ctx context.Context, call *ops.Call, req *run.Request) ([]*Profile, error) {
	raw, bundle := jsonx.Member(req.Params, "postRunHooks"), req.Target.Bundle
	if raw == nil {
		return nil, nil
	}
	var slugs []string
	if jsonx.Unmarshal(raw, &slugs) != nil || len(slugs) > maxSelected {
		return nil, blocked(ctx, call, bundle, nil, fmt.Sprintf("postRunHooks must be a list of at most %d hooks' slugs", maxSelected))
	}
	var selected []*Profile
	var refused, reasons []string
	for i, slug := range slugs {
		if slices.Contains(slugs[:i], slug) {
			continue
		}
		p, err := profiles.Get(ctx, call.Tx, slug)
		if err != nil {
			return nil, err
		}
		reason := "is unknown, disabled or not allowed for this workflow"
		if p != nil && p.eligible(bundle) {
			_, reason = p.arguments(req.Params)
		}
		if reason != "" {
			refused, reasons = append(refused, shorten.To(slug, 64)), append(reasons, fmt.Sprintf("the hook %.64q %s", slug, reason))
		}
		selected = append(selected, p)
	}
	if refused != nil {
		return nil, blocked(ctx, call, bundle, refused, strings.Join(reasons, "; "))
	}
	return selected, nil
}

func blocked(ctx context.Context, call *ops.Call, bundle *workflows.Bundle, refused []string, reason string) error {
	page, err := profiles.List(ctx, call.Tx, store.Listing[Profile]{
		Query: store.Query{Limit: pageSize}, Keep: func(p *Profile) bool { return p.eligible(bundle) },
	})
	if err != nil {
		return err
	}
	details := struct {
		Blocked  []string `json:"blocked"`
		Eligible []string `json:"eligible"`
	}{Blocked: refused}
	for _, p := range page.Items {
		details.Eligible = append(details.Eligible, p.Slug)
	}
	return fault.Invalid("The run cannot start: %s. list_hooks shows what this workflow may select.", reason).Coded(run.HookBlocked).With(details)
}

// arguments takes the profile's params from a run's input, or says what is wrong with them.
func (p *Profile) arguments(input jsonx.Raw) (values jsonx.Raw, problem string) {
	var pairs []jsonx.Pair
	for _, param := range p.Params {
		value, want := jsonx.Member(input, param.Name), cmp.Or(param.Type, "string")
		if (value != nil || param.Required) && (typeOf(value) != want || len(value) > maxParamBytes) {
			return nil, fmt.Sprintf("needs input.%s to be a %s of at most 4 KiB", param.Name, want)
		}
		pairs = append(pairs, jsonx.Pair{Name: param.Name, Value: value})
	}
	return jsonx.Object(pairs...), ""
}

func typeOf(value jsonx.Raw) string {
	switch value.Kind() {
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case '0':
		return "number"
	default:
		return ""
	}
}
