package run

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/traceparent"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

// TitleRunes is the length at which a run's title is cut.
const TitleRunes = 140

// Target is the version of a workflow that a new run is pinned to.
type Target struct {
	*workflows.Bundle
	Version int
	// Approval is always the current version's, so that retrying an old run cannot get round a new policy.
	Approval workflows.ApprovalPolicy
	// Concurrency, if set, is the current version's too, and stands in for the bundle's.
	Concurrency *definition.Concurrency
}

// Runnable returns a workflow's current version, if the caller may start a run of it.
func (s *Service) Runnable(ctx context.Context, call *ops.Call, slug string) (Target, error) {
	w, bundle, err := s.Workflows.Current(ctx, call.Tx, slug)
	switch {
	case err != nil:
		return Target{}, err
	case !w.Enabled:
		return Target{}, fault.NotFound("Workflow %q is disabled. Ask an admin to enable it.", w.Slug).Coded("workflow_disabled")
	case bundle.Policy.AdminOnly && !call.Caller.Has(ops.Admin):
		return Target{}, fault.Forbidden("Only a token with the admin scope may run workflow %q.", w.Slug)
	}
	return Target{Bundle: bundle, Version: w.Version, Approval: bundle.Policy.Approval}, nil
}

// Request is a run to start.
type Request struct {
	// ID is empty for a new one.
	ID     string
	Target Target
	// Params have passed Violations.
	Params jsonx.Raw
	// Started needs only what the caller knows; Start fills in the rest.
	Started engine.Started
	Kept    []engine.Kept
	// Briefing is an encoded Briefing, or nil.
	Briefing jsonx.Raw
	// Vars is an object of the variables that the workflow reads, or nil.
	Vars jsonx.Raw
	// Attended says that the caller means to answer the agent steps itself.
	Attended bool
}

// Preparer lets a higher noun add to, or refuse, every run before it starts.
// It should cost nothing for a run that does not concern it.
type Preparer func(ctx context.Context, call *ops.Call, req *Request) error

// Start stages a new run. Every run starts here, so the params' defaults and the approval policy hold for them all.
func (s *Service) Start(ctx context.Context, call *ops.Call, req Request) (*Run, error) {
	id, err := uuid.NewV7()
	if err != nil {
		return nil, err
	}
	var violations []definition.Violation
	if req.Params, violations = req.Target.Def.ParamsSchema.Fill(Object(req.Params)); violations != nil {
		return nil, fault.Invalid("The params cannot be used: %s.", engine.Explain(violations))
	}
	for _, prepare := range s.Preparers {
		if err := prepare(ctx, call, &req); err != nil {
			return nil, err
		}
	}
	b, started := req.Target, req.Started
	r := s.at(ctx, call, journal.Empty(cmp.Or(req.ID, engine.RunID(id)), b.Def))
	if err := r.loadRedactor(ctx); err != nil {
		return nil, err
	}
	started.Workflow, started.Bundle, started.Version = b.Def.ID, b.Hash, b.Version
	started.Params, started.Secrets = r.Keep(req.Params), r.redactor.Generation()
	started.Title, started.Briefing = Title(r.Read(started.Params)), r.Keep(req.Briefing)
	started.Concurrency = cmp.Or(b.Concurrency, b.Def.Concurrency)
	if started.ChildOf == nil {
		started.Traceparent = traceparent.From(ctx)
	}
	if started.Vars = r.Keep(req.Vars); b.Def.ReadsURL {
		started.URL = ConsoleURL(call, "runs", r.State.ID)
	}
	if started.Origin.Type == "" {
		started.Origin = engine.Origin{Type: "token", Label: cmp.Or(started.Origin.Label, call.Caller.Name)}
		if strings.HasPrefix(call.Channel, "mcp") {
			started.Origin.Type = "mcp"
		}
	}
	if started.Budget == (engine.Budget{}) {
		// A budget in the input that is no budget of ours belongs to the workflow.
		started.Budget, _ = ParseBudget(jsonx.Member(req.Params, "budget"))
	}
	var hold *engine.Hold
	if terms := b.Approval.Hold(); terms != nil {
		hold = &engine.Hold{Terms: terms, Message: cmp.Or(b.Approval.Reason, "Workflow "+b.Def.Name+" needs a person's approval before each run.")}
	}
	if err := r.startListening(ctx, &started, req.Kept); err != nil {
		return nil, err
	}
	r.Start(&started, hold, req.Kept)
	return r, r.Save(ctx)
}

// Title returns the title that params give a run, if any.
func Title(params jsonx.Raw) (title string) {
	if raw := jsonx.Member(params, "title"); raw.Kind() == '"' && jsonx.Unmarshal(raw, &title) == nil {
		return shorten.To(strings.TrimSpace(title), TitleRunes)
	}
	return ""
}

// Object returns params, or {} when the caller gave none.
func Object(params jsonx.Raw) jsonx.Raw {
	if params == nil {
		return jsonx.Raw("{}")
	}
	return params
}

// Violations checks a run's params against its workflow's schema.
func Violations(def *definition.Definition, params jsonx.Raw) []definition.Violation {
	params = Object(params)
	violations := def.ParamsSchema.Validate(params)
	if len(violations) == 0 {
		return nil
	}
	for _, name := range definition.HubInputs() {
		if !def.ParamsSchema.Declares(name) {
			params = jsonx.Set(params, name, nil)
		}
	}
	if without := def.ParamsSchema.Validate(params); len(without) < len(violations) {
		return without
	}
	return violations
}

const largestBudget = 1e12

// ParseBudget reads a budget; nil is none. It returns what is wrong with any other.
func ParseBudget(raw jsonx.Raw) (b engine.Budget, issues []string) {
	if raw != nil && raw.Kind() != '{' {
		return b, []string{"budget must be an object"}
	}
	for name, value := range jsonx.Members(raw) {
		var n float64
		switch err := jsonx.Unmarshal(value, &n); {
		case name != "maxTokens" && name != "maxCostMicros":
			issues = append(issues, "budget."+shorten.To(name, 40)+" is not maxTokens or maxCostMicros")
		case err != nil || n < 1 || n > largestBudget:
			issues = append(issues, "budget."+name+" must be a number from 1 to 10^12")
		case name == "maxTokens":
			b.MaxTokens = int64(n)
		default:
			b.MaxCostMicros = int64(n)
		}
	}
	if issues != nil {
		return engine.Budget{}, issues
	}
	return b, nil
}

// NarrowedSecrets returns the secrets to which params limit their run, if they do.
func NarrowedSecrets(params jsonx.Raw) (names []string, narrowed bool) {
	raw := jsonx.Member(params, "secretNames")
	narrowed = raw.Kind() == '[' && jsonx.Unmarshal(raw, &names) == nil
	return names, narrowed
}

// ShowExecution fills in the mode that the journal leaves out.
func ShowExecution(e engine.Execution) engine.Execution {
	e.Mode = cmp.Or(e.Mode, "auto")
	return e
}
