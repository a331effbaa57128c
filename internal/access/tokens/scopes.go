package tokens

import (
	"cmp"
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
)

type scopeInfo struct {
	Scope       ops.Scope `json:"scope"`
	Description string    `json:"description"`
}

type preset struct {
	ID      string      `json:"id"`
	Scopes  []ops.Scope `json:"scopes"`
	Default bool        `json:"default,omitzero"`
}

var scopes = []scopeInfo{
	{ops.API, "Start, drive and cancel runs. The same as mcp."},
	{ops.MCP, "Start, drive and cancel runs. The same as api."},
	{ops.Approvals, "Decide gates and approvals, promote runs, and count as a person on boards. Give it to people, not to the agents whose work they check."},
	{ops.Read, "Read all but admin data, as every token may, and write nothing."},
	{ops.Runner, "Claim steps and report on them as a runner."},
	{ops.Admin, "Everything, including workflows, tokens, secrets and the audit log."},
}

// IsScope reports whether a token can have the scope.
func IsScope(scope ops.Scope) bool {
	return slices.ContainsFunc(scopes, func(s scopeInfo) bool { return s.Scope == scope })
}

// presets start with the default, which lacks approvals so that an agent cannot pass its own gates.
var presets = []preset{
	{ID: "agent", Scopes: ops.Writers, Default: true},
	{ID: "everything", Scopes: []ops.Scope{ops.API, ops.MCP, ops.Approvals}},
	{ID: "read-only", Scopes: []ops.Scope{ops.Read}},
	{ID: "approvals-only", Scopes: []ops.Scope{ops.Approvals}},
	{ID: "runner", Scopes: []ops.Scope{ops.Runner}},
	{ID: "admin", Scopes: ops.Admins},
}

type scopesOut struct {
	Scopes        []scopeInfo `json:"scopes"`
	Presets       []preset    `json:"presets"`
	DefaultScopes []ops.Scope `json:"defaultScopes"`
}

func listScopes(context.Context, *ops.Call, *struct{}) (*scopesOut, error) {
	return &scopesOut{scopes, presets, presets[0].Scopes}, nil
}

// grant returns the scopes that a list or a preset asks for, each once.
func grant(asked []ops.Scope, presetID string) (granted []ops.Scope, err error) {
	switch {
	case asked == nil:
		i := slices.IndexFunc(presets, func(p preset) bool { return p.ID == cmp.Or(presetID, presets[0].ID) })
		if i < 0 {
			return nil, fault.Invalid("There is no preset %.40q. Call list_token_scopes.", presetID)
		}
		return presets[i].Scopes, nil
	case presetID != "":
		return nil, fault.Invalid("Give scopes or preset, not both.")
	case len(asked) == 0:
		return nil, fault.Invalid("scopes is empty. Name a scope, or leave scopes out for the default.")
	}
	for _, scope := range asked {
		if !IsScope(scope) {
			return nil, fault.Invalid("There is no scope %.40q. Call list_token_scopes.", scope)
		}
		if !slices.Contains(granted, scope) {
			granted = append(granted, scope)
		}
	}
	return granted, nil
}
