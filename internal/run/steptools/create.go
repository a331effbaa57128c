package steptools

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

type createIn struct {
	Steps    []planStep            `json:"steps" doc:"Your steps, run in this order"`
	Metadata planMetadata          `json:"metadata"`
	Workflow *workflows.Submission `json:"workflow" alias:"definition" doc:"{source: YAML, files?}, or a hub definition"`
	// Submission takes a definition that is sent as the whole body.
	workflows.Submission
	// Extensions is declared only to be refused: a plan that expects code must not run without it.
	Extensions jsonx.Raw `json:"extensions" type:"any" unlisted:"true"`
}

type planStep struct {
	ID                string    `json:"id" required:"true"`
	Description       string    `json:"description" required:"true"`
	DependsOn         []string  `json:"depends_on"`
	InputSchema       jsonx.Raw `json:"input_schema"`
	LLMTimeoutSeconds *int      `json:"llm_timeout_seconds" unlisted:"true"`
	StructuredOutput  string    `json:"structured_output" unlisted:"true"`
	AgentProfile      jsonx.Raw `json:"agent_profile" type:"any" unlisted:"true"`
	Extensions        jsonx.Raw `json:"extensions" type:"any" unlisted:"true"`
}

type planMetadata struct {
	Name            string `json:"name"`
	Description     string `json:"description"`
	TaskDescription string `json:"task_description"`
	Model           string `json:"model" unlisted:"true"`
	Agent           string `json:"agent" unlisted:"true"`
}

type createOut struct {
	Envelope
	Workflow *workflows.Described `json:"workflow,omitzero"`
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *createIn) (*createOut, error) {
	if in.Workflow != nil && in.Steps != nil {
		return nil, fault.Invalid("Give steps or workflow, not both.").Coded(ops.CodeInvalidArguments)
	}
	if sub := in.submission(); sub != nil {
		return s.register(ctx, call, sub)
	}
	if in.Steps == nil {
		return nil, fault.Invalid("Give steps, for a plan of your own, or workflow, to register a definition.").Coded(ops.CodeInvalidArguments)
	}
	def, problems := in.plan()
	if len(problems) > 0 {
		return refusePlan(call, problems), nil
	}
	// A plan that is known keeps whatever an admin has since decided about it.
	bundle, err := s.runs.Runnable(ctx, call, def.ID)
	if known := fault.As(err); known != nil && known.Code == "workflow_not_found" {
		bundle = run.Target{Bundle: workflows.Plan(def), Version: 1}
		_, err = s.runs.Workflows.Save(ctx, call.Tx, bundle.Bundle, call.Caller.Name, call.Now)
	}
	if err != nil {
		return nil, err
	}
	e, err := s.startOne(ctx, call, "create_workflow", bundle, Item{}, Policy{}, "")
	if err != nil {
		return nil, err
	}
	e.Data.WorkflowID = def.ID
	if in.hasFields() {
		e.Warnings = append(e.Warnings, "A workflow's fields were ignored beside steps. A plan's name and description go in metadata.")
	}
	return &createOut{Envelope: *e}, nil
}

func (in *createIn) plan() (*definition.Definition, []string) {
	plan := definition.Plan{Name: in.Metadata.Name, Description: in.Metadata.Description, TaskDescription: in.Metadata.TaskDescription}
	var problems []string
	if in.Extensions != nil {
		problems = append(problems, "A plan cannot have extensions; they need a registered workflow file.")
	}
	for _, step := range in.Steps {
		planned := definition.PlanStep{ID: step.ID, Description: step.Description, DependsOn: step.DependsOn, InputSchema: step.InputSchema, StructuredOutput: step.StructuredOutput}
		if step.AgentProfile != nil || step.Extensions != nil {
			problems = append(problems, fmt.Sprintf("Step %q: agent_profile and extensions need a registered workflow file.", step.ID))
		}
		if seconds := step.LLMTimeoutSeconds; seconds != nil && *seconds < 1 {
			problems = append(problems, fmt.Sprintf("Step %q: llm_timeout_seconds must be 1 or more.", step.ID))
		} else if seconds != nil {
			planned.LLMTimeoutSeconds = *seconds
		}
		plan.Steps = append(plan.Steps, planned)
	}
	def, refused := definition.FromPlan(plan)
	return def, append(problems, refused...)
}

func refusePlan(call *ops.Call, problems []string) *createOut {
	call.Refused = true
	return &createOut{Envelope: Envelope{
		Command: "create_workflow", Status: statusError, Errors: problems, AgentAction: provideInput,
		ContextHint: "Nothing was registered. Fix what errors lists, and call create_workflow again.", restStatus: http.StatusBadRequest,
	}}
}

// submission returns the definition that the call carries, in workflow or beside it, or nil.
func (in *createIn) submission() *workflows.Submission {
	if in.Workflow != nil {
		return &workflows.Submission{Slug: cmp.Or(in.Workflow.Slug, in.Slug), KeepFields: in.Workflow.KeepFields || in.KeepFields, Fields: in.Workflow.Over(in.Fields)}
	}
	if in.Steps == nil && in.hasFields() {
		return &in.Submission
	}
	return nil
}

func (in *createIn) hasFields() bool { return !reflect.ValueOf(in.Submission).IsZero() }

func (s *Service) register(ctx context.Context, call *ops.Call, sub *workflows.Submission) (*createOut, error) {
	w, warnings, err := s.runs.Workflows.Create(ctx, call, *sub)
	if err != nil {
		return nil, err
	}
	hint := "Call start_run to run it."
	if !w.Enabled {
		hint = "It is disabled; update_workflow enables it."
	}
	return &createOut{Workflow: w, Envelope: Envelope{
		Command: "create_workflow", Status: statusOK, Data: envelopeData{w.Slug}, Warnings: warnings,
		ContextHint: fmt.Sprintf("Workflow %q is registered. %s", w.Slug, hint),
	}}, nil
}

// refuseCreate answers with the envelope, except to a REST client that sent a definition, which expects a hub error.
func refuseCreate(call *ops.Call, in *createIn, err *fault.Error) any {
	if err.Code == ops.CodeInvalidArguments || call.Channel == "rest" && in.submission() != nil {
		return nil
	}
	e := refusal("create_workflow", "", err)
	var problems workflows.Problems
	if jsonx.Unmarshal(err.Details, &problems) == nil && problems.Errors != nil {
		e.Errors, e.ErrorDetails, e.AgentAction = problems.Errors, nil, provideInput
	}
	return e
}
