package webhooks

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxConfigBytes = 16 << 10
	// Below strongSecret bytes, a secret draws a warning.
	strongSecret   = 16
	slugCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
)

// Settings are what an admin says of an endpoint. A stored endpoint has every limit set.
type Settings struct {
	Slug              string    `json:"slug" max:"100" doc:"Default: made from name"`
	Name              string    `json:"name" max:"120"`
	Description       *string   `json:"description,omitzero" max:"2000"`
	Workflow          string    `json:"capabilitySlug" alias:"workflow,workflowSlug,capability" doc:"The workflow to run; required at creation"`
	Project           *string   `json:"project,omitzero" max:"200"`
	Repo              *string   `json:"repo,omitzero" max:"200"`
	MaxPayloadBytes   *int      `json:"maxPayloadBytes" min:"1024" max:"1048576" doc:"Default 32768"`
	RateLimitCount    *int      `json:"rateLimitCount" min:"1" max:"10000" doc:"Default 30"`
	RateLimitWindowMs *int      `json:"rateLimitWindowMs" min:"1000" max:"86400000" doc:"Default 60000"`
	DedupeWindowMs    *int      `json:"dedupeWindowMs" min:"0" max:"86400000" doc:"Default 600000; 0 is off"`
	Config            jsonx.Raw `json:"config" doc:"inputMode (feedback or payload), input (fixed params) and title"`
	Enabled           *bool     `json:"enabled"`
}

// Endpoint is all that may be shown of an endpoint.
type Endpoint struct {
	ID string `json:"id"`
	Settings
	CreatedAt stamp.Time `json:"createdAt"`
	UpdatedAt stamp.Time `json:"updatedAt"`
}

type endpoint struct {
	Endpoint
	Salt   string `json:"salt"`
	Digest []byte `json:"digest"`
}

var endpoints = store.Collection[endpoint]{Name: "endpoints", ID: func(e *endpoint) string { return e.Slug }}

func newEndpoint(slug string, now stamp.Time) *endpoint {
	return &endpoint{Endpoint: Endpoint{ID: ops.NewID("wend"), CreatedAt: now, Settings: Settings{
		Slug: slug, Name: slug, Config: jsonx.Raw("{}"), Enabled: new(true),
		MaxPayloadBytes: new(32 << 10), RateLimitCount: new(30), RateLimitWindowMs: new(60_000), DedupeWindowMs: new(600_000),
	}}}
}

func (e *endpoint) digest(secret string) []byte {
	return sign(sha256.New, e.Salt, []byte(strings.TrimSpace(secret)))
}

// unlock returns the enabled endpoint that has this slug and secret, or nil.
func unlock(ctx context.Context, tx *store.Tx, slug, secret string) (*endpoint, error) {
	e, err := endpoints.Get(ctx, tx, slug)
	if e == nil || !hmac.Equal(e.digest(secret), e.Digest) || !*e.Enabled {
		return nil, err
	}
	return e, nil
}

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	s.registry = reg
	spec := func(name, method, path, description string) ops.Spec {
		return ops.Spec{Name: name, Description: description, Method: method, Path: "/workflow-endpoints" + path, Scopes: ops.Admins, Toolset: "endpoints"}
	}
	const one = "/{endpointSlug}"
	ops.Add(reg, ops.Op[ops.Paging, listOut]{Spec: spec("list_workflow_endpoints", http.MethodGet, "", "List the addresses at which other systems start runs."), Handle: list})
	ops.Add(reg, ops.Op[Ref, endpointOut]{Spec: spec("get_workflow_endpoint", http.MethodGet, one, "Read an endpoint's settings and address, never its secret."), Handle: get})

	upsert := spec("upsert_workflow_endpoint", http.MethodPost, "", "Create or change an address that runs one workflow for whoever has its secret. Omitted fields are kept.")
	upsert.Body, upsert.Audit, upsert.Idempotent = "endpoint", "workflow_endpoint.upserted", true
	ops.Add(reg, ops.Op[upsertIn, endpointOut]{Spec: upsert, Handle: s.upsert})

	submit := spec(submitOperation, http.MethodPost, one, "Send a payload to an endpoint, with its secret. A repeat inside the dedupe window gives the earlier run.")
	submit.Scopes, submit.Status, submit.OpenWorld = ops.Writers, http.StatusAccepted, true
	ops.Add(reg, ops.Op[submitIn, submitOut]{Spec: submit, Handle: s.submit})
}

type view struct {
	Endpoint
	URL string `json:"url"`
}

func (e *endpoint) view(call *ops.Call) view {
	return view{e.Endpoint, call.BaseURL + "/webhooks" + workflows.EndpointPaths + e.Slug}
}

type listOut struct {
	Endpoints []view `json:"endpoints"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *ops.Paging) (*listOut, error) {
	// A page of the largest configs must fit Lambda's reply.
	in.Limit = min(in.Limit, 100)
	found, paged, err := ops.List(ctx, call, endpoints, store.Query{Limit: 50}, *in, nil)
	out := &listOut{Paged: paged}
	for _, e := range found {
		out.Endpoints = append(out.Endpoints, e.view(call))
	}
	return out, err
}

// Ref names an endpoint.
type Ref struct {
	Slug string `json:"endpointSlug" required:"true" alias:"slug,id"`
}

type endpointOut struct {
	Endpoint view     `json:"endpoint"`
	Warnings []string `json:"warnings,omitempty"`
}

func get(ctx context.Context, call *ops.Call, in *Ref) (*endpointOut, error) {
	e, err := endpoints.Get(ctx, call.Tx, in.Slug)
	if e == nil {
		return nil, cmp.Or[error](err, fault.NotFound("There is no endpoint %.100q. Call list_workflow_endpoints.", in.Slug))
	}
	return &endpointOut{Endpoint: e.view(call)}, nil
}

type upsertIn struct {
	Endpoint struct {
		Settings
		Secret string `json:"secret" max:"512" doc:"Required at creation, and never shown"`
	} `json:"endpoint" required:"true"`
}

func (s *Service) upsert(ctx context.Context, call *ops.Call, in *upsertIn) (*endpointOut, error) {
	given, secret := in.Endpoint.Settings, strings.TrimSpace(in.Endpoint.Secret)
	slug := cmp.Or(given.Slug, definition.Slug(given.Name))
	if slug == "" || strings.Trim(slug, slugCharacters) != "" {
		return nil, fault.Invalid("Give endpoint.slug, made of letters, digits, hyphens and underscores.")
	}
	if err := checkConfig(given.Config); err != nil {
		return nil, err
	}
	e, err := endpoints.Get(ctx, call.Tx, slug)
	if err != nil {
		return nil, err
	}
	if e == nil {
		if secret == "" || given.Workflow == "" {
			return nil, fault.Invalid("A new endpoint needs endpoint.capabilitySlug and endpoint.secret.")
		}
		e = newEndpoint(slug, call.Now)
	}
	e.Settings, e.UpdatedAt = ops.Overlay(e.Settings, given), call.Now
	// An endpoint can always be turned off, whatever has become of its workflow.
	if *e.Enabled {
		asSender := *call
		asSender.Caller = sender(originEndpoint, slug)
		if _, err := s.Runs.Runnable(ctx, &asSender, e.Workflow); fault.As(err) != nil && fault.As(err).Status == http.StatusForbidden {
			return nil, fault.Invalid("Workflow %q is for admins only, so no endpoint can start it.", e.Workflow)
		} else if err != nil {
			return nil, err
		}
	}
	out := &endpointOut{Endpoint: e.view(call)}
	call.Target, call.Detail = slug, fmt.Sprintf("workflow %.200s, enabled %t, new secret %t", e.Workflow, *e.Enabled, secret != "")
	if secret != "" {
		e.Salt = rand.Text()
		e.Digest = e.digest(secret)
		if len(secret) < strongSecret {
			out.Warnings = append(out.Warnings, fmt.Sprintf("The secret is short enough to guess. Use %d or more random characters.", strongSecret))
		}
	}
	endpoints.Put(call.Tx, e)
	return out, nil
}

func checkConfig(config jsonx.Raw) error {
	mode, input := gjson.GetBytes(config, "inputMode"), gjson.GetBytes(config, "input")
	switch {
	case len(config) > maxConfigBytes:
		return fault.TooLarge("endpoint.config may have up to %d bytes.", maxConfigBytes)
	case mode.Exists() && mode.Str != modePayload && mode.Str != modeFeedback:
		return fault.Invalid("endpoint.config.inputMode must be %s or %s.", modeFeedback, modePayload)
	case input.Exists() && !input.IsObject():
		return fault.Invalid("endpoint.config.input must be an object.")
	}
	return nil
}
