package dispatch

import (
	"context"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

const outputsBytes = 256 << 10

func turnOf(task engine.Task) (turn protocol.Turn) {
	if task.Loops != nil {
		turn.Pass = task.Pass + 1
	}
	if task.Item != 0 {
		turn.Item = new(task.Item - 1)
	}
	return turn
}

// hand describes a task that r has leased to rn, and saves r. It fails a task that no runner could read, and returns nil.
func (s *Service) hand(ctx context.Context, call *ops.Call, rn *record, r *run.Run, task engine.Task) (*protocol.Claim, error) {
	job, err := r.Job(ctx, task)
	if err != nil {
		return nil, err
	}
	lease, params := r.State.For(task).Claim, r.Params()
	c := &protocol.Claim{
		Ref: protocol.Ref{RunID: r.State.ID, ClaimID: lease.ID}, Workflow: r.Def.ID, Task: task.Name, TimeoutMs: lease.TimeoutMs, IdempotencyKey: r.StepKey(task),
		LeaseMs: lease.Until.Sub(call.Now).Milliseconds(), Repo: rn.repo(place(job.Bundle, r.State.Start.Execution, params).Repo),
	}
	c.Turn, c.Traceparent, c.Input = turnOf(task), r.Traceparent(task), params
	if c.Repo != "" {
		c.TargetBranch = inputText(params, "targetBranch")
		if c.Revision, err = latest(ctx, call, r.State.ID); err != nil {
			return nil, err
		}
	}
	secretNames, err := describe(c, job)
	if err != nil {
		return nil, err
	}
	c.SecretEnv = map[string]string{}
	for _, name := range secretNames {
		// A secret that cannot be decrypted fails this task, and not each poll that comes across it.
		switch value, ok, err := s.runs.Secrets.ForStep(ctx, call.Tx, name); {
		case secrets.Outage(err):
			return nil, err
		case ok && err == nil:
			c.SecretEnv[name] = value
		default:
			c.MissingSecrets = append(c.MissingSecrets, name)
		}
	}
	switch refusal, err := s.fit(ctx, c); {
	case err != nil:
		return nil, err
	case refusal != nil:
		r.Report(task, lease.ID, engine.Result{Err: refusal})
		c = nil
	}
	return c, r.Save(ctx)
}

// describe fills in what is particular to the job's kind, and returns the secrets that it may have.
func describe(c *protocol.Claim, job run.Job) (secretNames []string, err error) {
	switch r := job.Run; {
	case job.Errand != nil && job.Errand.Kind == run.PromoteErrand:
		return nil, jsonx.Unmarshal(job.Errand.Config, &c.Promote)
	case job.Errand != nil:
		c.Hook = &protocol.Hook{}
		err = jsonx.Unmarshal(job.Errand.Config, c.Hook)
		c.Hook.Outputs, _ = r.Outputs(outputsBytes)
		return c.Hook.SecretNames, err
	case job.Kind == definition.Agent:
		c.Agent = r.PromptParts(job.Task)
		c.Agent.Outputs, _ = r.Outputs(outputsBytes)
	case job.Bundle.Language != "":
		c.Code = &protocol.Code{Language: job.Bundle.Language, Source: job.Bundle.Source, Briefing: r.Briefing()}
	default:
		// A runner reaches the hub by HTTP, so there is always an origin.
		job.Addressed(func() { c.Handler, c.Input, c.Hidden = new(job.HandlerInput()), nil, job.Credentials() })
	}
	return job.SecretNames(), nil
}
