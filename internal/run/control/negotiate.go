package control

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Request is a run that a caller would like.
type Request struct {
	ID    string    `json:"id" required:"true" alias:"workflow,capability,slug" doc:"The workflow"`
	Input jsonx.Raw `json:"input,omitzero" doc:"Fits the workflow's inputSchema; add a title for people"`
	Options
}

// Options are a request's settings besides its input.
type Options struct {
	ExecutionMode  string    `json:"executionMode,omitzero" alias:"where" max:"40" doc:"local, remote or auto"`
	RunnerLocation string    `json:"runnerLocation,omitzero" max:"80"`
	Budget         jsonx.Raw `json:"budget,omitzero" doc:"maxTokens, maxCostMicros"`

	WorkItemID       string    `json:"workItemId,omitzero" alias:"factoryItemId,itemId" unlisted:"true" max:"80" doc:"The item that the run is for"`
	RunnerID         string    `json:"runnerId,omitzero" unlisted:"true" max:"80" doc:"The only runner that may take the run's work"`
	Origin           jsonx.Raw `json:"origin,omitzero" unlisted:"true" type:"any" doc:"A label, or {label}, for where the request came from"`
	Chain            jsonx.Raw `json:"chain,omitzero" unlisted:"true" type:"array" doc:"Up to 20 slugs or {workflow, input}, each started when the last succeeds"`
	ResponseEndpoint *Endpoint `json:"responseEndpoint,omitzero" unlisted:"true" doc:"Is told how the run ends"`
}

// The values of Negotiation.Status.
const (
	Ready      = "ready"
	NeedsInput = "needs_input"
	Blocked    = "blocked"
)

// Negotiation is what stands between a request and its run.
type Negotiation struct {
	Status            string           `json:"status"`
	Workflow          *Subject         `json:"capability"`
	Input             jsonx.Raw        `json:"input,omitzero"`
	Execution         engine.Execution `json:"execution"`
	Questions         []Question       `json:"questions"`
	Blockers          []Finding        `json:"blockers"`
	Warnings          []Finding        `json:"warnings"`
	SuggestedDefaults jsonx.Raw        `json:"suggestedDefaults"`
	Checks            []Check          `json:"checks"`
	NextAction        string           `json:"nextAction"`

	// Run is the run to start once Status is Ready. Inspectors may add to it.
	Run run.Request `json:"-"`
	// Options are the request's. Their ResponseEndpoint has yet to be sealed.
	Options Options `json:"-"`
	// redactor cleans findings, which quote the workflow's name as it was given.
	redactor *secrets.Redactor
	// refusal is the first blocker as an error, if it has details of its own.
	refusal    *fault.Error
	violations []definition.Violation
	// blanks counts the questions about text that is blank, but fits the schema.
	blanks       int
	budgetIssues []string
	// postponed counts the last blockers, which a run can wait out.
	postponed int
}

// Subject is the workflow that a negotiation is about.
type Subject struct {
	ID      string `json:"id"`
	Slug    string `json:"slug"`
	Name    string `json:"name"`
	Version int    `json:"version"`
}

// Question asks for one piece of input.
type Question struct {
	Field    string `json:"field"`
	Question string `json:"question"`
	Expected string `json:"expected"`
}

// Finding is a blocker or a warning.
type Finding struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Check is the outcome of looking at one aspect of a request.
type Check struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Detail string `json:"detail,omitzero"`
}

// Inspector looks at one aspect of a request for a workflow that exists, and reports through n.
type Inspector struct {
	ID      string
	Inspect func(ctx context.Context, call *ops.Call, req Request, n *Negotiation) error
}

func (n *Negotiation) finding(code, format string, args ...any) Finding {
	return Finding{code, n.redactor.Text(fmt.Sprintf(format, args...))}
}

// Block adds a reason that the run cannot start.
func (n *Negotiation) Block(code, format string, args ...any) {
	n.Blockers = slices.Insert(n.Blockers, len(n.Blockers)-n.postponed, n.finding(code, format, args...))
}

// Postpone adds a blocker that stops only a negotiation: a run that is started without one waits until it is gone.
func (n *Negotiation) Postpone(code, format string, args ...any) {
	n.Blockers = append(n.Blockers, n.finding(code, format, args...))
	n.postponed++
}

// Refuse is Block for a reason whose status and details the caller should get too.
func (n *Negotiation) Refuse(refusal *fault.Error) {
	if len(n.Blockers) == 0 {
		n.refusal = refusal
	}
	n.Block(refusal.Code, "%s", refusal.Message)
}

// Warn adds something that the caller should know.
func (n *Negotiation) Warn(code, format string, args ...any) {
	n.Warnings = append(n.Warnings, n.finding(code, format, args...))
}

// Negotiate checks a request. It stores nothing.
func (s *Service) Negotiate(ctx context.Context, call *ops.Call, req Request) (*Negotiation, error) {
	redactor, err := s.runs.Secrets.Of(ctx, call)
	if err != nil {
		return nil, err
	}
	n := &Negotiation{Input: run.Object(req.Input), SuggestedDefaults: run.Object(nil), Run: run.Request{Params: req.Input}}
	n.Options, n.redactor = req.Options, redactor
	n.Run.Started.Origin.Label = originLabel(n.Options.Origin)
	inspectors := slices.Concat([]Inspector{
		{"workflow", s.inspectWorkflow}, {"input", inspectInput}, {"execution", inspectExecution}, {"budget", inspectBudget},
		{"secrets", s.inspectSecrets}, {"capabilities", s.inspectCapabilities}, {"chain", s.inspectChain}, {"response", inspectResponse},
	}, s.Inspectors)
	for _, inspector := range inspectors {
		blockers, postponed, questions, warnings := len(n.Blockers)-n.postponed, n.postponed, len(n.Questions), len(n.Warnings)
		if err := inspector.Inspect(ctx, call, req, n); err != nil {
			return nil, err
		}
		check := Check{ID: inspector.ID, Status: "pass"}
		switch {
		case len(n.Blockers)-n.postponed > blockers:
			check.Status, check.Detail = "fail", n.Blockers[blockers].Code
		case n.postponed > postponed:
			check.Status, check.Detail = "fail", n.Blockers[len(n.Blockers)-1].Code
		case len(n.Questions) > questions:
			check.Status = NeedsInput
		case len(n.Warnings) > warnings:
			check.Status, check.Detail = "warn", n.Warnings[warnings].Code
		}
		if n.Checks = append(n.Checks, check); n.Workflow == nil {
			break
		}
	}
	switch {
	case len(n.Blockers) > 0:
		n.Status, n.NextAction = Blocked, "Tell the user what blockers lists; more input will not help."
	case len(n.Questions) > 0:
		n.Status, n.NextAction = NeedsInput, "Ask the user the questions, and add the answers to the input."
	default:
		n.Status, n.NextAction = Ready, "Call run_workflow with this input."
	}
	return n, nil
}

// originLabel takes only the label of a caller's origin: the type is the server's to say.
func originLabel(origin jsonx.Raw) string {
	if origin.Kind() == '{' {
		origin = jsonx.Member(origin, "label")
	}
	return shorten.To(strings.TrimSpace(gjson.ParseBytes(origin).Str), run.TitleRunes)
}

// Permitted reports whether the run may start when its caller wants no questions.
func (n *Negotiation) Permitted() bool {
	return len(n.Blockers) == n.postponed && len(n.Questions) == n.blanks
}

// HTTPStatus is the status of a negotiation that is not ready.
func (n *Negotiation) HTTPStatus() int {
	if n.Status == Blocked {
		return http.StatusConflict
	}
	return http.StatusUnprocessableEntity
}

// Refusal is the error for a request that is not Permitted and was not up for negotiation.
func (n *Negotiation) Refusal() error {
	details := struct {
		Violations  []definition.Violation `json:"violations,omitempty"`
		Issues      []string               `json:"issues,omitempty"`
		Negotiation *Negotiation           `json:"negotiation"`
	}{n.violations, n.budgetIssues, n}
	if len(n.Blockers) == n.postponed && len(n.violations) > 0 || len(n.Blockers) == 0 {
		return fault.Invalid("The input does not fit the workflow's schema: %s. Fix it; preflight_workflow words each problem as a question.",
			engine.Explain(n.violations)).Coded("input_invalid").With(details)
	}
	if n.refusal != nil {
		refusal := *n.refusal
		return refusal.With(jsonx.Merge(refusal.Details, jsonx.Must(details)))
	}
	status := http.StatusBadRequest
	if n.Workflow == nil {
		status = http.StatusNotFound
	}
	return fault.New(status, n.Blockers[0].Code, "%s", n.Blockers[0].Message).With(details)
}

func (s *Service) inspectWorkflow(ctx context.Context, call *ops.Call, req Request, n *Negotiation) error {
	target, err := s.runs.Runnable(ctx, call, req.ID)
	if known := fault.As(err); known != nil && known.Status == http.StatusNotFound {
		n.Block(known.Code, "%s", known.Message)
		return nil
	}
	if err == nil {
		n.Run.Target, n.Workflow = target, &Subject{target.Def.ID, target.Def.ID, target.Def.Name, target.Version}
	}
	return err
}

func inspectInput(_ context.Context, _ *ops.Call, req Request, n *Negotiation) error {
	def := n.Run.Target.Def
	n.violations = run.Violations(def, req.Input)
	for _, v := range n.violations {
		n.Questions = append(n.Questions, ask(def.ParamsSchema.Raw(), v))
	}
	askAboutBlanks(def.ParamsSchema.Raw(), req.Input, n)
	if run.Title(req.Input) == "" {
		n.Warn("title_missing", "The input has no title, so people will see only the workflow's name.")
		n.SuggestedDefaults = jsonx.Set(n.SuggestedDefaults, "title", jsonx.Must(shorten.To(def.Name, run.TitleRunes)))
	}
	return nil
}

// askAboutBlanks takes a required field that holds only spaces for a missing one.
func askAboutBlanks(schema, input jsonx.Raw, n *Negotiation) {
	asked := map[string]bool{}
	for _, q := range n.Questions {
		asked[q.Field] = true
	}
	given := gjson.ParseBytes(input).Map()
	for _, name := range gjson.GetBytes(schema, "required").Array() {
		if value := given[name.Str]; value.Type == gjson.String && strings.TrimSpace(value.Str) == "" && !asked[name.Str] {
			n.Questions = append(n.Questions, ask(schema, definition.Violation{Params: jsonx.Set(nil, "missingProperty", jsonx.Raw(name.Raw))}))
			n.blanks++
		}
	}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// ask words a violation as a question, with the schema's own description of the field where it has one.
func ask(schema jsonx.Raw, v definition.Violation) Question {
	var path []string
	for _, part := range strings.Split(v.InstancePath, "/")[1:] {
		path = append(path, pointerEscapes.Replace(part))
	}
	missing, extra := gjson.GetBytes(v.Params, "missingProperty"), gjson.GetBytes(v.Params, "additionalProperty")
	if missing.Exists() || extra.Exists() {
		path = append(path, missing.Str+extra.Str)
	}
	for _, name := range path {
		schema = jsonx.Member(jsonx.Member(schema, "properties"), name)
	}
	q := Question{Field: cmp.Or(strings.Join(path, "."), "input"), Expected: v.Message}
	switch {
	case extra.Exists():
		q.Question, q.Expected = fmt.Sprintf("The workflow takes no %s. Should it be left out, or go under another name?", q.Field), "absent"
	case missing.Exists():
		q.Question = fmt.Sprintf("What is %s?", q.Field)
		q.Expected = cmp.Or(gjson.GetBytes(schema, "enum").Raw, gjson.GetBytes(schema, "type").String(), "a value")
	default:
		q.Question = fmt.Sprintf("%s %s. What should it be?", q.Field, v.Message)
	}
	q.Question = strings.TrimSpace(q.Question + " " + gjson.GetBytes(schema, "description").Str)
	return q
}

func inspectExecution(_ context.Context, _ *ops.Call, req Request, n *Negotiation) error {
	e := engine.Execution{Mode: strings.ToLower(req.ExecutionMode), Location: req.RunnerLocation, RunnerID: req.RunnerID}
	if !slices.Contains([]string{"", "auto", "local", "remote"}, e.Mode) {
		n.Block("execution_mode_unrecognized", "There is no executionMode %q. Choose local, remote or auto; runnerLocation takes a runner's tag.", req.ExecutionMode)
		e.Mode = ""
	}
	if e.Mode == "auto" {
		e.Mode = ""
	}
	n.Run.Started.Execution = e
	n.Execution = run.ShowExecution(e)
	return nil
}

func inspectBudget(_ context.Context, _ *ops.Call, req Request, n *Negotiation) error {
	raw := req.Budget
	if raw == nil && !n.Run.Target.Def.ParamsSchema.Declares("budget") {
		raw = jsonx.Member(req.Input, "budget")
	}
	budget, issues := run.ParseBudget(raw)
	if n.budgetIssues = issues; issues != nil {
		n.Block("budget_invalid", "The budget is not valid: %s.", strings.Join(issues, "; "))
	}
	n.Run.Started.Budget = budget
	return nil
}

func (s *Service) inspectSecrets(ctx context.Context, call *ops.Call, req Request, n *Negotiation) error {
	declared := n.Run.Target.Policy.Secrets
	wanted, narrowed := run.NarrowedSecrets(req.Input)
	if !narrowed {
		wanted = declared
	}
	for _, name := range wanted {
		if !slices.Contains(n.Run.Target.SecretNames(), name) {
			n.Warn("secret_not_declared", "The workflow does not declare the secret %.128q, so the run will not get it.", name)
		}
	}
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return !slices.Contains(declared, name) })
	missing, err := s.runs.Secrets.Missing(ctx, call.Tx, wanted)
	for _, name := range missing {
		n.Block("missing_secret", "The workflow needs the secret %s. Ask an admin to call set_secret.", name)
	}
	return err
}

func (s *Service) inspectCapabilities(_ context.Context, _ *ops.Call, _ Request, n *Negotiation) error {
	for _, message := range s.runs.Workflows.Missing(n.Run.Target.Bundle) {
		n.Warn("capability_missing", "%s", message)
	}
	return nil
}
