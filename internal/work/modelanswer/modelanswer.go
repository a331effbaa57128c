// Package modelanswer has a model answer the agent steps of runs that nobody attends, and those that ask for it.
//
// One attempt is one answer: the engine checks it and counts refusals as it does
// a caller's. A model is given no tool, so it can do nothing else, and above all
// cannot answer a gate.
package modelanswer

import (
	"context"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const codeMissing = "model_missing"

// Service decides which runs the model answers.
type Service struct {
	// Model is nil when the operator chose none.
	Model   *model.Choice
	Secrets *secrets.Service
	// LocalKey is used when the secret store holds no key.
	LocalKey string
	// InRepo reports whether a run names a repository in which a runner's agent works.
	InRepo func(ctx context.Context, call *ops.Call, req *run.Request) (bool, error)
}

// Covers reports whether the model answers the workflow's steps that have no answered_by, unless a run says otherwise.
func (s *Service) Covers(b *workflows.Bundle) bool {
	return s.Model != nil && len(b.Policy.RunnerTags) == 0 && b.Def.AnsweredBy(definition.ByRun) != nil
}

// Missing refuses a workflow that asks for a model, if there is none.
func (s *Service) Missing(b *workflows.Bundle) error {
	if step := b.Def.AnsweredBy(definition.ByModel); step != nil && s.Model == nil {
		return fault.Conflict("Step %q says answered_by: model, and the hub has no model. Ask the operator to set STEPWELL_MODEL.", step.Name).Coded(codeMissing)
	}
	return nil
}

func (s *Service) takes(ctx context.Context, call *ops.Call, req *run.Request) (bool, error) {
	if req.Attended || req.Started.Execution != (engine.Execution{}) || !s.Covers(req.Target.Bundle) {
		return false, nil
	}
	// The model has no worktree.
	inRepo, err := s.InRepo(ctx, call, req)
	return err == nil && !inRepo, err
}

// Assign is the run.Preparer that gives a run's agent steps to the model.
func (s *Service) Assign(ctx context.Context, call *ops.Call, req *run.Request) error {
	if err := s.Missing(req.Target.Bundle); err != nil {
		return err
	}
	taken, err := s.takes(ctx, call, req)
	if taken {
		req.Started.Answerer = engine.ByModel
	}
	return err
}

// Inspect is the preflight check that the model can answer the run, and within its budget.
func (s *Service) Inspect(ctx context.Context, call *ops.Call, _ control.Request, n *control.Negotiation) error {
	b := n.Run.Target.Bundle
	if err := s.Missing(b); err != nil {
		n.Block(codeMissing, "%s", err.Error())
		return nil
	}
	if taken, err := s.takes(ctx, call, &n.Run); err != nil || !taken && b.Def.AnsweredBy(definition.ByModel) == nil {
		return err
	}
	if problem := s.unenforceable(n.Run.Started.Budget); problem != "" {
		n.Block("budget_invalid", "%s", problem)
	}
	advice, err := s.Lacks(ctx, call.Tx)
	if advice != "" {
		n.Block("missing_secret", "%s", advice)
	}
	return err
}

// Lacks says how to give the model the key that it needs, or returns "" when it lacks none.
func (s *Service) Lacks(ctx context.Context, tx *store.Tx) (advice string, err error) {
	if !s.Model.NeedsKey() || s.LocalKey != "" {
		return "", nil
	}
	missing, err := s.Secrets.Missing(ctx, tx, []string{s.Model.KeyName()})
	if len(missing) > 0 {
		advice = s.keyMissing()
	}
	return advice, err
}

func (s *Service) unenforceable(budget engine.Budget) (problem string) {
	if budget.MaxCostMicros == 0 || s.Model.Price != nil {
		return ""
	}
	return fmt.Sprintf("The price of model %s is unknown, so maxCostMicros cannot limit it. Use maxTokens, or ask the operator to set STEPWELL_MODEL_PRICE.", s.Model)
}

func (s *Service) keyMissing() string {
	return fmt.Sprintf("Model %s needs the secret %s. Ask an admin to call set_secret.", s.Model, s.Model.KeyName())
}

// Key returns the model's API key, or "" when there is none.
func (s *Service) Key(ctx context.Context, tx *store.Tx) (string, error) {
	if s.Model.KeyName() == "" {
		return "", nil
	}
	key, stored, err := s.Secrets.ForStep(ctx, tx, s.Model.KeyName())
	if !stored {
		key = s.LocalKey
	}
	return strings.TrimSpace(key), err
}
