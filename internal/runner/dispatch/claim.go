package dispatch

import (
	"context"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Claim is a leased task, with all that it takes to do it. It names nothing to execute: the runner's own file does.
type Claim struct {
	Ref
	Workflow       string `json:"workflow"`
	Task           string `json:"task"`
	TimeoutMs      int64  `json:"timeoutMs"`
	IdempotencyKey string `json:"idempotencyKey"`
	// LeaseMs is how long the lease lasts from the poll.
	LeaseMs int64 `json:"leaseMs"`
	// Input is the run's. A Handler has it as its RunParams instead.
	Input jsonx.Raw `json:"input,omitzero"`

	// Exactly one of these five is set.
	Handler *handler.Input `json:"handler,omitzero"`
	Code    *Code          `json:"code,omitzero"`
	Agent   *AgentStep     `json:"agent,omitzero"`
	Hook    *Hook          `json:"hook,omitzero"`
	Promote *PromoteConfig `json:"promote,omitzero"`

	// Repo is the runner's repository that the run works on, if any, and TargetBranch the input's choice of its branch.
	Repo         string `json:"repo,omitzero"`
	TargetBranch string `json:"targetBranch,omitzero"`
	// Revision is where earlier steps left the repository, if they changed it.
	Revision *Revision `json:"revision,omitzero"`

	// SecretEnv holds the declared secrets, and MissingSecrets names those that the hub cannot give.
	SecretEnv      map[string]string `json:"secretEnv,omitempty"`
	MissingSecrets []string          `json:"missingSecrets,omitempty"`
}

// Code is a workflow's source, in the version that the run is pinned to.
type Code struct {
	Language string `json:"language"`
	Source   string `json:"source"`
	// Briefing is the run's runs.Briefing, if it has one.
	Briefing jsonx.Raw `json:"agentRuntimePack,omitzero"`
}

// AgentStep is a step for an agent to answer.
type AgentStep struct {
	Description  string    `json:"description"`
	Profile      string    `json:"profile,omitzero"`
	Instructions string    `json:"instructions,omitzero"`
	Prompt       string    `json:"prompt,omitzero"`
	Schema       jsonx.Raw `json:"schema,omitzero"`
	// Outputs are those of the steps before it.
	Outputs  jsonx.Raw        `json:"outputs,omitzero"`
	Feedback *engine.Feedback `json:"feedback,omitzero"`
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

const outputsBytes = 256 << 10

// hand describes a task that r has leased to rn, and saves r.
func (s *Service) hand(ctx context.Context, call *ops.Call, rn *record, r *run.Run, task engine.Task) (*Claim, error) {
	job, err := r.Job(ctx, task)
	if err != nil {
		return nil, err
	}
	lease, params := r.State.For(task).Claim, r.Params()
	c := &Claim{
		Ref: Ref{r.State.ID, lease.ID}, Workflow: r.Def.ID, Task: task.Name, TimeoutMs: lease.TimeoutMs, IdempotencyKey: r.StepKey(task), Input: params,
		LeaseMs: lease.Until.Sub(call.Now).Milliseconds(), Repo: rn.repo(place(job.Bundle, r.State.Start.Execution, params).Repo),
	}
	if c.Repo != "" {
		c.TargetBranch = inputText(params, "targetBranch")
		if c.Revision, err = latest(ctx, call, r.State.ID); err != nil {
			return nil, err
		}
	}
	secretNames, err := c.describe(job)
	if err != nil {
		return nil, err
	}
	c.SecretEnv = map[string]string{}
	for _, name := range secretNames {
		// A secret that cannot be decrypted fails this task, and not each poll that comes across it.
		switch value, ok, err := s.runs.Secrets.Value(ctx, call.Tx, name); {
		case secrets.Outage(err):
			return nil, err
		case ok && err == nil:
			c.SecretEnv[name] = value
		default:
			c.MissingSecrets = append(c.MissingSecrets, name)
		}
	}
	return c, r.Save(ctx)
}

// describe fills in what is particular to the job's kind, and returns the secrets that it may have.
func (c *Claim) describe(job run.Job) (secretNames []string, err error) {
	switch r := job.Run; {
	case job.Errand != nil && job.Errand.Kind == run.PromoteErrand:
		return nil, jsonx.Unmarshal(job.Errand.Config, &c.Promote)
	case job.Errand != nil:
		c.Hook = &Hook{}
		err = jsonx.Unmarshal(job.Errand.Config, c.Hook)
		c.Hook.Outputs, _ = r.Outputs(outputsBytes)
		return c.Hook.SecretNames, err
	case job.Step.Kind == definition.Agent:
		a := r.StepAction(job.Task)
		c.Agent = &AgentStep{
			Description: job.Step.Description, Profile: a.Profile, Instructions: a.Instructions, Prompt: a.Prompt, Schema: a.InputSchema, Feedback: r.Feedback(job.Task),
		}
		c.Agent.Outputs, _ = r.Outputs(outputsBytes)
	case job.Bundle.Language != "":
		c.Code = &Code{job.Bundle.Language, job.Bundle.Source, r.Briefing()}
	default:
		c.Handler, c.Input = new(job.HandlerInput()), nil
	}
	return job.SecretNames(), nil
}
