// Package oauth makes the hub an OAuth resource server: it accepts the JWT
// access tokens of one issuer, and tells clients where that issuer is.
//
// Nothing is stored. A token has the scopes that the operator's grants give its
// claims, until it expires.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	// leeway allows for the issuer's clock differing from ours.
	leeway        = 30 * time.Second
	maxTokenBytes = 16 << 10
	maxNameBytes  = 255
)

// algorithms has only those with public keys: with HMAC, whoever can read a key could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Service checks one issuer's tokens.
type Service struct {
	settings Settings
	clock    stamp.Clock
	keys     keyCache
}

// New makes a Service, and sends no request. ownURL is the hub's address as the
// operator gave it, never as a request states it; it is the default audience.
func New(settings Settings, ownURL string, clock stamp.Clock, fetch Fetch) (*Service, error) {
	named := settings.Audiences
	if len(named) == 0 {
		if ownURL == "" {
			return nil, errors.New("STEPWELL_OIDC_ISSUER needs an audience; set STEPWELL_OIDC_AUDIENCE or STEPWELL_PUBLIC_URL")
		}
		named = []string{ownURL}
	}
	settings.Audiences = slices.Clone(named)
	for _, audience := range named {
		// A client names the resource by the address that it connects to.
		if strings.HasPrefix(audience, "https://") || strings.HasPrefix(audience, "http://") {
			base := strings.TrimSuffix(audience, "/")
			settings.Audiences = append(settings.Audiences, base, base+"/", base+mcpPath)
		}
	}
	if len(settings.RequestScopes) == 0 {
		for _, g := range settings.Grants {
			// Clients ask for all that is advertised, so the rights of people are not.
			if g.Claim == "scope" && g.Scope != ops.Admin && g.Scope != ops.Approvals && !slices.Contains(settings.RequestScopes, g.Value) {
				settings.RequestScopes = append(settings.RequestScopes, g.Value)
			}
		}
	}
	return &Service{settings: settings, clock: clock, keys: keyCache{issuer: settings.Issuer, fetch: fetch, clock: clock}}, nil
}

// Authenticate returns a valid token's caller, who may have no scope at all.
// An error means that the issuer's keys could not be had.
func (s *Service) Authenticate(ctx context.Context, token string) (ops.Caller, bool, error) {
	signed, claims, ok := s.parse(token)
	if !ok {
		return ops.Caller{}, false, nil
	}
	keys, err := s.keys.find(ctx, signed.Signatures[0].Header.KeyID)
	for _, key := range keys {
		if payload, err := signed.Verify(key); err == nil {
			caller, ok := s.caller(claims, gjson.ParseBytes(payload))
			return caller, ok, nil
		}
	}
	return ops.Caller{}, false, err
}

// parse checks all but the signature, so that a token meant for somewhere else costs no request.
func (s *Service) parse(token string) (signed *jose.JSONWebSignature, claims jwt.Claims, ok bool) {
	if len(token) > maxTokenBytes {
		return nil, claims, false
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil || jsonx.Unmarshal(signed.UnsafePayloadWithoutVerification(), &claims) != nil || claims.Expiry == nil || claims.Subject == "" {
		return nil, claims, false
	}
	expected := jwt.Expected{Issuer: s.settings.Issuer, AnyAudience: s.settings.Audiences, Time: time.UnixMilli(int64(s.clock()))}
	return signed, claims, claims.ValidateWithLeeway(expected, leeway) == nil
}

func (s *Service) caller(registered jwt.Claims, claims gjson.Result) (ops.Caller, bool) {
	// A token without the chosen claim is refused: falling back to sub would give one person two votes.
	name := claim(claims, cmp.Or(s.settings.NameClaim, "sub")).Str
	if len(name) > maxNameBytes || !tokens.IsName(name) {
		return ops.Caller{}, false
	}
	caller := ops.Caller{
		ID:    "oidc_" + tokens.Digest(registered.Issuer + " " + registered.Subject)[:32],
		Name:  tokens.SignedInPrefix + name,
		Until: stamp.Time(registered.Expiry.Time().UnixMilli()).Add(leeway),
	}
	for _, g := range s.settings.Grants {
		if g.matches(claims) && !slices.Contains(caller.Scopes, g.Scope) {
			caller.Scopes = append(caller.Scopes, g.Scope)
		}
	}
	return caller, true
}
