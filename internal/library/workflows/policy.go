package workflows

import (
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
)

// Policy is what the hub adds to a definition. It is pinned with it.
type Policy struct {
	Approval  ApprovalPolicy `json:"approval,omitzero"`
	AdminOnly bool           `json:"adminOnly,omitzero"`
	// Secrets are handed to the workflow's handlers, and Hooks are the profiles that a run may select.
	Secrets    []string `json:"secrets,omitempty"`
	Hooks      []string `json:"hooks,omitempty"`
	RunnerTags []string `json:"runnerTags,omitempty"`
	Skills     []string `json:"skills,omitempty"`
	Agents     []string `json:"agents,omitempty"`
	// MaxRunMinutes is stored for clients, and not enforced.
	MaxRunMinutes int `json:"maxRunMinutes,omitzero"`
}

// ApprovalPolicy holds each run until a person approves it.
type ApprovalPolicy struct {
	// Either of these two asks for the hold.
	Required         bool     `json:"required,omitzero"`
	RunStartApproval bool     `json:"runStartApproval,omitzero" alias:"requireRunStartApproval,workflowStartApproval"`
	Reason           string   `json:"reason,omitzero" max:"2000"`
	TimeoutMs        int64    `json:"timeoutMs,omitzero" min:"1"`
	Fallback         string   `json:"fallback,omitzero"`
	Approvers        []string `json:"approvers,omitempty" max:"100"`
	Quorum           int      `json:"quorum,omitzero" min:"1"`
}

// problems lists the terms that Hold could not honour.
func (p ApprovalPolicy) problems() (found []string) {
	if _, ok := Fallback(p.Fallback); !ok && p.Fallback != "" {
		found = append(found, fmt.Sprintf("approvalPolicy.fallback must be approve, reject or request_changes, not %.60q", p.Fallback))
	}
	if p.TimeoutMs < 0 || p.TimeoutMs == 0 && p.Fallback != "" {
		found = append(found, "approvalPolicy.timeoutMs must be 1 or more, and a fallback needs one")
	}
	if p.Quorum < 0 {
		found = append(found, "approvalPolicy.quorum must be 1 or more")
	}
	if n := len(slices.Compact(slices.Sorted(slices.Values(p.Approvers)))); n > 0 && p.Quorum > n {
		found = append(found, fmt.Sprintf("approvalPolicy.quorum is %d, but approvers names only %d", p.Quorum, n))
	}
	return found
}

// Hold returns the terms of the hold, or nil if the policy asks for none.
func (p ApprovalPolicy) Hold() *definition.Gate {
	if !p.Required && !p.RunStartApproval {
		return nil
	}
	terms := &definition.Gate{
		Choices: []string{engine.ChoiceApprove, engine.ChoiceReject, engine.ChoiceChanges}, Approvers: p.Approvers, Quorum: max(1, p.Quorum),
	}
	if p.TimeoutMs > 0 {
		terms.TimeoutSeconds = int(ClampTimeout(p.TimeoutMs)+999) / 1000
	}
	if choice, ok := Fallback(p.Fallback); ok {
		terms.OnExpiry, terms.DefaultChoice = definition.ExpirySettleDefault, choice
	}
	return terms
}

// ClampTimeout keeps an approval's timeout between a second and 30 days.
func ClampTimeout(ms int64) int64 { return min(max(ms, 1000), 30*24*3600*1000) }

// Fallback returns the choice that a fallback names, in either tense.
func Fallback(name string) (choice string, ok bool) {
	switch name {
	case engine.ChoiceApprove, "approved":
		return engine.ChoiceApprove, true
	case engine.ChoiceReject, "rejected":
		return engine.ChoiceReject, true
	case engine.ChoiceChanges, "changes_requested":
		return engine.ChoiceChanges, true
	}
	return "", false
}

// SecretNames lists the secrets that the bundle declares, in its policy or its project's settings.
func (b *Bundle) SecretNames() []string {
	return slices.Concat(b.Policy.Secrets, b.Settings.SecretNames())
}
