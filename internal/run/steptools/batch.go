package steptools

import (
	"cmp"
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	defaultBatch = 100
	// itemTime is kept back from the deadline, so that the reply names every run that was made.
	itemTime = 3 * time.Second
	// batchReplyBytes is how much of a reply may be prompts; later items get theirs from get_run_state.
	batchReplyBytes = 1 << 20
)

type batchIn struct {
	WorkflowID string `json:"workflow_id" required:"true"`
	Items      []Item `json:"items" required:"true" max:"5000"`
	MaxItems   int    `json:"max_items" min:"1" doc:"Default 100"`
	Parent     string `json:"parent_run_id" max:"64"`
	Policy
}

type batchOut struct {
	Started []startedItem `json:"started"`
	Failed  []failedItem  `json:"failed"`
}

type startedItem struct {
	RunID          string       `json:"run_id"`
	Key            string       `json:"idempotency_key,omitzero"`
	Params         jsonx.Raw    `json:"params"`
	Deduped        bool         `json:"deduped"`
	RunPhase       engine.Phase `json:"run_phase"`
	TerminalReason string       `json:"terminal_reason,omitzero"`
	Warnings       []string     `json:"warnings"`
	NextActions    []run.Action `json:"next_actions"`
	ContextHint    string       `json:"context_hint"`
}

type failedItem struct {
	Index     int       `json:"index"`
	Key       string    `json:"idempotency_key,omitzero"`
	Params    jsonx.Raw `json:"params"`
	Error     string    `json:"error"`
	ErrorCode string    `json:"error_code,omitzero"`
}

func (s *Service) startBatch(ctx context.Context, call *ops.Call, in *batchIn) (*batchOut, error) {
	bundle, err := s.runs.Runnable(ctx, call, in.WorkflowID)
	if err != nil {
		return nil, err
	}
	redactor, err := s.runs.Secrets.Of(ctx, call)
	if err != nil {
		return nil, err
	}
	if err := checkBatch(bundle, in); err != nil {
		return nil, err
	}
	out, size := &batchOut{}, 0
	for i, item := range in.Items {
		keyed := item
		if item.Key == "" && call.Intent != "" {
			// Items commit one by one, so a retry of the whole call must find those that did.
			keyed.Key = call.Intent + "/" + string(jsonx.Must(i))
		}
		// A run is found by its whole key, so that passes the screen. The reply repeats it, and is stored.
		key, params := redactor.Text(item.Key), run.Object(item.Params)
		e, err := s.startItem(ctx, call, bundle, keyed, in)
		if err != nil {
			known := fault.As(err)
			if known == nil {
				ops.Logger(ctx).ErrorContext(ctx, "a batch item failed", "error", err)
				known = fault.Unavailable("The item may not have started. Send it again with an idempotency_key.").Coded("ENGINE_STORE_FAILED")
			}
			out.Failed = append(out.Failed, failedItem{i, key, params, known.Message, stepCode(known.Code)})
			continue
		}
		started := startedItem{
			RunID: e.RunID, Key: key, Params: params, Deduped: *e.Deduped, RunPhase: e.RunPhase,
			Warnings: e.Warnings, NextActions: e.NextActions, ContextHint: e.ContextHint,
		}
		if e.AgentAction == stop {
			started.TerminalReason = e.ContextHint
		}
		if size += len(jsonx.Must(e.NextActions)); size > batchReplyBytes {
			started.NextActions, started.ContextHint = nil, "Call get_run_state for this run's next_actions."
		}
		out.Started = append(out.Started, started)
	}
	return out, nil
}

func checkBatch(b run.Target, in *batchIn) error {
	if limit := cmp.Or(in.MaxItems, defaultBatch); len(in.Items) > limit {
		return fault.Invalid("The batch has %d items, and max_items is %d. Split it, or raise max_items.", len(in.Items), limit).
			Coded("VALIDATION_BATCH_TOO_LARGE").With(struct {
			Count int `json:"count"`
			Max   int `json:"max_items"`
		}{len(in.Items), limit})
	}
	type failure struct {
		Index  int    `json:"index"`
		Reason string `json:"reason"`
	}
	var failures []failure
	for i, item := range in.Items {
		if violations := run.Violations(b.Def, item.Params); len(violations) > 0 {
			failures = append(failures, failure{i, engine.Explain(violations)})
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fault.Invalid("%d item(s) do not fit the workflow's params_schema, so no run was started. Fix them and send the batch again.", len(failures)).
		Coded("VALIDATION_BATCH_ITEMS").With(struct {
		Failures []failure `json:"failures"`
	}{failures})
}

// startItem commits one item by itself.
func (s *Service) startItem(ctx context.Context, call *ops.Call, b run.Target, item Item, in *batchIn) (e *Envelope, err error) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < itemTime {
		return nil, fault.Unavailable("The call ran out of time before this item started. Send it again.").Coded(ops.CodeDeadline)
	}
	err = call.Tx.DB().Update(ctx, func(tx *store.Tx) error {
		own := &ops.Call{Origin: call.Origin, Now: s.runs.Clock(), Tx: tx}
		e, err = s.startOne(ctx, own, "start_run_batch", b, item, in.Policy, in.Parent)
		return err
	})
	return e, err
}
