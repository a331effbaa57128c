package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Clearance is a go-ahead for a step that asks first. It covers one performance.
type Clearance struct {
	Choice string `json:"choice"`
	// Input is what the person was shown, and so what every attempt sends.
	Input Value `json:"input,omitzero"`
	// Verdict is set when an earlier run gave the go-ahead.
	Verdict *Verdict `json:"verdict,omitzero"`
}

// mustAsk reports whether a step waits for a go-ahead before it is performed.
func (s *State) mustAsk(step *definition.Step) bool {
	st := s.Of(step)
	return step.Gate != nil && st.Cleared == nil && (step.AsksFirst() || st.Withheld)
}

// Blocker returns the oldest open question that holds back the whole run, or nil.
func (s *State) Blocker() *Question {
	if i := slices.IndexFunc(s.Open, func(q *Question) bool { return !q.Branch }); i >= 0 {
		return s.Open[i]
	}
	return nil
}

// defersGate reports whether a step's branch gate is open already, or must wait for a turn that has room for it.
func (t *Turn) defersGate(step *definition.Step) bool {
	if step.Gate == nil || !step.Gate.Branch {
		return false
	}
	if t.State.Of(step).Status == Gated {
		return t.State.asksAbout(step) || !t.hasRoom()
	}
	return t.State.mustAsk(step) && t.Eligible(step) && !t.hasRoom()
}

// askGate opens a step's gate, or fails the step if nobody could decide it.
func (t *Turn) askGate(step *definition.Step, asked *Asked, message string) {
	var err *fault.Error
	if asked.Approvers, err = t.approvers(step, asked.Before); err != nil {
		t.failStep(t.State.Task(step), err)
		return
	}
	if !asked.Before && asked.Input.IsZero() && (step.Loops != nil || step.Gate.Edit) {
		asked.Input = t.placeApart(t.Glimpse(step)) // The card outlasts the pass, and a correction.
	}
	// The steps after a gate that is asked again may be kept ones, which would hold nothing back.
	again := t.State.Of(step).Kept
	asked.Kind, asked.Branch = KindGate, step.Gate.Branch && !again
	fan := t.State.Of(t.Holder(step)).Fan
	shownInPart := fan != nil && fan.size("") > editableBytes
	asked.Fixed = step.Gate.Edit && (asked.Input.IsZero() || shownInPart || again && (t.keptAfter(step) || step.AsksFirst()))
	t.ask(step.Name, asked, message, step.Gate.TimeoutSeconds)
}

// keptAfter reports whether a retry has kept work that a correction at the step, or another pass, would come too late for.
func (t *Turn) keptAfter(step *definition.Step) bool {
	for i, later := range t.Def.Downstream(step.Feeds...) {
		if later && t.State.at(i).Status != Pending && t.State.at(i).Status != Skipped {
			return true
		}
	}
	return false
}

// askFirst opens the gate of a step that has not been performed. input is nil unless the step calls something.
func (t *Turn) askFirst(step *definition.Step, input jsonx.Raw) {
	// The card shows the whole call, so a message that needs the step's output hides nothing by its absence.
	message, err := t.gateMessage(step, func() jsonx.Raw { return nil })
	if err != nil {
		message = step.Description
	}
	t.askGate(step, &Asked{Before: true, Input: t.Keep(input)}, message)
}

// Withhold takes back a claimable step whose adapter says that it writes, if its
// gate has yet to be asked. It reports whether it did.
func (t *Turn) Withhold(step *definition.Step) bool {
	if step.Gate == nil || step.Gate.Ask != "" || t.State.Of(step).Cleared != nil {
		return false
	}
	t.emit(Event{Step: step.Name, Withheld: &struct{}{}})
	t.advance()
	return true
}

const inputsShown = 100

// Subject returns what a question is about: a gate's output or call, or else {}.
func (t *Turn) Subject(q *Question) jsonx.Raw {
	if q.Kind != KindGate {
		return emptyObject
	}
	step := t.Def.Step(q.Step)
	switch {
	case q.Before:
	case q.Input.IsZero():
		return t.Glimpse(step)
	default:
		return withChoice(t.Read(q.Input), cmp.Or(q.Decision, &Decision{}).Choice)
	}
	call := struct {
		Service   string      `json:"service,omitzero"`
		Method    string      `json:"method,omitzero"`
		Operation string      `json:"operation,omitzero"`
		Handler   string      `json:"handler,omitzero"`
		Workflow  string      `json:"workflow,omitzero"`
		Input     jsonx.Raw   `json:"input,omitzero"`
		Prompt    string      `json:"prompt,omitzero"`
		Items     []jsonx.Raw `json:"items,omitzero"`
		MoreItems int         `json:"more_items,omitzero"`
		// Inputs are those of the first items.
		Inputs []jsonx.Raw `json:"inputs,omitempty"`
	}{Service: step.Service, Method: step.Method, Operation: step.Operation, Handler: step.Handler, Workflow: step.Workflow, Input: t.Read(q.Input)}
	if step.Request != nil {
		call.Method, call.Operation = "", "" // The input has the method and the path.
	}
	if step.ForEach != nil {
		call.Items, call.MoreItems = firstOf(jsonx.Elements(call.Input))
		for n := range min(countItems(step, len(t.elements(q.Input))), inputsShown) {
			if step.Kind != definition.Agent && q.Pass == t.State.Of(step).Pass {
				call.Inputs = append(call.Inputs, itemParams(&Scope{t: t, task: Task{step, q.Pass, n + 1}, list: q.Input}))
			}
		}
		call.Inputs, _ = firstOf(call.Inputs)
		call.Input = nil
	} else if step.Kind == definition.Agent {
		call.Prompt = t.Prompt(t.State.Task(step))
	}
	return jsonx.Must(call)
}

// SubjectSize returns about how long Subject's result is, without reading it.
func (t *Turn) SubjectSize(q *Question) int {
	if q.Kind != KindGate || q.Before || !q.Input.IsZero() {
		return q.Input.Len()
	}
	return t.OutputSize(t.Def.Step(q.Step))
}

func (t *Turn) openGate(step *definition.Step) error {
	message, err := t.gateMessage(step, func() jsonx.Raw { return t.Preview(step) })
	if err != nil {
		return err
	}
	t.askGate(step, &Asked{}, message)
	return nil
}

// askAgain opens a gate whose approval an earlier run has spent. While it is open, nothing starts.
func (t *Turn) askAgain() {
	for _, step := range t.Def.Gates {
		if st := t.State.Of(step); st.Status == Gated && st.Kept && t.State.moving() && t.openGate(step) != nil {
			t.askGate(step, &Asked{}, step.Description)
		}
	}
}

// passGate carries out the choice that was made at a gate. input is what a go-ahead releases, if the gate asks first.
func (t *Turn) passGate(step *definition.Step, q *Question, d *Decision, input Value) {
	proceeds := step.Gate.Proceeds(d.Choice)
	switch {
	case q.Before && proceeds:
		t.emit(Event{Step: step.Name, Cleared: &Clearance{Choice: d.Choice, Input: input}})
		return
	case q.Before && (step.ChoiceRead || step.Repeat != nil):
		// The step completes, so that conditions can read the choice.
		t.emit(Event{Step: step.Name, Produced: &Produced{
			Output: Value{JSON: emptyObject}, Choice: d.Choice, Warning: fmt.Sprintf("Step %q was answered %q, so it was not performed.", step.Name, d.Choice),
		}})
	}
	switch {
	case t.goBack(step):
	case !proceeds && !step.ChoiceRead:
		reason := fmt.Sprintf("Step %q was answered %q by %s, which is no go-ahead.", step.Name, d.Choice, cmp.Or(d.By, "its gate's timeout"))
		if d.Choice == ChoiceReject {
			reason = fmt.Sprintf("Step %q was rejected by %s.", step.Name, cmp.Or(d.By, "its gate's timeout"))
		}
		t.end(&Ended{Phase: PhaseAborted, Arm: ArmRejected, Step: step.Name, Reason: reason})
	default:
		t.arm = ArmGateComplete
		if d.Via == ViaExpiry {
			t.arm = ArmExpiryDefault
		}
		t.stopAfterRefusals()
		t.settled(step)
	}
}

// choice returns the answer at a completed step's gate.
func (t *Turn) choice(gate *definition.Step) (choice string) {
	st := t.State.Of(gate)
	if st.Choice == "" {
		// Format 1 kept a retry's choices inside its outputs.
		_ = jsonx.Unmarshal(jsonx.Member(t.Read(st.Output), "choice"), &choice) // What is no text is no go-ahead.
	}
	return cmp.Or(st.Choice, choice)
}

// refused reports whether a step's gate was answered with anything but a go-ahead.
func (t *Turn) refused(step *definition.Step) bool {
	return step.Gate != nil && t.State.Of(step).Status == Completed && !step.Gate.Proceeds(t.choice(step))
}

// stopAfterRefusals skips what no go-ahead covers. It goes by the state and not
// by the decision, so it also holds in a retry that has kept the refusal.
func (t *Turn) stopAfterRefusals() {
	if t.State.End != nil {
		return
	}
	var skipped []*definition.Step
	for _, gate := range t.Def.Gates {
		if !t.refused(gate) {
			continue
		}
		for _, i := range t.Def.Stops(gate, t.choice(gate)) {
			step, st := t.Def.Steps[i], t.State.at(i)
			underWay := st.outlivesEnd() && (st.Fan == nil || len(st.Fan.Open) > 0)
			if !st.Status.Settled() && !underWay && !t.State.asksAbout(step) {
				t.emit(Event{Step: step.Name, Skipped: &Skip{Kind: SkipNoGoAhead, BlockingDeps: []BlockingDep{{gate.Name, Completed}}}})
				skipped = append(skipped, step)
			}
		}
	}
	for _, step := range skipped {
		t.settled(step)
	}
}

// finalRefusal returns a gate that was refused and after which no step has run, or nil.
func (t *Turn) finalRefusal() *definition.Step {
	for _, gate := range t.Def.Gates {
		if !t.refused(gate) {
			continue
		}
		ran := false
		for i, later := range t.Def.Downstream(gate.Feeds...) {
			status := t.State.at(i).Status
			ran = ran || later && t.Def.Steps[i].Kind != definition.Guard && (status == Completed || status == Failed)
		}
		if !ran {
			return gate
		}
	}
	return nil
}
