// Package traceparent is the W3C header that names a span, https://www.w3.org/TR/trace-context/.
package traceparent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// Name is that of the HTTP header and of the member of MCP's _meta. Variable is its name in a program's environment.
const (
	Name     = "traceparent"
	Variable = "TRACEPARENT"
)

// Header is a valid traceparent of version 00, or empty for none.
type Header string

var form = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-.*)?$`)

// Parse returns no Header for text that is not one: the standard has a new trace begin, and nothing refused.
func Parse(text string) Header {
	if text == "" {
		return ""
	}
	m := form.FindStringSubmatch(strings.TrimSpace(text))
	zero := func(id string) bool { return strings.Trim(id, "0") == "" }
	// Only a later version may have more fields.
	if m == nil || m[1] == "ff" || m[1] == "00" && m[5] != "" || zero(m[2]) || zero(m[3]) {
		return ""
	}
	return Header("00-" + m[2] + "-" + m[3] + "-" + m[4])
}

// Derive names a recorded span after key, in h's trace or, without one, in a trace named after key too.
func (h Header) Derive(key string) Header {
	sum := sha256.Sum256([]byte(key))
	trace := h.TraceID()
	if trace == nil {
		trace = sum[8:24]
	}
	return Header("00-" + hex.EncodeToString(trace) + "-" + hex.EncodeToString(sum[:8]) + "-01")
}

// TraceID is nil for no Header.
func (h Header) TraceID() []byte { return h.field(3, 35) }

// SpanID is nil for no Header.
func (h Header) SpanID() []byte { return h.field(36, 52) }

func (h Header) field(from, to int) []byte {
	if len(h) < to {
		return nil
	}
	id, _ := hex.DecodeString(string(h[from:to])) // Parse or Derive made it.
	return id
}

// Environ returns a program's environment with h in it.
func (h Header) Environ(env []string) []string {
	if h == "" {
		return env
	}
	return append(env[:len(env):len(env)], Variable+"="+string(h))
}

type key struct{}

// With makes h, if there is one, the parent of what is done under ctx.
func With(ctx context.Context, h Header) context.Context {
	if h == "" {
		return ctx
	}
	return context.WithValue(ctx, key{}, h)
}

// From returns the parent of what is done under ctx, if any.
func From(ctx context.Context) Header {
	h, _ := ctx.Value(key{}).(Header)
	return h
}
