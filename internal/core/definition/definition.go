// Package definition loads and checks workflow files, and evaluates what they
// contain: conditions, templates, input maps and schemas. It is pure: no I/O
// and no clock.
//
// Load turns a file into a Definition, with defaults applied, step templates
// expanded and profiles and context files read in. A Definition's JSON is what
// runs are pinned to, so its field names are a stored format.
package definition

import (
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Definition is a checked workflow. It is immutable and safe for concurrent use.
type Definition struct {
	ID           string             `json:"id"`
	Name         string             `json:"name"`
	Version      jsonx.Raw          `json:"version"`
	Description  string             `json:"description,omitzero"`
	ParamsSchema *Schema            `json:"params_schema,omitzero"`
	Protocol     Protocol           `json:"protocol,omitzero"`
	Services     map[string]Service `json:"services,omitempty"`
	// Steps are in file order, finalizers included.
	Steps []*Step `json:"steps"`
	// Profiles maps an agent profile's name to its text.
	Profiles map[string]string `json:"profiles,omitempty"`
	// Context maps a workflow_context name to its file's text.
	Context        map[string]string `json:"context,omitempty"`
	ContextWrapper string            `json:"context_wrapper,omitzero"`
	Extensions     []string          `json:"extensions,omitempty"`
	Trigger        *Trigger          `json:"trigger,omitzero"`
	// Secrets names what the workflow's handlers get.
	Secrets []string `json:"secrets,omitempty"`
	// Concurrency and TimeoutSeconds are about a run as a whole.
	Concurrency    *Concurrency `json:"concurrency,omitzero"`
	TimeoutSeconds int          `json:"timeout_seconds,omitzero"`

	// Output, if set, makes the run's result.
	Output *InputMap `json:"output,omitzero"`
	// Vars names the variables that the workflow reads, and ReadsURL says that it reads run.url. A run takes these along from its start.
	Vars     []string `json:"vars,omitempty"`
	ReadsURL bool     `json:"reads_url,omitzero"`

	// Gates are the steps that have one, and Fans those that have a for_each.
	Gates, Fans []*Step `json:"-"`
	// Children are the workflow steps.
	Children []*Step `json:"-"`
	// Waits are the wait steps.
	Waits []*Step `json:"-"`

	byName map[string]*Step
}

// Step returns the named step, or nil.
func (d *Definition) Step(name string) *Step { return d.byName[name] }

// Protocol replaces parts of the standard briefing.
type Protocol struct {
	QuickStart string   `json:"quick_start,omitzero"`
	Rules      []string `json:"rules,omitempty"`
}

// Service names the adapter that steps reach through uses_service.
type Service struct {
	Adapter   string     `json:"adapter"`
	Trust     string     `json:"trust,omitzero"`
	RateLimit *RateLimit `json:"rate_limit,omitzero"`
}

// RateLimit paces calls to a service. A zero field is unset.
type RateLimit struct {
	RequestsPerSecond    int `json:"requests_per_second,omitzero"`
	Burst                int `json:"burst,omitzero"`
	FallbackRetrySeconds int `json:"fallback_retry_seconds,omitzero"`
	MinRetrySeconds      int `json:"min_retry_seconds,omitzero"`
	MaxRetrySeconds      int `json:"max_retry_seconds,omitzero"`
}

// Kind is a step's execution.
type Kind string

// The kinds of step.
const (
	Auto      Kind = "auto"
	Agent     Kind = "agent"
	Guard     Kind = "guard"
	Finalizer Kind = "finalizer"
	Waits     Kind = "wait"
	Child     Kind = "workflow"
)

// Rule is a trigger rule: what a step needs of its dependencies.
type Rule string

// The trigger rules.
const (
	AllSuccess Rule = "all_success"
	AllFailed  Rule = "all_failed"
	AllDone    Rule = "all_done"
	OneFailed  Rule = "one_failed"
	OneSuccess Rule = "one_success"
	NoneFailed Rule = "none_failed"
)

// Step holds only the keys that have an effect on its kind.
type Step struct {
	Name          string       `json:"name"`
	Description   string       `json:"description"`
	Kind          Kind         `json:"execution"`
	DependsOn     []string     `json:"depends_on,omitempty"`
	Rule          Rule         `json:"trigger_rule"`
	When          []*Condition `json:"when,omitempty"`
	Preconditions []*Condition `json:"preconditions,omitempty"`
	// AllowFailure says that a run which got past this step's failure has still succeeded.
	AllowFailure bool `json:"allow_failure,omitzero"`

	Service   string    `json:"uses_service,omitzero"`
	Method    string    `json:"service_method,omitzero"`
	Operation string    `json:"operation,omitzero"`
	InputMap  *InputMap `json:"input_map,omitzero"`
	Request   *Request  `json:"request,omitzero"`
	Handler   string    `json:"handler,omitzero"`
	Config    jsonx.Raw `json:"config,omitzero"`
	// Workflow is the id of the one that a workflow step runs.
	Workflow string `json:"workflow,omitzero"`
	// TimeoutSeconds is zero when the file sets none: the default depends on where the step runs.
	TimeoutSeconds int    `json:"timeout_seconds,omitzero"`
	Retry          *Retry `json:"retry,omitzero"`
	Idempotent     bool   `json:"idempotent,omitzero"`

	Prompt            *Template  `json:"prompt,omitzero"`
	Instructions      string     `json:"instructions,omitzero"`
	Display           *Template  `json:"display,omitzero"`
	Profile           string     `json:"agent_profile,omitzero"`
	AnsweredBy        string     `json:"answered_by,omitzero"`
	InputSchema       *Schema    `json:"input_schema,omitzero"`
	OutputSchema      *Schema    `json:"output_schema,omitzero"`
	Exhaustion        Exhaustion `json:"validation_exhaustion,omitzero"`
	TraceSchema       *Schema    `json:"trace_schema,omitzero"`
	EnforceTrace      bool       `json:"enforce_trace,omitzero"`
	LLMTimeoutSeconds int        `json:"llm_timeout_seconds,omitzero"`

	Gate *Gate `json:"gate,omitzero"`

	Repeat  *Repeat  `json:"repeat,omitzero"`
	ForEach *ForEach `json:"for_each,omitzero"`
	Wait    *Wait    `json:"wait,omitzero"`

	AbortUnless  []*Condition `json:"abort_unless,omitempty"`
	AbortMessage string       `json:"abort_message,omitzero"`
	OnOutcome    []string     `json:"on_outcome,omitempty"`

	// Index is the step's place in Definition.Steps; Needs and Feeds are the
	// places of its dependencies and of its dependents, the latter ascending.
	Index int   `json:"-"`
	Needs []int `json:"-"`
	Feeds []int `json:"-"`
	// Loops are the repeating steps whose bodies hold this one, innermost first.
	Loops []*Step `json:"-"`
	// Leaves are the repeating steps of the loops that hold a dependency of this step, but not the step.
	Leaves []*Step `json:"-"`
	// Awaits are the places of steps that must settle first although they are no
	// dependencies: the end of a loop that this step leaves, or the body of its own. Releases is the reverse.
	Awaits, Releases []int `json:"-"`
	// ChoiceRead says that some when, precondition or abort_unless reads this step's choice.
	ChoiceRead bool `json:"-"`
}

// Calls reports whether the step reaches outside the engine.
func (s *Step) Calls() bool { return s.Service != "" || s.Handler != "" || s.Kind == Child }

// Writes reports whether the step asks a service for a change, or starts a run that may.
func (s *Step) Writes() bool {
	if s.Request != nil {
		return !IsRead(s.Request.Method)
	}
	return s.Kind == Child || s.Service != "" && s.Method != "fetch"
}

// Performs reports whether the step has work of its own, as guards and bare steps do not.
func (s *Step) Performs() bool { return s.Kind == Agent || s.Calls() }

// Exhaustion says what happens to an agent step after Threshold refused answers.
type Exhaustion struct {
	Threshold int `json:"threshold"`
	// Default is the output to record; nil fails the step.
	Default jsonx.Raw `json:"default_output,omitzero"`
}

// Retry is a step's retry block.
type Retry struct {
	MaxAttempts         int    `json:"max_attempts"`
	Backoff             string `json:"backoff"`
	BaseDelayMs         int64  `json:"base_delay_ms,omitzero"`
	MaxDelayMs          *int64 `json:"max_delay_ms,omitzero"`
	OnTimeout           bool   `json:"on_timeout,omitzero"`
	TotalTimeoutSeconds int    `json:"total_timeout_seconds,omitzero"`
}

// Gate is the question that a person answers before a step completes.
type Gate struct {
	Choices            []string          `json:"choices"`
	Message            *Template         `json:"message,omitzero"`
	Owner              string            `json:"owner,omitzero"`
	ResolutionMessages map[string]string `json:"resolution_messages,omitempty"`
	TimeoutSeconds     int               `json:"timeout_seconds,omitzero"`
	OnExpiry           string            `json:"on_expiry,omitzero"`
	DefaultChoice      string            `json:"default_choice,omitzero"`
	ReminderSeconds    int               `json:"reminder_seconds,omitzero"`
	ReminderMax        int               `json:"reminder_max,omitzero"`
	// Approvers are the identities that may decide; empty means anyone with the scope.
	Approvers []string `json:"approvers,omitempty"`
	// Quorum is how many distinct identities must make the same choice; at least 1.
	Quorum int `json:"quorum"`
	// ProceedOn and Ask are empty unless the file sets them; see GoAheads and Step.AsksFirst.
	ProceedOn []string `json:"proceed_on,omitempty"`
	Ask       string   `json:"ask,omitzero"`
	// ApproversFrom stands in for Approvers when the run's values decide them.
	ApproversFrom *Operand `json:"approvers_from,omitzero"`
	// Form is what a go-ahead's values must fit. Edit lets it correct what the gate shows.
	Form *Schema `json:"form,omitzero"`
	Edit bool    `json:"edit,omitzero"`
	// Branch says that steps which do not depend on this one go on while the gate is open.
	Branch bool `json:"branch,omitzero"`

	goAheads []string
}

// The values of Gate.Ask.
const (
	AskBefore = "before"
	AskAfter  = "after"
)

// The values of Gate.OnExpiry. Without one, an expired gate still takes answers.
const (
	ExpirySettleDefault = "settle_default"
	ExpiryAbort         = "abort"
)
