package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/loopback"
)

type baseURLKey struct{}

// WithBaseURL tells the gateway the address that a request came to, when the
// request alone does not show it, as behind an API Gateway stage.
func WithBaseURL(ctx context.Context, baseURL string) context.Context {
	return context.WithValue(ctx, baseURLKey{}, baseURL)
}

// BaseURL gives a public handler the start of its links, without a final slash.
func BaseURL(ctx context.Context) string {
	baseURL, _ := ctx.Value(baseURLKey{}).(string)
	return baseURL
}

func (g *gateway) baseURL(r *http.Request) string {
	if known := cmp.Or(g.PublicURL, BaseURL(r.Context())); known != "" {
		return known
	}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// admitBrowser applies the rules that protect against web pages, and answers
// CORS preflights. It reports whether the request goes on.
func (g *gateway) admitBrowser(w http.ResponseWriter, r *http.Request, baseURL string) bool {
	// With no token to stop it, a page could reach this server by pointing its own name at 127.0.0.1.
	if g.Dev && !isLoopback(r.Host) {
		refuse(w, http.StatusForbidden, "Dev mode serves only localhost. Use that name, or start the server with a token.")
		return false
	}
	header := w.Header()
	header.Set("Vary", "Origin")
	origin := r.Header.Get("Origin")
	if origin == "" {
		return true
	}
	matches := func(allowed string) bool { return under(strings.ToLower(allowed), strings.ToLower(origin)) }
	if !strings.Contains(strings.TrimRight(origin, "/"), "://") || !matches(baseURL) && !slices.ContainsFunc(g.AllowedOrigins, matches) {
		refuse(w, http.StatusForbidden, "Origin not allowed. Ask the operator to add it to the allowed origins.")
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions {
		header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers",
		"authorization, content-type, idempotency-key, mcp-method, mcp-name, mcp-protocol-version, mcp-session-id, traceparent, tracestate")
	header.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func isLoopback(host string) bool {
	return loopback.Host((&url.URL{Host: strings.ToLower(host)}).Hostname())
}
