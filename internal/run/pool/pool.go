// Package pool hands agents' tasks to whichever agent asks next.
//
// A run with a ready task has one ticket, listed by when that task became ready.
// Tickets only nominate runs: the journal alone says who holds a task.
package pool

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Service serves the pool.
type Service struct{ Runs *run.Service }

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[nextIn, reply]{Spec: ops.Spec{
		Name: "next_task", Description: "Claim the oldest task that waits for any agent, then follow next_actions.",
		Method: http.MethodPost, Path: "/tasks/next", Scopes: ops.Writers, Toolset: "steps", Core: true,
	}, Handle: s.next})
	ops.Add(reg, ops.Op[releaseIn, reply]{Spec: ops.Spec{
		Name: "release_task", Description: "Give back a task that you claimed and cannot do. It goes to the back of the queue.",
		Method: http.MethodPost, Path: "/runs/{run_id}/release", Scopes: ops.Writers, Toolset: "steps",
	}, Handle: s.release})
}

// Prepare is the run.Preparer that offers the pool the agent steps of a run that nobody else will answer. It goes after the runners'.
func Prepare(_ context.Context, _ *ops.Call, req *run.Request) error {
	if !req.Attended && req.Started.Answerer == engine.ByCaller && req.Target.Def.AnsweredBy(definition.ByRun) != nil {
		req.Started.Answerer = engine.ByAnyone
	}
	return nil
}

type ticket struct {
	RunID    string     `json:"runId"`
	Workflow string     `json:"workflow"`
	Since    stamp.Time `json:"since"`
}

var tickets = store.Collection[ticket]{
	Name: "ticket", Spread: true,
	ID: func(t *ticket) string { return t.RunID },
	Indexes: func(t *ticket) store.IndexKeys {
		return store.IndexKeys{{PK: allTickets().PK, SK: t.place()}, {PK: ticketsOf(t.Workflow).PK, SK: t.place()}}
	},
}

func (t *ticket) place() string { return t.Since.String() + t.RunID }

func allTickets() store.Query { return store.Query{Index: store.Index1, PK: "tickets"} }

func ticketsOf(workflow string) store.Query {
	return store.Query{Index: store.Index2, PK: "tickets#" + workflow}
}

// Observe implements run.Observer. The entry's condition covers the run's ticket.
func (*Service) Observe(_ context.Context, call *ops.Call, c run.Change) error {
	r := c.Run
	if r.State.Start.Answerer != engine.ByAnyone && r.Def.AnsweredBy(definition.ByPool) == nil {
		return nil
	}
	_, was := c.Before.NextInPool(r.Def)
	switch _, since := r.State.NextInPool(r.Def); since {
	case was:
	case 0:
		tickets.Delete(call.Tx, r.State.ID)
	default:
		tickets.Overwrite(call.Tx, &ticket{r.State.ID, r.State.Start.Workflow, since})
	}
	return nil
}

type releaseIn struct {
	RunID string    `json:"run_id" required:"true"`
	Claim run.Claim `json:"claim" required:"true" doc:"From call_with"`
}

func (s *Service) release(ctx context.Context, call *ops.Call, in *releaseIn) (*reply, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	r.Tick()
	task := r.TakenWith(in.Claim.ID())
	if task == nil {
		return nil, run.ClaimEnded()
	}
	r.GiveBack(*task)
	const hint = "The task is back in the queue. next_task gives it again if no other is ready: stop then, and tell the user why you cannot do it."
	return &reply{Status: statusOK, ContextHint: hint, NextActions: []run.Action{run.NextTaskAction(in.Claim.Workflows(), hint)}}, r.Save(ctx)
}
