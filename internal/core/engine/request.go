package engine

import (
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// request renders the input of a task whose step has a request block.
func (s *Scope) request() (jsonx.Raw, *fault.Error) {
	s.pins = s.t.State.For(s.task).Pins
	parts, err := s.task.InputMap.Resolve(s)
	if err != nil {
		return nil, s.Problem(s.task.FailedAt("request", err))
	}
	request, err := s.t.Def.RenderRequest(s.task.Step, parts, s, s.Now())
	return request, s.Problem(err)
}

// RequestError returns why a task's request cannot be made, or nil. Its CallParams are then nil.
func (t *Turn) RequestError(task Task) *fault.Error {
	if task.Request == nil || t.State.For(task).Cleared != nil {
		return nil
	}
	_, err := t.Scope(task).request()
	return err
}

// itemInput is what an input_schema checks of an item. Of a request, that is the body, or else the item.
func (t *Turn) itemInput(task Task) jsonx.Raw {
	switch {
	case task.Request == nil:
		return t.CallParams(task)
	case task.Request.HasBody:
		return jsonx.Member(t.CallParams(task), "body")
	default:
		return t.Scope(task).itemObject()
	}
}
