package tokens

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[struct{}, whoamiOut]{Spec: ops.Spec{
		Name: "whoami", Description: "Show your token's name and scopes.",
		Method: http.MethodGet, Path: "/me", Toolset: "discovery", Core: true,
	}, Handle: whoami})
	ops.Add(reg, ops.Op[ops.Paging, listOut]{Spec: ops.Spec{
		Name: "list_tokens", Description: "List minted tokens, newest first, without their values.",
		Method: http.MethodGet, Path: "/tokens", Toolset: "tokens", Scopes: ops.Admins,
	}, Handle: list})
	ops.Add(reg, ops.Op[struct{}, scopesOut]{Spec: ops.Spec{
		Name: "list_token_scopes", Description: "List the scopes and presets that a token can have.",
		Method: http.MethodGet, Path: "/tokens/scopes", Toolset: "tokens", Scopes: ops.Admins,
	}, Handle: listScopes})
	ops.Add(reg, ops.Op[createIn, tokenOut]{Spec: ops.Spec{
		Name: "create_token", Description: "Mint a token. Its value is shown once. By default it may run workflows but not decide gates.",
		Method: http.MethodPost, Path: "/tokens", Toolset: "tokens", Scopes: ops.Admins, Reserved: true, Audit: "token.created",
	}, Handle: create})
	ops.Add(reg, ops.Op[revokeIn, tokenOut]{Spec: ops.Spec{
		Name: "revoke_token", Description: "Revoke a token, at once and for good.",
		Method: http.MethodDelete, Path: "/tokens/{tokenId}", Toolset: "tokens", Scopes: ops.Admins, Audit: "token.revoked",
		Destructive: true, Idempotent: true,
	}, Handle: s.revoke})
}

type whoamiOut struct {
	Token ops.Caller `json:"token"`
}

func whoami(_ context.Context, call *ops.Call, _ *struct{}) (*whoamiOut, error) {
	return &whoamiOut{call.Caller}, nil
}

type view struct {
	Token
	Active bool   `json:"active"`
	Value  string `json:"token,omitzero"`
}

func (r *record) view(now stamp.Time) view { return view{Token: r.Token, Active: r.active(now)} }

type listOut struct {
	Tokens []view `json:"tokens"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *ops.Paging) (*listOut, error) {
	page, paged, err := ops.List(ctx, call, records, store.Query{Descending: true, Limit: 100}, *in, nil)
	out := &listOut{Paged: paged}
	for _, r := range page {
		out.Tokens = append(out.Tokens, r.view(call.Now))
	}
	return out, err
}

type createIn struct {
	Name          string      `json:"name" required:"true" max:"80" doc:"The identity that gates and the audit log see. Tokens with one name are one approver."`
	Scopes        []ops.Scope `json:"scopes" doc:"By default api and mcp."`
	Preset        string      `json:"preset" doc:"In place of scopes; list_token_scopes names them."`
	ExpiresInDays float64     `json:"expiresInDays" min:"0" max:"36500" doc:"0, the default, means never."`
}

type tokenOut struct {
	Token view   `json:"token"`
	Note  string `json:"note,omitzero"`
}

func create(ctx context.Context, call *ops.Call, in *createIn) (*tokenOut, error) {
	granted, err := grant(in.Scopes, in.Preset)
	if err != nil {
		return nil, err
	}
	if err := claimName(ctx, call.Tx, in.Name); err != nil {
		return nil, err
	}
	id, value := mint(call.Now)
	r := &record{
		Token:  Token{Caller: ops.Caller{ID: id, Name: in.Name, Scopes: granted}, CreatedBy: call.Caller.Name, CreatedAt: call.Now},
		Digest: Digest(value),
	}
	if in.ExpiresInDays > 0 {
		r.ExpiresAt = call.Now.Add(time.Duration(in.ExpiresInDays * float64(24*time.Hour)))
	}
	records.Create(call.Tx, r)
	call.Target, call.Detail = id, fmt.Sprintf("%s %v", r.Name, granted)
	call.Stored = tokenOut{r.view(call.Now), "The token's value was shown only in the first reply. If that was lost, revoke this token and create another."}
	out := &tokenOut{r.view(call.Now), "Keep the token now: it is not shown again."}
	out.Token.Value = value
	return out, nil
}

type revokeIn struct {
	TokenID string `json:"tokenId" required:"true" alias:"id"`
}

func (s *Service) revoke(ctx context.Context, call *ops.Call, in *revokeIn) (*tokenOut, error) {
	r, err := records.Get(ctx, call.Tx, in.TokenID)
	switch {
	case err != nil:
		return nil, err
	case in.TokenID == ops.Owner.ID:
		return nil, fault.Invalid("The owner's token is a setting of the server. Change STEPWELL_TOKEN, or the stack's TokenSha256.")
	case r == nil:
		// The argument is not repeated, since it may be a token's value.
		return nil, fault.NotFound("There is no token with that id. Call list_tokens.")
	case len(s.owner) == 0 && r.active(call.Now) && r.Has(ops.Admin):
		if err := keepAnotherAdmin(ctx, call, r.ID); err != nil {
			return nil, err
		}
	}
	if r.RevokedAt == 0 {
		r.RevokedAt = call.Now
		records.Put(call.Tx, r)
	}
	call.Target, call.Detail = r.ID, r.Name
	return &tokenOut{Token: r.view(call.Now)}, nil
}

// keepAnotherAdmin guards the admin that it finds, so that two cannot revoke each other at once.
func keepAnotherAdmin(ctx context.Context, call *ops.Call, except string) error {
	for r, err := range records.All(ctx, call.Tx, store.Query{}) {
		if err != nil {
			return err
		}
		if r.ID != except && r.active(call.Now) && r.Has(ops.Admin) {
			records.Guard(call.Tx, r.ID)
			return nil
		}
	}
	return fault.Conflict("This is the last active admin token, and the server has no owner's token. Create another admin token first.")
}
