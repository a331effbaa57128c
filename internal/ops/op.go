// Package ops is the one registry of operations. An operation is declared once,
// by the noun that owns it; MCP tools, REST routes and the reference all come
// from that declaration. One function, Registry.Invoke, decodes, validates,
// authorizes, applies idempotency and audits.
package ops

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/fault"
)

// Spec describes an operation.
type Spec struct {
	Name string
	// Aliases are accepted and never listed.
	Aliases     []string
	Description string
	// Scopes admits a caller that has any of them; nil admits every token.
	Scopes []Scope
	// Reserved admits only a person: see Caller.IsPerson.
	Reserved bool
	// Method and Path are the REST route under /api, with {name} for an
	// argument. An empty Path means no route.
	Method, Path string
	// Status is the REST status of a success; zero means 200.
	Status int
	// Body names the object argument that a REST client may send bare, as the whole body.
	Body string
	// Text names the reply's string field that REST serves as text/plain, and
	// Redirect its URL field that REST answers 302 with. Both fall back to JSON
	// when the reply lacks the field, or the client accepts only JSON.
	Text, Redirect string
	// Toolset is the group that lists the tool; Core lists it by default too.
	Toolset string
	Core    bool
	// NoTool says why the operation is not an MCP tool; empty means that it is one.
	NoTool string
	// Step marks a step protocol tool, which reports bad arguments in its result.
	Step bool
	// NeedsKey refuses a call without an idempotency key. Every other write honours one.
	NeedsKey bool
	// OwnKey leaves idempotency keys to the handler, as one of its arguments.
	OwnKey bool
	// Audit is the "resource.verb" recorded when the operation succeeds; empty
	// for reads and for changes that a run's journal records.
	Audit string
	// ReadOnly says that the operation writes nothing; GET implies it. It and
	// the next three are also the tool's annotations.
	ReadOnly, Destructive, Idempotent, OpenWorld bool
}

// Writes reports whether the operation may change anything.
func (s *Spec) Writes() bool { return !s.ReadOnly && s.Method != http.MethodGet }

// TakesKey reports whether the registry applies an idempotencyKey argument to the operation.
func (s *Spec) TakesKey() bool { return s.Writes() && !s.OwnKey }

// Admits reports whether the caller's scopes allow the operation.
func (s *Spec) Admits(caller Caller) bool {
	return (s.Scopes == nil || caller.Has(s.Scopes...)) && (!s.Reserved || caller.IsPerson())
}

// Op is an operation with its handlers.
//
// The fields of In are its arguments. They are named by the json tag and
// described by doc; required:"true", enum:"a,b", min, max (value, length or
// count) and alias:"x,y" are checked before Handle runs. A jsonx.Raw is an
// object of the user's own, unless type:"array" or type:"any" says otherwise.
// Strict clients need one type, which usually:"string" gives them for an argument that takes any.
// closed:"true" refuses the members that an object would otherwise ignore with a warning.
// unlisted:"true" keeps a rare argument out of the schema. Out is a struct.
type Op[In, Out any] struct {
	Spec
	// Handle stages its writes in call.Tx. They commit together with the
	// idempotency record and the audit row; when that commit loses a race,
	// Handle runs again. An error commits nothing.
	Handle func(ctx context.Context, call *Call, in *In) (*Out, error)
	// Then, if set, runs after the commit or a replay, with a fresh call.Tx,
	// and may wait or replace the reply. After a replay, out is decoded from
	// the stored reply. What Then stages is committed once and never retried.
	Then func(ctx context.Context, call *Call, in *In, out *Out) (*Out, error)
	// Refuse, if set, turns every failure after decoding (a missing scope and
	// an internal error too) into a reply of its own. Returning nil keeps the usual error.
	Refuse func(call *Call, in *In, err *fault.Error) any
}
