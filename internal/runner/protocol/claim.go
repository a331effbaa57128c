package protocol

import (
	"strconv"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/prompt"
	"github.com/stepwell/stepwell/internal/core/traceparent"
)

// Ref names a claim.
type Ref struct {
	RunID   string `json:"runId" required:"true" max:"64"`
	ClaimID string `json:"claimId" required:"true" max:"64"`
}

// Claim is a leased task, with all that it takes to do it. It names nothing to execute: the runner's own file does.
type Claim struct {
	Ref
	Workflow       string `json:"workflow"`
	Task           string `json:"task"`
	TimeoutMs      int64  `json:"timeoutMs"`
	IdempotencyKey string `json:"idempotencyKey"`
	Turn
	// Traceparent names the attempt's span, if the run is in a trace.
	Traceparent traceparent.Header `json:"traceparent,omitzero"`
	// LeaseMs is how long the lease lasts from the poll.
	LeaseMs int64 `json:"leaseMs"`
	Work
	// Parcel, if set, is where the Work is.
	Parcel *Parcel `json:"parcel,omitzero"`

	// Repo is the runner's repository that the run works on, if any, and TargetBranch the input's choice of its branch.
	Repo         string `json:"repo,omitzero"`
	TargetBranch string `json:"targetBranch,omitzero"`
	// Revision is where earlier steps left the repository, if they changed it.
	Revision *Revision `json:"revision,omitzero"`

	// Hidden are other values to keep out of logs, files and reports: the run's callback addresses.
	Hidden []string `json:"hidden,omitempty"`
	// SecretEnv holds the declared secrets, and MissingSecrets names those that the hub cannot give.
	SecretEnv      map[string]string `json:"secretEnv,omitempty"`
	MissingSecrets []string          `json:"missingSecrets,omitempty"`
}

// Work is the part of a claim that may be large.
type Work struct {
	// Input is the run's. A Handler has it as its RunParams instead.
	Input jsonx.Raw `json:"input,omitzero"`

	// Exactly one of these five is set.
	Handler *handler.Input `json:"handler,omitzero"`
	Code    *Code          `json:"code,omitzero"`
	Agent   *prompt.Parts  `json:"agent,omitzero"`
	Hook    *Hook          `json:"hook,omitzero"`
	Promote *PromoteConfig `json:"promote,omitzero"`
}

// Turn tells a step's tasks apart. Pass counts from 1, and is set in a loop. Item is an index.
type Turn struct {
	Pass int  `json:"pass,omitzero"`
	Item *int `json:"item,omitzero"`
}

// Under puts the turn after a step's name, as in draft/pass-2/item-0. It names a task's log lines and its artifacts' folder.
func (t Turn) Under(step string) string {
	if t.Pass != 0 {
		step += "/pass-" + strconv.Itoa(t.Pass)
	}
	if t.Item != nil {
		step += "/item-" + strconv.Itoa(*t.Item)
	}
	return step
}

// Code is a workflow's source, in the version that the run is pinned to.
type Code struct {
	Language string `json:"language"`
	Source   string `json:"source"`
	// Briefing is the run's run.Briefing, if it has one.
	Briefing jsonx.Raw `json:"agentRuntimePack,omitzero"`
}

// Hook is the profile that a run pinned, with the run's outputs.
type Hook struct {
	Slug        string    `json:"slug"`
	Kind        string    `json:"kind"`
	Config      jsonx.Raw `json:"config,omitzero"`
	SecretNames []string  `json:"secretNames,omitempty"`
	Params      jsonx.Raw `json:"params,omitzero"`
	Outputs     jsonx.Raw `json:"outputs,omitzero"`
}

// PromoteConfig is the Config of a promotion's errand.
type PromoteConfig struct {
	By   string `json:"by"`
	Note string `json:"note,omitzero"`
}

// Revision is a run's work after a step. It is on the remote, so any runner with the repository can go on from it.
type Revision struct {
	Step string `json:"step"`
	// Pass counts the step's earlier turns.
	Pass   int    `json:"pass,omitzero"`
	Branch string `json:"branch"`
	Commit string `json:"commit"`
}

// BranchOf names the branch that holds a run's work on its repository's remote.
func BranchOf(runID string) string { return "stepwell/" + runID }
