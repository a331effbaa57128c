package engine

import (
	"cmp"
	"slices"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Entry is one change to a run: the events of one Turn.
type Entry struct {
	Seq    int64      `json:"seq"`
	At     stamp.Time `json:"at"`
	By     Actor      `json:"by,omitzero"`
	Events []Event    `json:"events"`
	// Prior counts the events of earlier entries, so that a reader can number these without reading those.
	Prior int64 `json:"prior,omitzero"`
}

// Actor is who made a change. The zero Actor is the engine itself.
type Actor struct {
	Name    string `json:"name,omitzero"`
	Channel string `json:"channel,omitzero"`
}

// Event is one fact. Exactly one field is set, besides those that name its task.
type Event struct {
	// Step names the step or errand that the fact is about, if any.
	Step string `json:"step,omitzero"`
	// Pass and Item complete the identity of the task, as in Task.
	Pass int `json:"pass,omitzero"`
	Item int `json:"item,omitzero"`

	Started *Started  `json:"started,omitzero"`
	Ended   *Ended    `json:"ended,omitzero"`
	Paused  *Pause    `json:"paused,omitzero"`
	Resumed *struct{} `json:"resumed,omitzero"`
	Noted   *Note     `json:"noted,omitzero"`
	// Linked is the id of the run's new item, or empty for none.
	Linked *string `json:"linked,omitzero"`
	Placed *Place  `json:"placed,omitzero"`

	// Unfinished says whether a turn has left work that was due for the next one.
	Unfinished *bool `json:"unfinished,omitzero"`

	Owed *Errand `json:"owed,omitzero"`
	Used *Usage  `json:"used,omitzero"`

	Offered *struct{} `json:"offered,omitzero"`
	Posted  *Posting  `json:"posted,omitzero"`
	Taken   *Claim    `json:"taken,omitzero"`
	// Renewed is a lease's new end.
	Renewed  stamp.Time `json:"renewed,omitzero"`
	Released *Release   `json:"released,omitzero"`
	Queued   *Queued    `json:"queued,omitzero"`
	Blocked  *Block     `json:"blocked,omitzero"`
	Claimed  *Claim     `json:"claimed,omitzero"`
	Lapsed   *struct{}  `json:"lapsed,omitzero"`
	Traced   *struct{}  `json:"traced,omitzero"`
	Refused  *Refused   `json:"refused,omitzero"`
	Produced *Produced  `json:"produced,omitzero"`
	Failed   *Failure   `json:"failed,omitzero"`
	Skipped  *Skip      `json:"skipped,omitzero"`

	Repeated *Repeated `json:"repeated,omitzero"`
	Woke     *struct{} `json:"woke,omitzero"`
	Carried  *Carried  `json:"carried,omitzero"`

	Spread *Spreading `json:"spread,omitzero"`
	// Opened counts the items that are next in line.
	Opened int    `json:"opened,omitzero"`
	Paged  []Page `json:"paged,omitempty"`
	// Apart goes with Paged, for the large results that a retry has kept, which no other event names.
	Apart []Value `json:"apart,omitempty"`

	Pinned   *Pin      `json:"pinned,omitzero"`
	Launched *Child    `json:"launched,omitzero"`
	Heard    *Standing `json:"heard,omitzero"`
	Recalled *struct{} `json:"recalled,omitzero"`
	Returned *Returned `json:"returned,omitzero"`

	Waiting   *Wait `json:"waiting,omitzero"`
	Listening *bool `json:"listening,omitzero"`
	// Received is mail that the run keeps, and Took is what settles a wait, less the payload.
	Received *Mail `json:"received,omitzero"`
	Took     *Mail `json:"took,omitzero"`

	Withheld *struct{}  `json:"withheld,omitzero"`
	Cleared  *Clearance `json:"cleared,omitzero"`
	Asked    *Asked     `json:"asked,omitzero"`
	Voted    *Ballot    `json:"voted,omitzero"`
	Decided  *Decision  `json:"decided,omitzero"`

	Corrected *Correction `json:"corrected,omitzero"`
}

// Queued hands a step to the workers.
type Queued struct {
	Input Value `json:"input,omitzero"`
	Pins  *Pins `json:"pins,omitzero"`
}

// Block says what a queued step lacks. The step is not due until it is queued again.
type Block struct {
	Requirement Requirement `json:"requirement"`
	Code        string      `json:"code"`
	Message     string      `json:"message"`
	// Expected says that a registered runner has what it takes, so the wait is no fault.
	Expected bool `json:"expected,omitzero"`
}

// Release gives a claim back without its counting as an attempt.
type Release struct {
	RetryAt stamp.Time `json:"retry_at,omitzero"`
}

// Requirement is what a task needs of whoever does it.
type Requirement struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Claim is a lease on one attempt at a step.
type Claim struct {
	ID        string     `json:"id"`
	Holder    string     `json:"holder"`
	TimeoutMs int64      `json:"timeout_ms"`
	Until     stamp.Time `json:"until"`
	// Runner says that Holder is a runner's id.
	Runner bool `json:"runner,omitzero"`
	// Repeatable says that the attempt is safe to make again if its end is unknown.
	Repeatable bool `json:"repeatable,omitzero"`
}

// Refused counts an answer that broke a schema. It keeps a caller's keys, never its values.
type Refused struct {
	Code string   `json:"code"`
	Keys []string `json:"keys,omitempty"`
	// Feedback is a Feedback for the model or runner whose answer it was.
	Feedback Value `json:"feedback,omitzero"`
}

// Produced gives a step its output, which completes it unless it is Gated.
type Produced struct {
	Output Value `json:"output,omitzero"`
	// From names the dependency (or ParamsSource) whose output is passed on.
	From      string `json:"from,omitzero"`
	Gated     bool   `json:"gated,omitzero"`
	Defaulted bool   `json:"defaulted,omitzero"`
	// Choice is an answer that no decision in this run has put on the step.
	Choice string `json:"choice,omitzero"`
	// Verdict goes with the Choice of a gate that an earlier run decided.
	Verdict *Verdict `json:"verdict,omitzero"`
	// Kept says that the output is from the run that this one retries.
	Kept    bool   `json:"kept,omitzero"`
	Warning string `json:"warning,omitzero"`
	Debug   Value  `json:"debug,omitzero"`
	Trace   Value  `json:"trace,omitzero"`
}

// Failure ends an attempt, and the step too unless RetryAt is set.
type Failure struct {
	Error   *fault.Error `json:"error"`
	RetryAt stamp.Time   `json:"retry_at,omitzero"`
	// SleptMs is the part of the attempt that went on waiting for a rate limit.
	SleptMs int64 `json:"slept_ms,omitzero"`
}

// Skip says why a step did not run, or did not count.
type Skip struct {
	Kind         string        `json:"kind"`
	Expression   string        `json:"expression,omitzero"`
	Leaves       []Leaf        `json:"leaves,omitempty"`
	Rule         string        `json:"rule,omitzero"`
	BlockingDeps []BlockingDep `json:"blocking_deps,omitempty"`
	GateID       string        `json:"gate_id,omitzero"`
	// AfterFailure says that a failure is why, here or further up.
	AfterFailure bool `json:"after_failure,omitzero"`
}

// The values of Skip.Kind, besides the arm of an ending that the step itself caused.
const (
	SkipWhenFalse     = "when_false"
	SkipUnsatisfiable = "trigger_rule_unsatisfiable"
	SkipGateExpired   = "gate_expired"
	SkipGateCancelled = "gate_cancelled_by_abort"
	SkipNoGoAhead     = "no_go_ahead"
	SkipRunEnded      = "run_ended"
)

// Leaf is one condition of a when, as it was found.
type Leaf struct {
	Leaf    string    `json:"leaf"`
	Present bool      `json:"lhs_present"`
	Value   jsonx.Raw `json:"resolved_value,omitzero"`
	Passed  bool      `json:"passed"`
}

// BlockingDep is a dependency that makes a trigger rule impossible.
type BlockingDep struct {
	Dep   string `json:"dep"`
	State Status `json:"state"`
}

// Check is one condition of a guard, as it was found.
type Check struct {
	Condition string    `json:"condition"`
	Value     jsonx.Raw `json:"resolved_value"`
	Passed    bool      `json:"passed"`
}

// Ended seals a run. Steps that were running may still report, and finalizers follow.
type Ended struct {
	Phase  Phase  `json:"phase"`
	Arm    Arm    `json:"arm"`
	Step   string `json:"step,omitzero"`
	Reason string `json:"reason,omitzero"`
	// Checks are the conditions of the guard that aborted the run.
	Checks     []Check  `json:"checks,omitempty"`
	Finalizers []string `json:"finalizers,omitempty"`
	// A run may complete and be no success: FailedAt names a failure that it only
	// cleaned up after, and RefusedAt a gate past which nothing ran.
	FailedAt  string `json:"failed_at,omitzero"`
	RefusedAt string `json:"refused_at,omitzero"`
	// Output is the workflow's top-level output, if the run completed with one.
	Output Value `json:"output,omitzero"`
}

// Succeeded reports whether the run did what it was for.
func (e *Ended) Succeeded() bool {
	return e.Phase == PhaseCompleted && e.FailedAt == "" && e.RefusedAt == ""
}

// Cause names the step that the ending is due to, if any.
func (e *Ended) Cause() string { return cmp.Or(e.FailedAt, e.RefusedAt, e.Step) }

// ValuesApart lists the values that the entry refers to by hash.
func (entry *Entry) ValuesApart() (values []Value) {
	for _, e := range entry.Events {
		switch {
		case e.Started != nil:
			for _, m := range e.Started.Inbox {
				values = append(values, m.Payload)
			}
			values = append(values, e.Started.Params, e.Started.Briefing, e.Started.Vars)
		case e.Received != nil:
			values = append(values, e.Received.Payload)
		case e.Queued != nil:
			values = append(append(values, e.Queued.Input), e.Queued.Pins.values()...)
		case e.Ended != nil:
			values = append(values, e.Ended.Output)
		case e.Produced != nil:
			values = append(values, e.Produced.Output, e.Produced.Debug, e.Produced.Trace, e.Produced.Verdict.values())
		case e.Refused != nil:
			values = append(values, e.Refused.Feedback)
		case e.Asked != nil:
			values = append(values, e.Asked.Message, e.Asked.Input)
		case e.Spread != nil:
			values = append(values, e.Spread.List)
		case e.Carried != nil:
			values = append(values, e.Carried.Previous)
		case e.Paged != nil:
			for _, page := range e.Paged {
				values = append(values, page.Outcomes)
			}
			values = append(values, e.Apart...)
		case e.Cleared != nil:
			values = append(values, e.Cleared.Input, e.Cleared.Verdict.values())
		case e.Voted != nil:
			values = append(values, e.Voted.Values)
		case e.Decided != nil:
			values = append(values, e.Decided.Values, e.Decided.Output)
		case e.Corrected != nil:
			values = append(values, e.Corrected.values()...)
		}
	}
	return slices.DeleteFunc(values, func(v Value) bool { return v.SHA256 == "" })
}
