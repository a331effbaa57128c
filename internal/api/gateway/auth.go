package gateway

import (
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/ops"
)

// authenticate returns the request's caller, or answers it with a refusal.
func (g *gateway) authenticate(w http.ResponseWriter, r *http.Request, baseURL string) (caller ops.Caller, ok bool) {
	if g.Dev {
		return ops.Owner, true
	}
	ctx := r.Context()
	var err error
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); strings.EqualFold(scheme, "Bearer") && token != "" && g.Auth != nil {
		if caller, ok, err = g.Auth.Authenticate(ctx, token); ok && err == nil {
			return caller, true
		}
		if err == nil && g.SignIn != nil {
			caller, ok, err = g.SignIn.Authenticate(ctx, token)
		}
	}
	switch {
	case err != nil:
		// A 401 would make the client throw away a token that may be good.
		ops.LoggerOr(ctx, g.Log).ErrorContext(ctx, "a token could not be checked", "error", err)
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, "The token could not be checked. Try again.")
	case ok && len(caller.Scopes) > 0:
		return caller, true
	case ok:
		// Reading needs no scope, so whoever the issuer merely knows must stop here.
		w.Header().Set("WWW-Authenticate", g.challenge(r, baseURL)+`, error="insufficient_scope"`)
		refuse(w, http.StatusForbidden, "You are signed in as "+caller.Name+", who has no scope here. Ask the operator for a grant.")
	default:
		w.Header().Set("WWW-Authenticate", g.challenge(r, baseURL))
		refuse(w, http.StatusUnauthorized, "Unauthorized")
	}
	return ops.Caller{}, false
}

func (g *gateway) challenge(r *http.Request, baseURL string) string {
	if g.SignIn == nil {
		return "Bearer"
	}
	return g.SignIn.Challenge(baseURL, r.URL.Path)
}

func (g *gateway) serveMetadata(w http.ResponseWriter, r *http.Request, baseURL string) {
	if g.SignIn != nil {
		if document := g.SignIn.Metadata(baseURL, r.URL.Path); document != nil {
			serveDocument(w, r, document)
			return
		}
	}
	// A client that probes for OAuth metadata must learn that there is none, not that it needs a token.
	refuse(w, http.StatusNotFound, "Not found")
}
