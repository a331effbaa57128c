package ops

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Scope is a right that a token carries.
type Scope string

// Admin satisfies every scope, and API and MCP are equal.
const (
	Admin     Scope = "admin"
	API       Scope = "api"
	MCP       Scope = "mcp"
	Approvals Scope = "approvals"
	Runner    Scope = "runner"
	Read      Scope = "read"
)

// The usual values of Spec.Scopes.
var (
	Writers = []Scope{API, MCP}
	Admins  = []Scope{Admin}
)

// Caller is who a token says is calling.
type Caller struct {
	// ID is stable for a token; Name is the identity that records show.
	ID     string  `json:"id"`
	Name   string  `json:"name"`
	Scopes []Scope `json:"scopes"`
	// Until is when an issuer's token expires. It is zero for the hub's own tokens.
	Until stamp.Time `json:"until,omitzero"`
	// Agent marks an agent that works with a person's rights, less what is reserved for
	// the person. It has the approvals scope only if it Relays their decisions.
	Agent  bool `json:"agent,omitzero"`
	Relays bool `json:"relays,omitzero"`
}

// Owner is the holder of the deployment's own token, and the user of an embedded server.
var Owner = Caller{ID: "owner", Name: "owner", Scopes: Admins}

// Has reports whether the caller has any of the scopes.
func (c Caller) Has(scopes ...Scope) bool {
	if c.Agent && !c.Relays && slices.Equal(scopes, []Scope{Approvals}) {
		return false
	}
	return slices.ContainsFunc(c.Scopes, func(s Scope) bool {
		if s == API || s == MCP {
			return slices.Contains(scopes, API) || slices.Contains(scopes, MCP)
		}
		return s == Admin || slices.Contains(scopes, s)
	})
}

// Origin is what a driver knows about a request.
type Origin struct {
	Caller Caller
	// Channel is mcp-http, mcp-stdio, rest or cli.
	Channel string
	// BaseURL starts every link in a reply, without a final slash. It is empty when nothing serves HTTP.
	BaseURL string
	// NoWait is set for messages in a batch.
	NoWait bool
	// Forms says that the driver puts an agent's deciding calls to the person.
	Forms bool
}

// Call is one try at an operation.
type Call struct {
	Origin
	// Now is read once for each try.
	Now stamp.Time
	Tx  *store.Tx
	// Redactor is the one that screened the arguments, or nil.
	Redactor Redactor
	// Intent is the same for every retry of a call with an idempotency key, and
	// empty without one. A handler that commits in parts keys the parts with it.
	Intent string
	// Audit, if set, is the action recorded in place of Spec.Audit.
	Audit string
	// Target and Detail fill in the audit row. They never hold a secret.
	Target, Detail string
	// RunID names the run in the call's log line. A step tool may set Target instead.
	RunID string
	// Refused marks a reply that is a refusal although its writes commit, such
	// as a counted schema refusal: its idempotency key stays unused.
	Refused bool
	// Stored, if set, is replayed for the idempotency key in place of a reply that holds a secret.
	Stored any
}
