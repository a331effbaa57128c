package dispatch

import (
	"context"
	"slices"
	"sync"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
)

func (s *Service) poll(ctx context.Context, call *ops.Call, in *protocol.Poll) (*protocol.Polled, error) {
	rn, err := records.Get(ctx, call.Tx, in.RunnerID)
	if err != nil {
		return nil, err
	}
	if rn == nil || !rn.ownedBy(call.Caller) {
		return nil, fault.NotFound("This token has no runner %.64q. Register it.", in.RunnerID).Coded(protocol.CodeUnknown)
	}
	if rn.Session != in.Session {
		return nil, fault.Conflict("Another process has registered as runner %q. Give each runner on a machine its own name.", rn.Name).Coded(protocol.CodeReplaced)
	}
	out := &protocol.Polled{LeaseMs: map[string]int64{}}
	var held []protocol.Ref
	for _, ref := range in.Held {
		until, ended, err := s.renew(ctx, call, rn, ref)
		switch {
		case err != nil:
			return nil, err
		case until == 0:
			out.Lost = append(out.Lost, ref)
			continue
		case ended:
			out.Cancelled = append(out.Cancelled, ref)
		}
		held = append(held, ref)
		out.LeaseMs[ref.ClaimID] = until.Sub(call.Now).Milliseconds()
	}
	// A replay never holds a claim, with its secrets: the next poll hands it out again.
	call.Stored = *out
	if n := len(rn.Held); n > 0 && !slices.Contains(slices.Concat(in.Held, in.Dropped), rn.Held[n-1]) {
		if out.Claim, err = s.again(ctx, call, rn, rn.Held[n-1]); err != nil {
			return nil, err
		}
	}
	if out.Claim == nil && !in.Leaving && len(held) < rn.Capacity {
		if out.Claim, out.Cursor, err = s.find(ctx, call, rn, in.Cursor); err != nil {
			return nil, err
		}
	}
	if out.Claim != nil {
		held = append(held, out.Claim.Ref)
	}
	if !slices.Equal(held, rn.Held) || rn.Leaving != in.Leaving || call.Now.Sub(rn.LastHeartbeatAt) >= heartbeatWrite {
		rn.Held, rn.Leaving, rn.LastHeartbeatAt = held, in.Leaving, call.Now
		records.Put(call.Tx, rn)
	}
	return out, nil
}

// heldBy returns the task that a runner's claim is on, or nil if the claim has ended.
func (s *Service) heldBy(ctx context.Context, call *ops.Call, rn *record, ref protocol.Ref) (*run.Run, *engine.Task, error) {
	r, err := s.runs.Find(ctx, call, ref.RunID)
	if r == nil {
		return nil, nil, err
	}
	if task := r.Held(ref.ClaimID); task != nil && r.State.For(*task).Claim.Holder == rn.ID {
		return r, task, nil
	}
	return nil, nil, nil
}

// unwanted reports whether the task's run has ended without it.
func unwanted(r *run.Run, task engine.Task) bool {
	return r.State.End != nil && task.Kind != engine.ErrandKind && task.Kind != definition.Finalizer
}

// renew commits by itself, so that a race for new work never costs a lease. until is zero for a claim that has ended.
func (s *Service) renew(ctx context.Context, call *ops.Call, rn *record, ref protocol.Ref) (until stamp.Time, ended bool, err error) {
	err = s.runs.DB.Update(ctx, func(tx *store.Tx) error {
		r, task, err := s.heldBy(ctx, &ops.Call{Origin: call.Origin, Now: call.Now, Tx: tx}, rn, ref)
		if until = 0; task == nil {
			return err
		}
		ended = unwanted(r, *task)
		r.Renew(*task, rn.term())
		until = r.State.For(*task).Claim.Until
		return r.Save(ctx)
	})
	return until, ended, err
}

// again returns a claim whose reply never reached the runner, or nil if the claim has ended.
func (s *Service) again(ctx context.Context, call *ops.Call, rn *record, ref protocol.Ref) (*protocol.Claim, error) {
	r, task, err := s.heldBy(ctx, call, rn, ref)
	if task == nil {
		return nil, err
	}
	if unwanted(r, *task) {
		r.Report(*task, ref.ClaimID, engine.Result{Later: 1})
		return nil, r.Save(ctx)
	}
	r.Renew(*task, rn.term())
	return s.hand(ctx, call, rn, r, *task)
}

// find leases a task of the oldest run that the runner can serve.
func (s *Service) find(ctx context.Context, call *ops.Call, rn *record, cursor string) (_ *protocol.Claim, next string, _ error) {
	// An offer that this read counted as seen could not be overwritten blindly, so it is apart from call.Tx.
	page, err := offers.List(ctx, s.runs.DB.Begin(), store.Listing[offer]{
		Cursor: cursor, Keep: func(o *offer) bool { return rn.suits(o.Place) && slices.ContainsFunc(o.Needs, rn.meets) },
	})
	if err != nil {
		return nil, "", err
	}
	others := sync.OnceValues(func() (fleet, error) { return readFleet(ctx, call) })
	for _, o := range page.Items {
		hasRepo := rn.repo(o.Place.Repo) != ""
		if !hasRepo && o.Place.Repo != "" {
			if taken, err := elsewhere(ctx, call, o, others); err != nil {
				return nil, "", err
			} else if taken {
				continue
			}
		}
		r, err := s.runs.Open(ctx, call, o.RunID)
		if err != nil {
			ops.Logger(ctx).WarnContext(ctx, "an offered run cannot be read", "run_id", o.RunID, "error", err)
			continue
		}
		r.Tick() // A task whose deadline has passed is no longer on offer.
		// Steps and items on a repository take turns, so that each sees the last one's commit.
		if hasRepo && r.State.Outlook(r.Def).Leased {
			continue
		}
		for _, open := range r.State.Offers(r.Def) {
			if rn.meets(open.Requirement) {
				lease := r.Lease(open.Task, rn.ID, rn.term())
				if dropped, err := s.dropDisabledHook(ctx, call, r, open.Task, lease); dropped || err != nil {
					return nil, "", err
				}
				claim, err := s.hand(ctx, call, rn, r, open.Task)
				return claim, "", err
			}
		}
	}
	return nil, page.NextCursor, nil
}

// dropDisabledHook settles a hook whose profile was disabled while it waited for a runner.
func (s *Service) dropDisabledHook(ctx context.Context, call *ops.Call, r *run.Run, task engine.Task, lease *engine.Claim) (bool, error) {
	errand := r.State.Errand(task.Step)
	if errand == nil || errand.Kind != run.HookKind {
		return false, nil
	}
	outcome, err := s.HookWithdrawn(ctx, call.Tx, errand.Name)
	if outcome == nil {
		return false, err
	}
	r.Report(task, lease.ID, engine.Result{Output: jsonx.Must(outcome)})
	return true, r.Save(ctx)
}

// elsewhere reports whether an offer's repository is a real one, for a runner that lacks it.
func elsewhere(ctx context.Context, call *ops.Call, o *offer, others func() (fleet, error)) (bool, error) {
	all, err := others()
	if err != nil || all.knows(o.Place.Repo) {
		return true, err
	}
	revision, err := latest(ctx, call, o.RunID)
	return revision != nil, err
}
