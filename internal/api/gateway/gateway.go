// Package gateway is the HTTP front door. It checks the origin and the token,
// bounds a request's size and time, and routes by path. It knows no operation.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/traceparent"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// Authenticator says whose a bearer token is. An error means that it could not tell.
type Authenticator interface {
	Authenticate(ctx context.Context, token string) (caller ops.Caller, ok bool, err error)
}

// SignIn checks an OAuth issuer's tokens, and tells clients how to get one.
type SignIn interface {
	Authenticator
	// Metadata returns the JSON document at a path under /.well-known/, or nil.
	Metadata(baseURL, path string) []byte
	// Challenge returns the WWW-Authenticate header for a refused request to path.
	Challenge(baseURL, path string) string
}

// Handler serves a request whose token is checked and whose body is read.
type Handler interface {
	Serve(w http.ResponseWriter, r *http.Request, origin ops.Origin, body []byte)
}

// Receiver serves the requests that prove themselves with a secret other than a token.
type Receiver interface {
	// Receive reports whether it has answered. If not, it has left the body unread.
	Receive(w http.ResponseWriter, r *http.Request, baseURL string) bool
}

// Config wires a gateway.
type Config struct {
	// Auth checks tokens. When it is nil, every token is wrong.
	Auth Authenticator
	// SignIn, if set, is asked about the tokens that Auth does not know.
	SignIn SignIn
	// Dev serves every request as ops.Owner, provided that its Host is loopback.
	Dev bool
	// AllowedOrigins are the browser origins admitted besides the gateway's own.
	AllowedOrigins []string
	// PublicURL starts every link; empty means the address that each request came to.
	PublicURL string
	// MCP serves POST on every path that is not reserved.
	MCP Handler
	// API serves /api/… and /openapi.json; nil answers 404.
	API Handler
	// Metrics, if set, serves GET /metrics to any token.
	Metrics http.Handler
	// Inbound, if set, is offered each request before its token is checked.
	Inbound Receiver
	// Public maps path prefixes, such as "/app/", to handlers that need no
	// token. They check their own secret and limit their own bodies.
	Public map[string]http.Handler
	// Log is used unless a request's context carries a logger; nil means the default.
	Log *slog.Logger
}

// requestBytes is the room for the bodies being served and the stored values that they read. A reply takes several times as much to build.
const requestBytes = 24 << 20

type gateway struct {
	Config
	room *memlimit.Pool
}

// New returns the handler for every request that the server gets.
func New(cfg Config) http.Handler {
	cfg.PublicURL = strings.TrimRight(cfg.PublicURL, "/")
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	return &gateway{cfg, memlimit.NewPool(requestBytes)}
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	baseURL := g.baseURL(r)
	if !g.admitBrowser(w, r, baseURL) {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), ops.RequestTimeout)
	defer cancel()
	ctx, share := g.room.Open(traceparent.With(ctx, traceparent.Parse(r.Header.Get("Traceparent"))))
	defer share.Close()

	switch path := r.URL.Path; {
	case path == "/healthz":
		serveDocument(w, r, []byte(`{"status":"ok"}`))
	case path == "/" && r.Method == http.MethodGet && strings.HasPrefix(r.Header.Get("Accept"), "text/html") && g.public("/app/") != nil:
		http.Redirect(w, r, baseURL+"/app/", http.StatusFound)
	case g.public(path) != nil:
		g.public(path).ServeHTTP(w, r.WithContext(WithBaseURL(ctx, baseURL)))
	case g.Inbound != nil && g.Inbound.Receive(w, r.WithContext(ctx), baseURL):
	case under(path, "/.well-known/"):
		g.serveMetadata(w, r, baseURL)
	case under(path, "/webhooks/"), under(path, "/app/"):
		refuse(w, http.StatusNotFound, "Not found")
	default:
		if out := g.serveCaller(w, r.WithContext(ctx), baseURL); out != nil {
			defer out.body.Close()
			share.Close()
			out.send()
		}
	}
}

// serveCaller returns the reply that is still to be sent, or nil if it has answered.
func (g *gateway) serveCaller(w http.ResponseWriter, r *http.Request, baseURL string) *reply {
	caller, ok := g.authenticate(w, r, baseURL)
	if !ok {
		return nil
	}
	if r.URL.Path == "/metrics" && g.Metrics != nil && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		w.Header().Set("Cache-Control", "no-store")
		g.Metrics.ServeHTTP(w, r)
		return nil
	}
	handler, channel := g.MCP, "mcp-http"
	if under(r.URL.Path, "/api/") || r.URL.Path == "/openapi.json" {
		handler, channel = g.API, "rest"
	} else if r.Method != http.MethodPost {
		refuseMethod(w, "POST")
		return nil
	}
	if handler == nil {
		refuse(w, http.StatusNotFound, "Not found")
		return nil
	}
	body, ok := readBody(w, r)
	if !ok {
		return nil
	}
	w.Header().Set("Cache-Control", "no-store")
	out := &reply{ResponseWriter: w, status: http.StatusOK}
	handler.Serve(out, r, ops.Origin{Caller: caller, Channel: channel, BaseURL: baseURL}, body)
	return out
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	body, err := memlimit.ReadBody(w, r, ops.MaxRequestBytes)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		refuse(w, http.StatusRequestEntityTooLarge, "Request body too large")
	case errors.Is(err, memlimit.ErrBusy):
		w.Header().Set("Retry-After", "1")
		refuse(w, http.StatusServiceUnavailable, "The server has too many large requests at once. Send this one again.")
	case err != nil:
		refuse(w, http.StatusBadRequest, "The request body could not be read. Send it again.")
	}
	return body, err == nil
}

// public returns the handler with the longest prefix of path, or nil.
func (g *gateway) public(path string) (handler http.Handler) {
	longest := 0
	for prefix, h := range g.Public {
		if len(prefix) > longest && under(path, prefix) {
			handler, longest = h, len(prefix)
		}
	}
	return handler
}

// under matches whole segments: /app and /app/x are under /app/, and /apple is not.
func under(path, prefix string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(prefix, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

func serveDocument(w http.ResponseWriter, r *http.Request, document []byte) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		refuseMethod(w, "GET, HEAD")
		return
	}
	ops.WriteJSON(w, http.StatusOK, document)
}

func refuseMethod(w http.ResponseWriter, allowed string) {
	w.Header().Set("Allow", allowed)
	refuse(w, http.StatusMethodNotAllowed, "Method not allowed")
}

func refuse(w http.ResponseWriter, status int, message string) {
	ops.WriteJSON(w, status, jsonx.Must(map[string]string{"error": message}))
}
