package dispatch

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// These keep a journal entry small, whatever a command printed.
const (
	messageRunes = 2000
	detailsBytes = 4 << 10
)

// claimed returns the task of a claim that the caller's runner holds, or nil if the claim has ended.
func (s *Service) claimed(ctx context.Context, call *ops.Call, ref protocol.Ref) (*run.Run, *engine.Task, error) {
	r, err := s.runs.Open(ctx, call, ref.RunID)
	if err != nil {
		return nil, nil, err
	}
	task := r.Held(ref.ClaimID)
	if task == nil || !r.State.For(*task).Claim.Runner {
		return r, nil, nil
	}
	holder, err := records.Get(ctx, call.Tx, r.State.For(*task).Claim.Holder)
	if err != nil {
		return nil, nil, err
	}
	if !holder.ownedBy(call.Caller) {
		return nil, nil, fault.Forbidden("The claim is another token's. Use the token that registered its runner.")
	}
	return r, task, nil
}

func (s *Service) report(ctx context.Context, call *ops.Call, in *protocol.Report) (*protocol.Receipt, error) {
	if sum, err := hex.DecodeString(in.Commit); err != nil || len(sum) != 0 && len(sum) != 20 && len(sum) != 32 {
		return nil, fault.Invalid("commit must be a full git object name, as 40 or 64 hex digits.")
	}
	r, task, err := s.claimed(ctx, call, in.Ref)
	if task == nil {
		return &protocol.Receipt{}, err
	}
	if in.Parcel {
		call.Tx.After(func(ctx context.Context) { s.dropParcels(ctx, in.Ref) })
	}
	brief := func(text string) string { return shorten.To(text, messageRunes) }
	result := engine.Result{Output: run.Object(in.Output), Warning: brief(in.Warning), Abort: brief(in.Abort)}
	if f := in.Error; f != nil {
		result.Err = &fault.Error{
			Status: http.StatusBadGateway, Code: cmp.Or(shorten.To(f.Code, 64), "RUNNER_TASK_FAILED"), Message: brief(f.Message), Retryable: f.Retryable, RetryAfterMs: f.RetryAfterMs,
		}
		if len(f.Details) <= detailsBytes {
			result.Err.Details = f.Details
		}
	} else if in.Commit != "" && task.Kind != engine.ErrandKind {
		if err := revise(ctx, call, in.RunID, *task, in.Commit); err != nil {
			return nil, err
		}
	}
	return &protocol.Receipt{Accepted: r.Report(*task, in.ClaimID, result)}, r.Save(ctx)
}

type usageOut struct {
	protocol.Receipt
	Duplicate bool         `json:"duplicate"`
	Usage     engine.Usage `json:"usage"`
	Budget    struct {
		Exceeded bool `json:"exceeded"`
	} `json:"budget"`
}

// countedIn holds the request ids that a run has counted.
func countedIn(runID string) store.Collection[string] {
	return store.Collection[string]{Name: "counted#" + runID, ID: func(id *string) string { return *id }}
}

func (s *Service) use(ctx context.Context, call *ops.Call, in *protocol.UsageRecord) (*usageOut, error) {
	u := engine.Usage{
		PromptTokens: in.PromptTokens, CompletionTokens: in.CompletionTokens,
		TotalTokens: cmp.Or(in.TotalTokens, in.PromptTokens+in.CompletionTokens), Calls: 1, Unpriced: 1,
	}
	if in.CostMicros != nil {
		u.CostMicros, u.Unpriced = *in.CostMicros, 0
	}
	if u.TotalTokens == 0 && u.CostMicros == 0 {
		return nil, fault.Invalid("The record counts nothing. Give promptTokens, completionTokens, totalTokens or costMicros.")
	}
	r, task, err := s.claimed(ctx, call, in.Ref)
	if task == nil {
		return &usageOut{}, err
	}
	out := &usageOut{Receipt: protocol.Receipt{Accepted: true}}
	if in.RequestID != "" {
		id := digest.Of([]byte(in.RequestID))
		seen, err := countedIn(in.RunID).Get(ctx, call.Tx, id)
		if err != nil {
			return nil, err
		}
		if out.Duplicate = seen != nil; !out.Duplicate {
			countedIn(in.RunID).Put(call.Tx, &id)
		}
	}
	if !out.Duplicate {
		u.Provider, u.Model = in.Provider, in.Model
		r.Use(task.Name, u)
	}
	out.Usage, out.Budget.Exceeded = engine.TotalUsage(r.State.Usage), r.State.End != nil && r.State.End.Arm == engine.ArmBudget
	return out, r.Save(ctx)
}

// RequireClaim refuses a caller none of whose runners holds a task of the run.
func (s *Service) RequireClaim(ctx context.Context, call *ops.Call, runID string) error {
	r, err := s.runs.Open(ctx, call, runID)
	if err != nil {
		return err
	}
	for task := range r.State.Tasks(r.Def) {
		if claim := r.State.For(task).Claim; claim != nil && claim.Runner {
			if holder, err := records.Get(ctx, call.Tx, claim.Holder); err != nil || holder.ownedBy(call.Caller) {
				return err
			}
		}
	}
	return fault.Conflict("No runner of this token holds a task of the run. Send files before the task's report, or use a token with the api scope.")
}
