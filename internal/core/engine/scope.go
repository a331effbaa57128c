package engine

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Scope is the definition.Scope of one task.
type Scope struct {
	t    *Turn
	task Task
	// own is the output under review at the task's gate.
	own func() jsonx.Raw
	// list is the one that a gate asks about, before the step has it.
	list Value
	// pins are set for the input of a task that has been queued.
	pins *Pins
	// problem is the first value that was asked for and cannot be had.
	problem *fault.Error
}

// Scope returns what a task's conditions, templates and input map read. The zero Task stands for the workflow itself.
func (t *Turn) Scope(task Task) *Scope { return &Scope{t: t, task: task} }

// Problem returns why a value could not be read, which is the cause of any other error; or else err.
func (s *Scope) Problem(err *fault.Error) *fault.Error { return cmp.Or(s.problem, err) }

// ItemName implements definition.Scope.
func (s *Scope) ItemName() string {
	if s.task.Item == 0 {
		return ""
	}
	return s.task.ForEach.As
}

// Now implements definition.Scope.
func (s *Scope) Now() stamp.Time {
	switch {
	case s.pins != nil:
		return s.pins.Now
	case s.task.Step == nil:
		return s.t.At
	case s.task.Kind == definition.Finalizer:
		return s.t.State.EndedAt
	default:
		return s.t.ReadyAt(s.task)
	}
}

// Value is Tree, for a value that is read whole or once.
func (s *Scope) Value(root definition.Root, name, field string) jsonx.Raw {
	t := s.t
	if v, pinned := s.pins.find(definition.Source{Root: root, Name: name, Field: field}); pinned {
		return t.Read(v)
	}
	switch root {
	case definition.RootRun:
		return t.fact(name)
	case definition.RootVars:
		if name == "" {
			return t.Read(t.State.Start.Vars)
		}
		return jsonx.Member(t.Read(t.State.Start.Vars), name)
	case definition.RootParams:
		return t.Params()
	case definition.RootPass:
		return number(s.task.Pass + 1)
	case definition.RootItem, definition.RootIndex:
		return s.item(root)
	default:
	}
	step := t.Def.Step(name)
	if step == nil {
		return nil
	}
	switch st := t.State.Of(step); {
	case root == definition.RootSteps && step == s.task.Step && s.own != nil:
		s.checkSize(name, st, field)
		return s.own()
	case root == definition.RootSteps && st.Status.Settled():
		s.checkSize(name, st, field)
		return t.settledOutput(name, field)
	case root == definition.RootPrevious && st.Previous == nil:
		return jsonx.Raw("null")
	case root == definition.RootPrevious:
		s.checkSize(name, st.Previous, field)
		return withChoice(t.outputOf(st.Previous, field), st.Previous.Choice)
	case root == definition.RootCallbacks:
		return t.callback(step)
	case root == definition.RootSettlement:
		return settlement(st)
	case root == definition.RootGates:
		return t.gateValue(step)
	case root == definition.RootErrors && st.Status == Failed:
		return jsonx.Object(
			jsonx.Pair{Name: "code", Value: jsonx.Must(st.Error.Code)}, jsonx.Pair{Name: "message", Value: jsonx.Must(st.Error.Message)},
			jsonx.Pair{Name: "details", Value: orEmpty(st.Error.Details)})
	default:
		return nil
	}
}

func orEmpty(object jsonx.Raw) jsonx.Raw {
	if object == nil {
		return emptyObject
	}
	return object
}

// fact returns a member of the root run.
func (t *Turn) fact(name string) jsonx.Raw {
	switch s := t.State; {
	case name == "id":
		return jsonx.Must(s.ID)
	case name == "url":
		return jsonx.Must(s.Start.URL)
	case name == "started_at":
		return jsonx.Must(s.CreatedAt)
	case name == "status" && s.End != nil:
		return jsonx.Must(t.EndStatus())
	default:
		return nil
	}
}

// gateValue has all its members, so that reading one never fails for what a person left out.
func (t *Turn) gateValue(step *definition.Step) jsonx.Raw {
	v := t.Verdict(step)
	if v == nil {
		return nil
	}
	return jsonx.Must(struct {
		Choice  string    `json:"choice"`
		Comment string    `json:"comment"`
		By      []string  `json:"by"`
		Values  jsonx.Raw `json:"values"`
	}{v.Choice, v.Comment, v.By, orEmpty(t.Read(v.Values))})
}

func number(n int) jsonx.Raw { return strconv.AppendInt(nil, int64(n), 10) }

func (s *Scope) item(root definition.Root) jsonx.Raw {
	switch {
	case s.task.Item == 0:
		return nil
	case root == definition.RootIndex:
		return number(s.task.Item - 1)
	case s.list.IsZero():
		return s.t.itemOf(s.task.Step, s.t.State.Of(s.task.Step).Fan.List, s.task.Item)
	default:
		return s.t.itemOf(s.task.Step, s.list, s.task.Item)
	}
}

func (s *Scope) checkSize(name string, st *Step, field string) {
	if fan := s.t.State.owner(s.t.Def, st).Fan; fan != nil && !fan.fits(field) {
		s.problem = cmp.Or(s.problem, invalid("RESULTS_TOO_LARGE", "The results of step %q cannot be read at once. They take %d bytes, and the limit is %d MiB. "+
			"Read only count or failed, have each item return less, or page through get_step_output.", name, fan.size(field), MaxGathered>>20))
	}
}

// settlement returns how a completed or failed step ended, or nil.
func settlement(st *Step) jsonx.Raw {
	if st.Status != Completed && st.Status != Failed {
		return nil
	}
	return jsonx.Must(struct {
		Failed     bool `json:"failed"`
		Defaulted  bool `json:"settled_by_default"`
		Rejections int  `json:"validation_rejections"`
	}{st.Status == Failed, st.Defaulted, st.Refusals})
}

// ReadyAt returns when a task became ready. It is the same for each of its attempts.
func (t *Turn) ReadyAt(task Task) stamp.Time {
	at := max(t.State.CreatedAt, t.State.StartedAt(), t.State.For(task).Since)
	for _, i := range slices.Concat(task.Needs, task.Awaits) {
		if st := t.State.at(i); st.Status.Settled() {
			at = max(at, st.At)
		}
	}
	return at
}
