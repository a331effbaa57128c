package run

import (
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/traceparent"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
)

// Job is a step or an errand that is about to be claimed. Call and Run are for
// preparing it: an Effect runs after their transaction, and must not use them.
type Job struct {
	Call   *ops.Call
	Run    *Run
	Bundle *workflows.Bundle
	engine.Task
	// Errand is set when Step stands for one.
	Errand *engine.Errand
	// addresses is nil unless the run has callbacks.
	addresses *addressBook
}

// Job returns the job for one of the run's tasks.
func (r *Run) Job(ctx context.Context, task engine.Task) (Job, error) {
	bundle, err := r.Bundle(ctx)
	if err != nil {
		return Job{}, err
	}
	addresses, err := r.addresses(ctx)
	return Job{Call: r.call, Run: r, Bundle: bundle, Task: task, Errand: r.State.Errand(task.Step), addresses: addresses}, err
}

// Effect is a job that is ready to be done.
type Effect struct {
	// ReadOnly and Writes are what an adapter declares. Of a handler, neither is known.
	ReadOnly, Writes bool
	// Bytes is the size of the input that Do holds.
	Bytes int
	Do    func(ctx context.Context) engine.Result
}

// Performer does what a run asks of the world outside.
type Performer interface {
	// Prepare changes nothing. It returns a Block when it lacks what the job
	// needs, which also offers the job to runners.
	Prepare(ctx context.Context, job Job) (*Effect, *engine.Block, error)
}

// Runners knows the runners that have registered.
type Runners interface {
	// Expected reports whether any of them could take the job.
	Expected(ctx context.Context, job Job, need engine.Requirement) (bool, error)
}

// Crew is the Performer that hands each job to the one for its kind. Only Steps is required.
type Crew struct {
	Steps, Agents Performer
	// Errands are by kind.
	Errands map[string]Performer
	Runners Runners
}

// Prepare implements Performer.
func (c *Crew) Prepare(ctx context.Context, job Job) (effect *Effect, block *engine.Block, err error) {
	if nowhere := job.Addressed(func() { effect, block, err = c.delegate(ctx, job) }); nowhere != nil && block == nil {
		effect, block = nil, nowhere
	}
	if parent := job.Run.Traceparent(job.Task); effect != nil && parent != "" {
		do := effect.Do
		effect.Do = func(ctx context.Context) engine.Result { return do(traceparent.With(ctx, parent)) }
	}
	if block != nil && err == nil && c.Runners != nil {
		block.Expected, err = c.Runners.Expected(ctx, job, block.Requirement)
	}
	return effect, block, err
}

func (c *Crew) delegate(ctx context.Context, job Job) (*Effect, *engine.Block, error) {
	p, need := c.Steps, engine.Requirement{}
	switch {
	case job.Errand != nil:
		p, need = c.Errands[job.Errand.Kind], engine.Requirement{Kind: engine.NeedsErrand, Name: job.Errand.Kind}
	case job.Kind == definition.Agent:
		if p, need = nil, (engine.Requirement{Kind: engine.NeedsAgent}); job.Run.State.Answerer(job.Step) == engine.ByModel {
			p = c.Agents
		}
	}
	if p == nil {
		return nil, &engine.Block{Requirement: need, Code: "ENGINE_HANDLER_NOT_REGISTERED", Message: fmt.Sprintf("The worker cannot do %q; it is left to a runner or a caller.", job.Name)}, nil
	}
	return p.Prepare(ctx, job)
}
