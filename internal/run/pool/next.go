package pool

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	statusOK = "ok"
	// nominees is how many runs one look considers.
	nominees     = 64
	outputsBytes = 32 << 10
)

type nextIn struct {
	Workflows   []string `json:"workflows" max:"20" doc:"Default: all"`
	WaitSeconds float64  `json:"waitSeconds" min:"0" doc:"20 at most"`
}

type reply struct {
	Status      string       `json:"status"`
	RunID       string       `json:"run_id,omitzero"`
	Task        *taskView    `json:"task"`
	Warnings    []string     `json:"warnings,omitempty"`
	ContextHint string       `json:"context_hint"`
	NextActions []run.Action `json:"next_actions"`
	// AskAgain is no next action, so that an agent which follows those comes to an end with the queue.
	AskAgain *run.Instruction `json:"ask_again,omitzero"`
}

type taskView struct {
	Workflow  string     `json:"workflow"`
	Title     string     `json:"title,omitzero"`
	Step      string     `json:"step"`
	Claim     run.Claim  `json:"claim"`
	ExpiresAt stamp.Time `json:"claim_expires_at"`
	Deadline  stamp.Time `json:"deadline,omitzero"`
	// A step with no prompt to pick its data comes with the run's. get_step_output reads what is omitted.
	RunParams      jsonx.Raw `json:"run_params,omitzero"`
	Outputs        jsonx.Raw `json:"outputs,omitzero"`
	OutputsOmitted []string  `json:"outputs_omitted,omitempty"`
}

// next commits its claim apart from call.Tx, so that the loser of a race can turn to another run.
// A claim whose reply is lost comes back with its idempotency key, or else when it expires.
func (s *Service) next(ctx context.Context, call *ops.Call, in *nextIn) (out *reply, err error) {
	workflows := slices.Compact(slices.Sorted(slices.Values(in.Workflows)))
	for _, id := range workflows {
		// A misspelt name would look like an empty queue for ever.
		if _, _, err := s.Runs.Workflows.Current(ctx, call.Tx, id); err != nil {
			return nil, err
		}
	}
	wait := time.Duration(min(in.WaitSeconds, run.MaxWait.Seconds()) * float64(time.Second))
	err = call.Poll(ctx, wait, nil, func() (_ bool, err error) {
		out, err = s.look(ctx, call, workflows)
		return out != nil, err
	})
	if out == nil {
		out = &reply{
			Status: statusOK, AskAgain: new(run.NextTaskAction(workflows, "").Instruction),
			ContextHint: "No task is ready. To wait for more, call next_task as ask_again shows. If you were only to empty the queue, you are done.",
		}
	}
	return out, err
}

// look claims a task, or returns nil if none is ready. A lost race is never taken for that.
func (s *Service) look(ctx context.Context, call *ops.Call, workflows []string) (*reply, error) {
	for round := 0; ; round++ {
		list, err := s.nominate(ctx, workflows)
		if err != nil {
			return nil, err
		}
		// If every nominee turns out to be taken, a full list has more behind it.
		again := false
		for i := range list {
			out, err := s.claim(ctx, call, list[i].RunID, workflows)
			switch {
			case err == nil && out != nil:
				return out, nil
			case errors.Is(err, store.ErrConflict):
				// The other losers are on their way to the next in line.
				rest := list[i+1:]
				rand.Shuffle(len(rest), func(a, b int) { rest[a], rest[b] = rest[b], rest[a] })
				again = true
			case errors.Is(err, errUnreadable):
			case err != nil:
				return nil, err
			default:
				again = again || len(list) == nominees
			}
		}
		if !again {
			return nil, nil
		}
		if err := store.Backoff(ctx, round); err != nil {
			return nil, err
		}
	}
}

// nominate returns the oldest tickets.
func (s *Service) nominate(ctx context.Context, workflows []string) (list []*ticket, err error) {
	var queries []store.Query
	for _, id := range workflows {
		queries = append(queries, ticketsOf(id))
	}
	if queries == nil {
		queries = append(queries, allTickets())
	}
	for _, q := range queries {
		q.Limit = nominees
		page, err := tickets.List(ctx, s.Runs.DB.Begin(), store.Listing[ticket]{Query: q})
		if err != nil {
			return nil, err
		}
		list = append(list, page.Items...)
	}
	slices.SortFunc(list, func(a, b *ticket) int { return strings.Compare(a.place(), b.place()) })
	return list[:min(len(list), nominees)], nil
}

// errUnreadable is for one run's trouble, which must not stop the queue behind it.
var errUnreadable = errors.New("the run cannot be read")

// claim makes one try at a run's oldest ready task. It returns nil if the run has none.
func (s *Service) claim(ctx context.Context, call *ops.Call, runID string, workflows []string) (out *reply, err error) {
	own := &ops.Call{Origin: call.Origin, Now: s.Runs.Clock(), Tx: s.Runs.DB.Begin(), Redactor: call.Redactor}
	r, err := s.Runs.Open(ctx, own, runID)
	if err == nil {
		r.Tick()
		if task, since := r.State.NextInPool(r.Def); since != 0 {
			out = hand(r, task, run.NewClaim(r.Take(task).ID, workflows))
		}
		err = r.Err()
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		ops.Logger(ctx).WarnContext(ctx, "a run in the pool cannot be read", "run_id", runID, "error", err)
		return nil, errUnreadable
	}
	if err := r.Save(ctx); err != nil {
		return nil, err
	}
	if out != nil {
		call.RunID = runID
	}
	return out, own.Tx.Commit(ctx)
}

// hand describes a claimed task to an agent that knows nothing of its run.
func hand(r *run.Run, task engine.Task, claim run.Claim) *reply {
	st := r.State.For(task)
	view := &taskView{
		Workflow: r.State.Start.Workflow, Title: r.State.Start.Title, Step: task.Name,
		Claim: claim, ExpiresAt: st.Taken.Until, Deadline: st.Posting.Deadline,
	}
	if task.Prompt == nil {
		view.RunParams = r.Params()
		view.Outputs, view.OutputsOmitted = r.Outputs(outputsBytes)
	}
	out := &reply{
		Status: statusOK, RunID: r.State.ID, Task: view, NextActions: []run.Action{r.ClaimedAction(task, claim)},
		ContextHint: "The task is yours: follow next_actions, and keep claim in the call.",
	}
	if gaps := r.Gaps(task); gaps != "" {
		out.Warnings = []string{gaps}
	}
	return out
}
