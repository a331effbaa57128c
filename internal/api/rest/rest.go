// Package rest serves the registry's operations as REST routes under /api,
// and describes them at /openapi.json. It knows no operation by name.
package rest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	prefix       = "/api"
	documentPath = "/openapi.json"
	keyHeader    = "Idempotency-Key"
	cursorHeader = "Next-Cursor"
	jsonType     = "application/json"
)

// Server implements the gateway's Handler.
type Server struct {
	registry *ops.Registry
	// Both wait for their first use, so that a process which serves only MCP never pays for them.
	router   func() *router
	document func() document
}

// New makes a Server. version is the product's.
func New(registry *ops.Registry, version string) *Server {
	s := &Server{registry: registry}
	s.router = sync.OnceValue(func() *router { return newRouter(registry) })
	s.document = sync.OnceValue(func() document { return describe(s.router().routes, version) })
	return s
}

// Serve answers one request.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, origin ops.Origin, body []byte) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.serve(w, r, origin, body); err != nil {
		ops.WriteFault(w, fault.As(err))
	}
}

// serve returns only errors that are a *fault.Error.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, origin ops.Origin, body []byte) error {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if r.URL.Path == documentPath {
		if method != http.MethodGet {
			return wrongMethod(w, []string{http.MethodGet})
		}
		doc := s.document()
		doc.Servers = []server{{cmp.Or(origin.BaseURL, "/")}}
		ops.WriteJSON(w, http.StatusOK, jsonx.Must(doc))
		return nil
	}
	routes, segments := s.router().find(segmentsOf(r.URL))
	found := routes[method]
	switch {
	case len(routes) == 0:
		return fault.NotFound("There is no route %.200q. GET %s lists the routes.", r.URL.Path, documentPath).Coded("unknown_route")
	case found == nil:
		return wrongMethod(w, slices.Sorted(maps.Keys(routes)))
	}
	args, err := found.arguments(r, segments, body)
	if err != nil {
		return err
	}
	reply, status, err := s.registry.Respond(r.Context(), origin, found.op, args)
	if err != nil {
		return err
	}
	if status >= http.StatusMultipleChoices || r.Header.Get("Accept") == jsonType || !writeField(w, found.op, status, reply) {
		ops.WriteJSON(w, status, reply)
	}
	return nil
}

// writeField serves the field that stands for the whole reply, and reports whether there is one.
func writeField(w http.ResponseWriter, op *ops.Operation, status int, reply jsonx.Raw) bool {
	name := cmp.Or(op.Text, op.Redirect)
	if name == "" {
		return false
	}
	switch field := gjson.GetBytes(reply, name); {
	case op.Text != "" && field.Type == gjson.String:
		if cursor := gjson.GetBytes(reply, "nextCursor").Str; cursor != "" {
			w.Header().Set(cursorHeader, cursor)
		}
		ops.Write(w, status, "text/plain; charset=utf-8", []byte(field.Str))
	case field.Str != "":
		w.Header().Set("Location", field.Str)
		ops.WriteJSON(w, http.StatusFound, reply)
	default:
		return false
	}
	return true
}

func wrongMethod(w http.ResponseWriter, allowed []string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault.New(http.StatusMethodNotAllowed, "method_not_allowed", "This route does not take that method. Use %s.", strings.Join(allowed, " or "))
}
