package approvals

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// The values of Approval.Status.
const (
	Pending  = "pending"
	Resolved = "resolved"
)

// The values of Approval.Resolution.
const (
	Approved         = "approved"
	Rejected         = "rejected"
	ChangesRequested = "changes_requested"
	Superseded       = "superseded"
)

// Approval is a card. A summary cuts its texts, and leaves out Ask, Context, a
// large Payload and, once it is resolved, whatever only helped to decide.
type Approval struct {
	ID    string `json:"id"`
	RunID string `json:"runId,omitzero"`
	Step  string `json:"step,omitzero"`
	// BlocksRun tells a run's own question from a request, whose maker picks its Kind.
	BlocksRun bool `json:"blocksRun"`
	// Branch says that a gate holds back only the steps that depend on it.
	Branch      bool       `json:"branch,omitzero"`
	Status      string     `json:"status"`
	Kind        string     `json:"kind"`
	Title       string     `json:"title"`
	Description string     `json:"description,omitzero"`
	RequestedBy string     `json:"requestedBy"`
	CreatedAt   stamp.Time `json:"createdAt"`
	Ask         *Ask       `json:"ask,omitzero"`
	// Payload is what is being approved: for a gate, its step's output, or the call that it will make.
	Payload jsonx.Raw `json:"payload,omitzero"`
	// AsksFirst says that Payload is such a call.
	AsksFirst bool `json:"asksFirst,omitzero"`
	// PayloadBytes is the size of a payload that a summary leaves out.
	PayloadBytes int      `json:"payloadBytes,omitzero"`
	Choices      []Option `json:"choices,omitempty"`
	Approvers    []string `json:"approvers,omitempty"`
	Quorum       int      `json:"quorum"`
	Votes        []Vote   `json:"votes,omitempty"`
	run.Inputs
	// HasForm stands for Form in a summary.
	HasForm bool `json:"hasForm,omitzero"`

	Resolution  string     `json:"resolution,omitzero"`
	Choice      string     `json:"choice,omitzero"`
	ResolvedAt  stamp.Time `json:"resolvedAt,omitzero"`
	ResolvedBy  string     `json:"resolvedBy,omitzero"`
	ResolvedVia string     `json:"resolvedVia,omitzero"`
	Comment     string     `json:"comment,omitzero"`
	// Values filled in the form. Output is the decider's correction of Payload, which stays as it was shown.
	Values jsonx.Raw `json:"values,omitzero"`
	Output jsonx.Raw `json:"output,omitzero"`
	Edited bool      `json:"edited,omitzero"`
	// A correction at a gate with a quorum closes its card, and opens another.
	Replaces   string `json:"replaces,omitzero"`
	ReplacedBy string `json:"replacedBy,omitzero"`
	// Relayed says that an agent submitted the decision for the person.
	Relayed bool `json:"relayed,omitzero"`

	TimeoutAt  stamp.Time `json:"timeoutAt,omitzero"`
	Fallback   *Fallback  `json:"fallback,omitzero"`
	TimerState string     `json:"timerState,omitzero"`
	Context    *Context   `json:"context,omitzero"`
	DeepLink   string     `json:"deepLink,omitzero"`
}

// Ask says what is wanted of the person, and why.
type Ask struct {
	Action   string   `json:"action" max:"500"`
	Reason   string   `json:"reason" max:"500"`
	Audience string   `json:"audience" enum:"operators,admins"`
	Options  []Option `json:"options,omitempty" max:"8"`
	// Derived says that the server made up Action or Reason.
	Derived bool `json:"derived,omitzero" unlisted:"true"`
}

// Option is one answer and what it does.
type Option struct {
	ID     string `json:"id" required:"true" max:"80"`
	Label  string `json:"label,omitzero" max:"200"`
	Effect string `json:"effect,omitzero" max:"500"`
}

// Vote is one person's latest answer.
type Vote struct {
	By      string `json:"by"`
	Choice  string `json:"choice"`
	Comment string `json:"comment,omitzero"`
	Relayed bool   `json:"relayed,omitzero"`
}

// Fallback is the decision that a timeout makes.
type Fallback struct {
	Decision string `json:"decision"`
	Choice   string `json:"choice,omitzero"`
}

// Context is what surrounds a decision.
type Context struct {
	Ask                *Ask     `json:"ask"`
	Workflow           string   `json:"workflow,omitzero"`
	Run                *run.Row `json:"run,omitzero"`
	IfApproved         string   `json:"whatHappensIfApproved"`
	IfRejected         string   `json:"whatHappensIfRejected"`
	IfChangesRequested string   `json:"whatHappensIfChangesRequested"`
	IfIgnored          string   `json:"whatHappensIfIgnored"`
}

const (
	summaryRunes   = 300
	summaryPayload = 512
	titleRunes     = 240
	askRunes       = 500
)

// OfRun returns summaries of a run's questions: the open ones, then the decided, latest first. Check r.Err after it.
func OfRun(call *ops.Call, r *run.Run) []Approval {
	questions := slices.Concat(r.State.Open, r.State.Closed)
	slices.Reverse(questions[len(r.State.Open):])
	cards := make([]Approval, len(questions))
	for i, q := range questions {
		cards[i] = cardOf(r, q).summary(call)
	}
	return cards
}

func (c *card) terms() *definition.Gate {
	if c.request != nil {
		return c.Own
	}
	return c.Terms(c.run.Def)
}

func (c *card) summary(call *ops.Call) Approval {
	a := c.common(call)
	a.Description, a.Comment = shorten.To(a.Description, summaryRunes), shorten.To(a.Comment, summaryRunes)
	for i := range a.Votes {
		a.Votes[i].Comment = ""
	}
	if c.Decision != nil {
		if a.Description, a.Approvers = "", nil; len(c.Decision.Values.JSON) <= summaryPayload {
			a.Values = c.Decision.Values.JSON
		}
		return a
	}
	a.Choices, a.HasForm, a.Edit = c.options(), c.terms().Form != nil, c.terms().Edit
	if size := c.payloadSize(); size > summaryPayload {
		a.PayloadBytes = size
	} else {
		a.Payload = c.payload()
	}
	return a
}

func (c *card) whole(call *ops.Call) Approval {
	a := c.common(call)
	a.Choices, a.Payload, a.Ask = c.options(), c.payload(), &Ask{Options: c.options()}
	if c.request != nil {
		if *a.Ask = c.request.Ask; c.Own.Form != nil {
			a.Form, a.With = c.Own.Form.Raw(), c.Own.GoAheads()
		}
	} else {
		a.Inputs = c.run.Inputs(c.Question)
	}
	c.addAnswer(&a)
	a.Ask.Derived = a.Ask.Action == "" || a.Ask.Reason == ""
	a.Ask.Action, a.Ask.Audience = cmp.Or(a.Ask.Action, a.Title), cmp.Or(a.Ask.Audience, "operators")
	a.Ask.Reason = cmp.Or(a.Ask.Reason, shorten.To(a.Description, askRunes), "A person must decide.")
	a.Context = &Context{
		Ask: a.Ask, IfApproved: "That depends on the choice: see choices.",
		IfRejected: c.effect(engine.ChoiceReject), IfChangesRequested: c.effect(engine.ChoiceChanges), IfIgnored: c.ifIgnored(),
	}
	if choice, ok := c.yes(); ok {
		a.Context.IfApproved = c.effect(choice)
	}
	if c.run != nil {
		summary := c.run.Summary()
		a.Context.Workflow, a.Context.Run = summary.Workflow, new(summary.Row(call))
	}
	return a
}

// addAnswer adds what a decision brought besides its choice.
func (c *card) addAnswer(a *Approval) {
	switch d := c.Decision; {
	case d == nil:
	case c.request != nil:
		a.Values = d.Values.JSON
	default:
		a.Values, a.Output = c.run.Read(d.Values), c.run.Read(d.Output)
	}
}

func (c *card) common(call *ops.Call) Approval {
	terms := c.terms()
	a := Approval{
		ID: c.ID, Step: c.Step, Status: Pending, CreatedAt: c.OpenedAt, Approvers: terms.Approvers, Quorum: terms.Quorum,
		Branch: c.Branch, AsksFirst: c.Before, Replaces: c.Replaces, TimeoutAt: c.ExpiresAt, DeepLink: run.ConsoleURL(call, "approvals", c.ID),
	}
	if q := c.request; q != nil {
		a.RunID, a.Kind, a.Title, a.Description, a.RequestedBy = q.RunID, q.Category, q.Title, q.Description, c.OpenedBy.Name
	} else {
		a.RunID, a.BlocksRun, a.Description, a.RequestedBy = c.run.State.ID, true, strings.TrimSpace(c.alreadyDone()+c.run.Text(c.Message)), c.run.State.CreatedBy
		a.Kind, a.Title = c.heading()
	}
	if terms.OnExpiry != "" && c.ExpiresAt != 0 {
		a.Fallback = &Fallback{Decision: c.meaning(cmp.Or(terms.DefaultChoice, engine.ChoiceReject)), Choice: terms.DefaultChoice}
	}
	votes, d := c.Votes, c.Decision
	if d != nil && d.Via == engine.ViaPerson && terms.Quorum > 1 {
		votes, _ = engine.Tally(terms, votes, &d.Ballot)
	}
	for _, v := range votes {
		a.Votes = append(a.Votes, Vote{v.By, v.Choice, v.Comment, v.Relayed})
	}
	if d == nil {
		if a.Fallback == nil && c.ExpiresAt != 0 && c.ExpiresAt <= call.Now {
			a.TimerState = "fallback_required"
		}
		return a
	}
	a.Status, a.Resolution, a.Choice, a.ResolvedAt, a.ResolvedBy, a.Comment = Resolved, c.resolution(), d.Choice, c.DecidedAt, d.By, d.Comment
	switch a.Edited = !d.Output.IsZero(); d.Via {
	case engine.ViaEdit:
		a.ResolvedVia, a.Relayed, a.ReplacedBy = "human", d.Relayed, c.run.State.Successor(c.Question)
	case engine.ViaPerson:
		a.ResolvedVia, a.Relayed = "human", d.Relayed
	case engine.ViaExpiry:
		a.ResolvedVia, a.TimerState = "fallback_timer", "fallback_applied"
	default:
		a.ResolvedVia = "system"
	}
	return a
}

func (c *card) resolution() string {
	if c.Decision.Via == engine.ViaEnding || c.Decision.Via == engine.ViaEdit {
		return Superseded
	}
	return c.meaning(c.Decision.Choice)
}

// alreadyDone tells of an effect that the person might take to be still ahead.
func (c *card) alreadyDone() string {
	switch step := c.run.Def.Step(c.Step); {
	case c.Kind != engine.KindGate || c.Before:
	case c.run.State.Of(step).Kept:
		return "This was approved before, in run " + c.run.State.Start.RerunOf + ". Approving again repeats work that has been done.\n\n"
	case step.Handler != "":
		return "The handler " + step.Handler + " has run; refusing does not undo it.\n\n"
	case step.Writes():
		return "The call to " + step.Service + " has been made; refusing does not undo it.\n\n"
	}
	return ""
}

// heading gives a run's question its kind and title.
func (c *card) heading() (kind, title string) {
	run := cmp.Or(c.run.State.Start.Title, c.run.Def.Name)
	switch c.Kind {
	case engine.KindGate:
		kind, title = "workflow_gate", fmt.Sprintf("Decide on step %s of %s", c.Step, run)
	case engine.KindEscalation:
		kind, title = "escalation", fmt.Sprintf("Check on step %s of %s", c.Step, run)
	default:
		kind, title = "workflow_gate", "Start "+run
	}
	return kind, shorten.To(title, titleRunes)
}

func (c *card) payload() jsonx.Raw {
	switch {
	case c.request != nil:
		return c.request.Payload
	case c.Kind == engine.KindHold:
		return c.run.Params()
	default:
		return c.run.Subject(c.Question)
	}
}

// payloadSize loads no value that is stored apart.
func (c *card) payloadSize() int {
	switch {
	case c.request != nil:
		return len(c.request.Payload)
	case c.Kind == engine.KindHold:
		params := c.run.State.Start.Params
		return max(params.Size, len(params.JSON))
	default:
		return c.run.SubjectSize(c.Question)
	}
}
