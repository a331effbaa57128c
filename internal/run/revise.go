package run

import (
	"context"
	"reflect"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
)

// Revise returns what a retry of an ended run takes over when it goes on under
// another version. Its unfinished children go on under their workflows' current versions.
func (s *Service) Revise(ctx context.Context, call *ops.Call, old *Run, target Target, from string, elsewhere func(*definition.Step) bool) (revised engine.Revised, err error) {
	was, err := old.Bundle(ctx)
	if err != nil {
		return revised, err
	}
	children := map[string]Target{}
	for _, step := range old.Def.Children {
		next := target.Def.Step(step.Name)
		if next == nil || next.Workflow != step.Workflow || old.State.Pin(step) == nil || old.State.Of(step).Status == engine.Completed {
			continue
		}
		if children[step.Name], err = s.Runnable(ctx, call, step.Workflow); err != nil {
			return revised, err
		}
	}
	revised = old.Revise(engine.Revision{Def: target.Def, Version: target.Version, From: from, Rebound: func(step *definition.Step) bool {
		if child, ok := children[step.Name]; ok {
			return child.Hash != old.State.Pin(step).Bundle
		}
		return s.rebound(was, target.Bundle, step)
	}}, elsewhere)
	for _, k := range revised.Kept {
		if child, ok := children[k.Step.Name]; ok && k.Pin != nil {
			k.Pin.Bundle, k.Pin.Version = child.Hash, child.Version
		}
	}
	return revised, old.Err()
}

// rebound reports whether two versions of a workflow give a step different adapters, handlers or code.
func (s *Service) rebound(was, now *workflows.Bundle, step *definition.Step) bool {
	if step.Service == "" && step.Handler == "" {
		return false
	}
	before, _ := s.Workflows.Bind(was, step)
	after, _ := s.Workflows.Bind(now, step)
	return was.Language != "" && was.Source != now.Source || !reflect.DeepEqual(before, after)
}
