package rest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/ops"
)

// route is an operation with its path taken apart.
type route struct {
	op       *ops.Operation
	segments []segment
}

// segment is literal text, or the name of the argument that it fills.
type segment struct{ literal, argument string }

// router only asks its ServeMux which pattern fits: left to serve, it would redirect and refuse in its own words.
type router struct {
	routes    []route
	mux       http.ServeMux
	byPattern map[string]*route
	// longest is the most segments that a route has.
	longest int
}

// newRouter panics if two routes fit the same request and neither is the more specific.
func newRouter(registry *ops.Registry) *router {
	t := &router{byPattern: map[string]*route{}}
	for _, op := range registry.All() {
		if op.Path == "" {
			continue
		}
		r := route{op: op}
		for text := range strings.SplitSeq(op.Path[1:], "/") {
			if name, ok := strings.CutPrefix(text, "{"); ok {
				r.segments = append(r.segments, segment{argument: strings.TrimSuffix(name, "}")})
			} else {
				r.segments = append(r.segments, segment{literal: text})
			}
		}
		pattern := op.Method + " " + op.Path
		t.mux.HandleFunc(pattern, http.NotFound)
		t.routes, t.byPattern[pattern], t.longest = append(t.routes, r), &r, max(t.longest, len(r.segments))
	}
	return t
}

// segmentsOf splits before it unescapes, so that %2F stays inside its segment. A final slash is ignored.
func segmentsOf(target *url.URL) []string {
	segments := strings.Split(strings.TrimSuffix(strings.TrimPrefix(target.EscapedPath(), prefix+"/"), "/"), "/")
	for i, escaped := range segments {
		segments[i] = ops.UnescapeSegment(escaped)
	}
	return segments
}

// find returns a path's routes by method, and the segments that they fit. If the path has none as it is,
// a gateway may have decoded the %2F in a workflow's id or a step's name, so it joins as few segments as it can.
func (t *router) find(segments []string) (map[string]*route, []string) {
	if slices.Contains(segments, "") {
		return nil, nil
	}
	for length := min(len(segments), t.longest); length > 0; length-- {
		for at := range length {
			end := at + 1 + len(segments) - length
			joined := slices.Concat(segments[:at], []string{strings.Join(segments[at:end], "/")}, segments[end:])
			routes := t.match(joined)
			for _, r := range routes {
				if name := r.segments[at].argument; length == len(segments) || name == "id" || name == "step" {
					return routes, joined
				}
			}
		}
	}
	return nil, nil
}

func (t *router) match(segments []string) map[string]*route {
	probe, routes := &http.Request{URL: &url.URL{}}, map[string]*route{}
	for _, text := range segments {
		if text == "." || text == ".." || strings.Contains(text, "/") {
			text = "_" // Only an argument can be that, and ServeMux would take it for more of a path.
		}
		probe.URL.Path += "/" + text
	}
	for _, probe.Method = range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := t.mux.Handler(probe); pattern != "" {
			routes[probe.Method] = t.byPattern[pattern]
		}
	}
	return routes
}

// inPath reports whether the path fills the argument.
func (r *route) inPath(argument string) bool {
	return slices.Contains(r.segments, segment{argument: argument})
}
