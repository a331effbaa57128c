package steptools

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// Envelope is the reply of the tools that move a run, and of any step tool that refuses.
type Envelope struct {
	Command    string       `json:"command"`
	RunID      string       `json:"run_id"`
	RunVersion int64        `json:"run_version"`
	Status     string       `json:"status"`
	RunPhase   engine.Phase `json:"run_phase,omitzero"`
	Data       envelopeData `json:"data"`
	// Evidence is always empty: get_step_output reads outputs.
	Evidence    []struct{}   `json:"evidence"`
	Warnings    []string     `json:"warnings"`
	Errors      []string     `json:"errors"`
	ContextHint string       `json:"context_hint"`
	NextActions []run.Action `json:"next_actions"`

	ErrorCode     string         `json:"error_code,omitzero"`
	ErrorDetails  jsonx.Raw      `json:"error_details,omitzero"`
	AgentAction   string         `json:"agent_action,omitzero"`
	RetryAfter    int64          `json:"retry_after,omitzero"`
	BlockedReason *blockedReason `json:"blocked_reason,omitzero"`
	Gate          *gateView      `json:"gate,omitzero"`

	// Progress covers the steps that are under way.
	Progress []run.StepProgress `json:"progress,omitempty"`

	Deduped          *bool          `json:"deduped,omitzero"`
	RerunOf          string         `json:"rerun_of,omitzero"`
	Chained          []chainedStep  `json:"chained_auto_steps,omitempty"`
	StoppedStep      string         `json:"stopped_step,omitzero"`
	Guards           []guardOutcome `json:"guards,omitempty"`
	EndedBy          *endedBy       `json:"ended_by,omitzero"`
	AnswerRecorded   *bool          `json:"answer_recorded,omitzero"`
	GateClaim        *gateClaim     `json:"gate_claim,omitzero"`
	SettledByDefault bool           `json:"settled_by_default,omitzero"`
	DefaultedSteps   []string       `json:"defaulted_steps,omitempty"`
	ContinuedBy      *actor         `json:"continued_by,omitzero"`
	adoption

	// unfinished is the telling to repeat after a wait; nil means that there is nothing to wait for.
	unfinished *telling
	// restStatus is the status of the refusal, if this is one.
	restStatus int
}

// RESTStatus lets a REST client tell a refusal by its status; zero means success.
func (e *Envelope) RESTStatus() int { return e.restStatus }

// The values of Envelope.Status.
const (
	statusOK      = "ok"
	statusError   = "error"
	statusBlocked = "blocked"
	statusConfirm = "confirm_required"
)

type envelopeData struct {
	WorkflowID string `json:"workflow_id,omitzero"`
}

type blockedReason struct {
	EligibleSteps []string `json:"eligible_steps"`
	Suggestion    string   `json:"suggestion"`
}

type gateView struct {
	GateID   string      `json:"gate_id"`
	Kind     engine.Kind `json:"kind"`
	StepName string      `json:"step_name"`
	Preview  jsonx.Raw   `json:"preview"`
	Choices  []string    `json:"choices"`
	// SendsBack are the choices that start another pass, whose agent is given the comment.
	SendsBack []string `json:"sends_back,omitempty"`
	run.Inputs
	ResponseSpec struct {
		Choices []string `json:"choices"`
	} `json:"response_spec"`
	Display       string     `json:"display,omitzero"`
	AgentHint     string     `json:"agent_hint,omitzero"`
	ExpiresAt     stamp.Time `json:"expires_at,omitzero"`
	FirstReminder stamp.Time `json:"first_reminder_due_at,omitzero"`
	ClaimToken    string     `json:"claim_token,omitzero"`
	ConsoleURL    string     `json:"console_url,omitzero"`
}

type chainedStep struct {
	Step     string       `json:"step"`
	RunPhase engine.Phase `json:"run_phase"`
}

type guardOutcome struct {
	Step    string `json:"step"`
	Outcome string `json:"outcome"`
}

type endedBy struct {
	Arm    engine.Arm `json:"arm"`
	Step   string     `json:"step"`
	Reason string     `json:"reason,omitzero"`
}

type gateClaim struct {
	Proof    string `json:"proof"`
	Cause    string `json:"cause,omitzero"`
	OpenedBy actor  `json:"opened_by"`
}

type actor struct {
	By          *string `json:"by"`
	BySource    string  `json:"by_source,omitzero"`
	Channel     string  `json:"channel,omitzero"`
	AbsentCause string  `json:"absent_cause,omitzero"`
}

// actorOf shows who acted. Names come from tokens, never from what a caller states.
func actorOf(a engine.Actor) actor {
	return actor{By: new(cmp.Or(a.Name, "engine")), BySource: "derived", Channel: a.Channel}
}

// The values of Envelope.AgentAction.
const (
	provideInput        = "provide_input"
	resolvePrecondition = "resolve_precondition"
	reportToUser        = "report_to_user"
	waitForHuman        = "wait_for_human"
	waitAndProceed      = "wait_and_proceed"
	stop                = "stop"
)

// ownAction is what a client should do about an error, before the run's state is considered.
func ownAction(code string) string {
	switch code {
	case "VALIDATION_INPUT_SCHEMA", "VALIDATION_OUTPUT_SCHEMA", "VALIDATION_TRACE_SCHEMA", "VALIDATION_EMPTY_VALUE", "VALIDATION_BATCH_TOO_LARGE",
		"VALIDATION_BATCH_ITEMS", "BUFFER_FULL", "SERVICE_NOT_FOUND", "ADAPTER_VALIDATION_FAILED", "RESOURCE_FETCH_FAILED":
		return provideInput
	case "NETWORK_UNREACHABLE", "SERVICE_HTTP_5XX":
		return waitForHuman
	case engine.CodeRateLimited:
		return waitAndProceed
	case "VALIDATION_EXHAUSTED", "GATE_MESSAGE_UNRESOLVABLE", "FILTER_UNKNOWN", "SERVICE_HTTP_4XX", "SERVICE_AUTH_FAILED", "SERVICE_UNEXPECTED_REDIRECT":
		return stop
	}
	if strings.HasPrefix(code, "ENGINE_") {
		return stop
	}
	return reportToUser
}

// stepCode gives the hub's codes their names in the step protocol.
func stepCode(code string) string {
	switch code {
	case run.CodeNotFound, "workflow_not_found":
		return "STATE_" + strings.ToUpper(code)
	case "workflow_disabled":
		return "STATE_WORKFLOW_NOT_FOUND"
	case "busy":
		return "STATE_RUN_BUSY"
	case "internal":
		return "ENGINE_INTERNAL"
	}
	return strings.ToUpper(code)
}

func (e *Envelope) setError(err *fault.Error) {
	e.Status, e.ErrorCode, e.ErrorDetails, e.Errors = statusError, stepCode(err.Code), err.Details, []string{err.Message}
	e.AgentAction = ownAction(e.ErrorCode)
	if err.Retryable && err.Status == http.StatusServiceUnavailable {
		e.AgentAction = waitAndProceed
	}
	if e.AgentAction == waitAndProceed {
		e.RetryAfter = max(1, (err.RetryAfterMs+999)/1000)
	}
}

// refusal is the reply to a call that was refused with no run at hand.
func refusal(command, runID string, err *fault.Error) *Envelope {
	const longest = 200
	e := &Envelope{Command: shorten.Bytes(command, longest), RunID: shorten.Bytes(runID, longest), ContextHint: err.Message, restStatus: err.Status}
	e.setError(err)
	return e
}
