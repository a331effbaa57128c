package steptools

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// A workflow's own rules replace the standard ones, and never the fixed ones.
var (
	standardRules = []string{
		"Follow next_actions: call the tool that it names, with the arguments in call_with.",
		"Do not ask for permission between steps.",
		"Call advance_run whenever it is offered.",
	}
	fixedRules = []string{
		"At a gate, show the person gate.display unchanged, and relay the choice that they make.",
		"Never answer a gate yourself.",
		"Others may work on the same run. If your step is blocked because it is done, drop your answer and follow next_actions.",
		"If you share a step with other agents, give append_trace and execute_step a writer_nonce of your own.",
	}
	errorHandling = map[string]string{
		provideInput:        "Fix the input as errors says, and send it again.",
		resolvePrecondition: "Do the first of next_actions, then come back.",
		reportToUser:        "Show the user the error, and wait for their guidance.",
		waitForHuman:        "Wait until a person has decided, or has fixed the outside fault.",
		waitAndProceed:      "Wait retry_after seconds, then follow next_actions.",
		stop:                "Make no more calls on this run.",
	}
)

type protocolIn struct {
	WorkflowID string `json:"workflow_id" required:"true"`
}

type protocolOut struct {
	WorkflowID    string                  `json:"workflow_id"`
	Name          string                  `json:"name"`
	Description   string                  `json:"description,omitzero"`
	ParamsSchema  jsonx.Raw               `json:"params_schema,omitzero"`
	Steps         []protocolStep          `json:"steps"`
	Concurrency   *definition.Concurrency `json:"concurrency,omitzero"`
	Timeout       int                     `json:"timeout_seconds,omitzero"`
	Summary       string                  `json:"agent_steps_summary"`
	Rules         []string                `json:"rules"`
	ErrorHandling map[string]string       `json:"error_handling"`
	QuickStart    string                  `json:"quick_start"`
}

type protocolStep struct {
	ID           string             `json:"id"`
	Description  string             `json:"description"`
	Execution    definition.Kind    `json:"execution"`
	Involvement  string             `json:"agent_involvement"`
	InputSchema  jsonx.Raw          `json:"input_schema,omitzero"`
	Instructions string             `json:"instructions,omitzero"`
	DependsOn    []string           `json:"depends_on,omitempty"`
	ForEach      *forEach           `json:"for_each,omitzero"`
	Repeat       *definition.Repeat `json:"repeat,omitzero"`
	PossibleGate *possibleGate      `json:"possible_gate,omitzero"`
	Profile      string             `json:"agent_profile_instructions,omitzero"`
}

type forEach struct {
	In          *definition.Operand `json:"in"`
	Batch       int                 `json:"batch,omitzero"`
	Concurrency int                 `json:"concurrency"`
}

type possibleGate struct {
	Choices []string `json:"choices"`
	run.Inputs
}

func (s *Service) protocol(ctx context.Context, call *ops.Call, in *protocolIn) (*protocolOut, error) {
	_, bundle, err := s.runs.Workflows.Current(ctx, call.Tx, in.WorkflowID)
	if err != nil {
		return nil, err
	}
	def := bundle.Def
	out := &protocolOut{
		WorkflowID: def.ID, Name: def.Name, Description: def.Description, ParamsSchema: def.ParamsSchema.Raw(),
		Rules: slices.Concat(standardRules, fixedRules), ErrorHandling: errorHandling, Concurrency: def.Concurrency, Timeout: def.TimeoutSeconds,
		QuickStart: cmp.Or(def.Protocol.QuickStart, fmt.Sprintf("Call start_run with workflow_id %q and its params, then follow next_actions until there are none.", def.ID)),
	}
	if len(def.Protocol.Rules) > 0 {
		out.Rules = slices.Concat(def.Protocol.Rules, fixedRules)
	}
	yours := 0
	for _, step := range def.Steps {
		p := protocolStep{
			ID: step.Name, Description: step.Description, Execution: step.Kind, Involvement: involvement(step), Repeat: step.Repeat,
			InputSchema: cmp.Or(step.InputSchema, step.OutputSchema).Raw(), Instructions: step.Instructions, DependsOn: step.DependsOn, Profile: def.Profiles[step.Profile],
		}
		if step.Kind == definition.Agent {
			yours++
		}
		if f := step.ForEach; f != nil {
			p.ForEach = &forEach{f.In, f.Batch, f.Concurrency}
		}
		if step.Gate != nil {
			p.PossibleGate = &possibleGate{step.Gate.Choices, run.Inputs{Form: step.Gate.Form.Raw(), Edit: step.Gate.Edit}}
			if step.Gate.Branch {
				p.Involvement += " Other branches go on meanwhile."
			}
		}
		out.Steps = append(out.Steps, p)
	}
	out.Summary = fmt.Sprintf("You answer %d of the %d steps; the engine runs the rest.", yours, len(def.Steps))
	return out, nil
}

// involvement tells an agent what a step asks of it.
func involvement(step *definition.Step) string {
	var text string
	switch {
	case step.Wait != nil:
		text = "None: the run waits " + step.Wait.String() + ", and then goes on by itself."
	case step.Kind == definition.Child:
		text = fmt.Sprintf("It runs workflow %q as a child run, whose agent steps and gates next_actions offers: send the run_id that call_with gives.", step.Workflow)
	case step.Kind != definition.Agent:
		text = "None: the engine runs it."
	case step.AnsweredBy == definition.ByPool:
		text = "Whichever agent claims it with next_task answers it, with the claim that call_with gives."
	case step.AnsweredBy != definition.ByRun:
		text = "None: a " + step.AnsweredBy + " answers it."
	case step.ForEach != nil:
		text = "You answer it with execute_step, once for each item: send the item that call_with gives."
	default:
		text = "You answer it with execute_step."
	}
	if step.Kind == definition.Agent && step.Loops != nil {
		text += " It may come back with feedback: send the pass that call_with gives."
	}
	if step.Kind == definition.Agent && step.TimeoutSeconds > 0 {
		text += fmt.Sprintf(" It fails unless it is answered within %d s.", step.TimeoutSeconds)
	}
	if step.Gate != nil {
		text += " A person then decides at its gate."
	}
	if step.Repeat != nil {
		text += fmt.Sprintf(" It may send the run back to step %q, for at most %d passes.", step.Repeat.From, step.Repeat.Max)
	}
	return text
}
