package steptools

import (
	"bytes"
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Item is what one run starts with.
type Item struct {
	Params jsonx.Raw `json:"params"`
	Key    string    `json:"idempotency_key" max:"512" doc:"A repeated key gives the same run"`
}

// Policy says what a key that already has a run does.
type Policy struct {
	OnLive     string `json:"on_live_match" enum:"use_existing,fail"`
	OnTerminal string `json:"on_terminal_match" enum:"reuse,reject,rerun,rerun_if_failed"`
}

type startIn struct {
	WorkflowID string `json:"workflow_id" required:"true"`
	Item
	Policy
}

func (s *Service) start(ctx context.Context, call *ops.Call, in *startIn) (*Envelope, error) {
	bundle, err := s.runs.Runnable(ctx, call, in.WorkflowID)
	if err != nil {
		return nil, err
	}
	if violations := run.Violations(bundle.Def, in.Params); len(violations) > 0 {
		return nil, fault.Invalid("The params do not fit the workflow's params_schema: %s. Fix them and call start_run again.", engine.Explain(violations)).
			Coded("VALIDATION_INPUT_SCHEMA").With(engine.SchemaRefusal{Errors: violations})
	}
	return s.startOne(ctx, call, "start_run", bundle, in.Item, in.Policy, "")
}

// startOne starts a run, or returns the one that the item's key already has.
func (s *Service) startOne(ctx context.Context, call *ops.Call, command string, b run.Target, item Item, policy Policy, parent string) (*Envelope, error) {
	started := engine.Started{Key: item.Key, Parent: parent}
	key := run.Key{Scope: b.Def.ID, Name: item.Key}
	if item.Key != "" {
		matched, err := s.runs.Keyed(ctx, call, key)
		if err != nil {
			return nil, err
		}
		if matched != nil {
			if rerun, err := policy.decide(matched); err != nil {
				return nil, err
			} else if !rerun {
				return deduped(command, matched, item.Params)
			}
			started.RerunOf = matched.State.ID
		}
	}
	r, err := s.runs.Start(ctx, call, run.Request{Target: b, Params: item.Params, Started: started, Attended: true})
	if err != nil {
		return nil, err
	}
	if item.Key != "" {
		r.TakeKey(key)
	}
	t := news(command, r)
	t.base.Deduped, t.base.RerunOf, t.base.Warnings = new(false), started.RerunOf, s.runs.Workflows.Missing(b.Bundle)
	return t.tell(r)
}

func (p Policy) decide(matched *run.Run) (rerun bool, err error) {
	phase := matched.State.Phase()
	details := struct {
		RunID string       `json:"existingRunId"`
		Phase engine.Phase `json:"run_phase"`
	}{matched.State.ID, phase}
	switch open := matched.State.End == nil; {
	case open && p.OnLive == "fail":
		return false, fault.Conflict("Run %s is still open under this key. Drive that run, or use another key.", details.RunID).
			Coded("STATE_RUN_ALREADY_ACTIVE").With(details)
	case open:
		return false, nil
	case p.OnTerminal == "reject":
		return false, fault.Conflict("Run %s has already used this key. Use another key, or on_terminal_match: rerun.", details.RunID).
			Coded("STATE_IDEMPOTENCY_KEY_USED").With(details)
	default:
		return p.OnTerminal == "rerun" || p.OnTerminal == "rerun_if_failed" && !matched.State.End.Succeeded(), nil
	}
}

func deduped(command string, r *run.Run, params jsonx.Raw) (*Envelope, error) {
	t := news(command, r)
	t.base.Deduped = new(true)
	if r.State.End == nil {
		t.base.Warnings = append(t.base.Warnings, "This idempotency_key already has an open run; this is that run.")
	}
	// Params that cannot be filled come back as they are, and so differ.
	params, _ = r.Def.ParamsSchema.Fill(run.Object(params))
	if params = jsonx.Must(params); !bytes.Equal(params, r.Params()) && definition.EvidenceHash(params) != definition.EvidenceHash(r.Params()) {
		t.base.Warnings = append(t.base.Warnings, fmt.Sprintf("The params differ from those of run %s, which keeps its own.", r.State.ID))
	}
	e, err := t.tell(r)
	e.unfinished = nil
	return e, err
}
