package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Answer is a caller's params for one step.
type Answer struct {
	Params jsonx.Raw
	// Trace is the step's whole trace as a JSON array, or nil.
	Trace jsonx.Raw
	// unasked marks the answer of a model or a runner, which is told of a refusal on its next attempt.
	unasked bool
	flaw    string
}

// Feedback is an answer that was refused, and why.
type Feedback struct {
	Answer     jsonx.Raw              `json:"answer"`
	Violations []definition.Violation `json:"violations"`
}

// Feedback returns why an agent step's last unasked answer was refused, or nil.
func (t *Turn) Feedback(task Task) (f *Feedback) {
	if raw := t.Read(t.State.For(task).Feedback); raw != nil {
		t.fail(jsonx.Unmarshal(raw, &f))
	}
	return f
}

// SchemaRefusal is the details of a refused answer.
type SchemaRefusal struct {
	Errors     []definition.Violation `json:"errors"`
	Rejections int                    `json:"rejections,omitzero"`
	Threshold  int                    `json:"threshold,omitzero"`
}

// Explain lists violations in one line.
func Explain(violations []definition.Violation) string {
	lines := make([]string, len(violations))
	for i, v := range violations {
		lines[i] = v.String()
	}
	return strings.Join(lines, "; ")
}

// Execute answers an eligible agent step, or gives an eligible auto step its
// input. A refusal leaves the step eligible; the turn may still have counted it.
func (t *Turn) Execute(task Task, a Answer) *fault.Error {
	params, debug := a.Params, jsonx.Raw(nil)
	if bytes.Contains(params, []byte(`"_debug"`)) {
		params, debug = jsonx.Set(params, "_debug", nil), jsonx.Member(params, "_debug")
	}
	code, violations := "VALIDATION_INPUT_SCHEMA", task.InputSchema.Validate(params)
	if len(violations) == 0 {
		code, violations = "VALIDATION_OUTPUT_SCHEMA", task.OutputSchema.Validate(params)
	}
	if a.flaw != "" || len(violations) == 0 && params.Kind() != '{' {
		violations = []definition.Violation{{SchemaPath: "#/type", Keyword: "type", Params: emptyObject, Message: cmp.Or(a.flaw, "must be a JSON object")}}
	}
	if len(violations) == 0 {
		params, violations = task.Fill(params)
	}
	if len(violations) > 0 {
		a.Params = params
		return t.refuseAnswer(task, a, code, violations)
	}
	if task.Calls() && t.State.mustAsk(task.Step) {
		t.askFirst(task.Step, t.callParams(task, params))
		t.advance()
		return nil
	}
	if task.Calls() {
		t.about(task, Event{Queued: &Queued{Input: t.Keep(params), Pins: t.pins(task)}})
		return nil
	}
	warning, err := checkTrace(task.Step, a.Trace)
	if err != nil {
		return err
	}
	if task.Gate != nil && task.Item == 0 && t.State.For(task).Cleared == nil {
		// Refusing now lets the caller supply what the message lacks; once recorded, the output cannot change.
		if _, err := t.gateMessage(task.Step, func() jsonx.Raw { return params }); err != nil {
			return fault.As(err)
		}
	}
	t.produce(task, &Produced{Output: t.Keep(params), Debug: t.Keep(debug), Trace: t.Keep(a.Trace), Warning: warning})
	t.advance()
	return nil
}

func checkTrace(step *definition.Step, trace jsonx.Raw) (warning string, err *fault.Error) {
	if trace == nil {
		trace = jsonx.Raw("[]")
	}
	violations := step.TraceSchema.Validate(trace)
	if len(violations) == 0 {
		return "", nil
	}
	message := fmt.Sprintf("The trace of step %q does not fit its trace_schema: %s.", step.Name, Explain(violations))
	if step.EnforceTrace {
		return "", invalid("VALIDATION_TRACE_SCHEMA", "%s Fix the trace and call execute_step again.", message).With(SchemaRefusal{Errors: violations})
	}
	return message, nil
}

const (
	refusedKeysKept = 20
	refusedKeyRunes = 64
)

func (t *Turn) refuseAnswer(task Task, a Answer, code string, violations []definition.Violation) *fault.Error {
	refusal := invalid(code, "The params for step %q do not fit its schema: %s. Fix them and call execute_step again.", task.Name, Explain(violations))
	if task.Kind != definition.Agent {
		return refusal.With(SchemaRefusal{Errors: violations})
	}
	refused := &Refused{Code: code}
	if a.unasked {
		refused.Feedback = t.Keep(jsonx.Must(Feedback{a.Params, violations}))
	}
	for key := range jsonx.Members(a.Params) {
		if len(refused.Keys) == refusedKeysKept {
			break
		}
		// A secret that has been cut can no longer be recognised.
		t.redactText(&key)
		refused.Keys = append(refused.Keys, shorten.To(key, refusedKeyRunes))
	}
	t.about(task, Event{Refused: refused})

	count, threshold := t.State.For(task).Refusals, task.Exhaustion.Threshold
	switch {
	case count < threshold:
		return refusal.With(SchemaRefusal{Errors: violations, Rejections: count, Threshold: threshold})
	case task.Exhaustion.Default != nil:
		warning := fmt.Sprintf("Step %q was refused %d times, so its default_output was recorded in place of an answer.", task.Name, count)
		output, _ := task.Fill(task.Exhaustion.Default) // The author's own value stands if it cannot be filled.
		t.produce(task, &Produced{Output: t.Keep(output), Defaulted: true, Warning: warning})
	default:
		t.failStep(task, invalid("VALIDATION_EXHAUSTED", "Step %q was refused %d times, and has failed. The last answer: %s.", task.Name, count, Explain(violations)).
			With(struct {
				SchemaRefusal
				Last []definition.Violation `json:"last_ajv_errors"`
			}{SchemaRefusal{violations, count, threshold}, violations}))
	}
	t.advance()
	return nil
}

func (t *Turn) failStep(task Task, err *fault.Error) {
	t.about(task, Event{Failed: &Failure{Error: err}})
	if task.Item == 0 {
		t.arm = ArmComplete
		t.settled(task.Step)
	}
}

// NoteTrace records that a step has buffered trace entries, so that answering
// any other step needs no read to find out.
func (t *Turn) NoteTrace(task Task) {
	if !t.State.For(task).Traced {
		t.about(task, Event{Traced: &struct{}{}})
	}
}
