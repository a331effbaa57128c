package rest

import (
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

func routesOf(registry *ops.Registry) []route {
	var routes []route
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
		routes = append(routes, r)
	}
	return routes
}

// segmentsOf splits before it unescapes, so that %2F stays inside its segment. A final slash is ignored.
func segmentsOf(target *url.URL) []string {
	segments := strings.Split(strings.TrimSuffix(strings.TrimPrefix(target.EscapedPath(), prefix+"/"), "/"), "/")
	for i, escaped := range segments {
		segments[i] = ops.UnescapeSegment(escaped)
	}
	return segments
}

// rejoin puts back together a workflow's id or a step's name whose %2F a gateway has decoded.
// It joins as few segments as it can, and none of a path that has a route as it is.
func rejoin(routes []route, segments []string) []string {
	if slices.Contains(segments, "") {
		return segments
	}
	var best []string
	for _, r := range routes {
		if r.matches(segments) {
			return segments
		}
		at := slices.IndexFunc(r.segments, func(s segment) bool { return s.argument == "id" || s.argument == "step" })
		if at < 0 || len(r.segments) >= len(segments) || len(r.segments) <= len(best) {
			continue
		}
		end := at + 1 + len(segments) - len(r.segments)
		if joined := slices.Concat(segments[:at], []string{strings.Join(segments[at:end], "/")}, segments[end:]); r.matches(joined) {
			best = joined
		}
	}
	if best == nil {
		return segments
	}
	return best
}

// find returns the route of a request, or else the methods that its path has.
func find(routes []route, method string, segments []string) (found *route, allowed []string) {
	for i := range routes {
		switch r := &routes[i]; {
		case !r.matches(segments):
		case r.op.Method != method:
			allowed = append(allowed, r.op.Method)
		case found == nil || r.beats(found):
			found = r
		}
	}
	slices.Sort(allowed)
	return found, slices.Compact(allowed)
}

func (r *route) matches(segments []string) bool {
	return slices.EqualFunc(r.segments, segments, func(s segment, text string) bool {
		return text != "" && (s.argument != "" || s.literal == text)
	})
}

// beats reports whether r is the first of two matching routes to have a literal where the other has an argument.
func (r *route) beats(other *route) bool {
	for i, s := range r.segments {
		if s.literal != other.segments[i].literal {
			return s.literal != ""
		}
	}
	return false
}

// inPath reports whether the path fills the argument.
func (r *route) inPath(argument string) bool {
	return slices.Contains(r.segments, segment{argument: argument})
}
