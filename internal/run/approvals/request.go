package approvals

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxPayloadBytes = 64 << 10
	// notedValues is the most of a form's values that a run's timeline shows.
	notedValues = 1 << 10
)

// Wording is the part of a request that its maker writes, and so may hold a secret.
type Wording struct {
	Title       string    `json:"title" required:"true" min:"1" max:"240"`
	Description string    `json:"description,omitzero" max:"2000"`
	Ask         Ask       `json:"ask,omitzero"`
	Payload     jsonx.Raw `json:"payload,omitzero" doc:"What is to be approved. While a card with its childRunId and nodeId is pending, that one is returned"`
}

// request is a card made with create_approval.
type request struct {
	Question engine.Question `json:"question"`
	Wording
	Category string `json:"category"`
	RunID    string `json:"runId,omitzero"`
}

// latest is the last request made for one node of a child run.
type latest struct {
	Node string `json:"node"`
	ID   string `json:"id"`
}

var (
	requests = store.Collection[request]{Name: "approval", Spread: true, ID: func(q *request) string { return q.Question.ID }}
	latests  = store.Collection[latest]{Name: "approval-node", Spread: true, ID: func(l *latest) string { return l.Node }}
)

// openRequest shows a request as superseded from the moment that its run ends, whenever that is stored.
func (s *Service) openRequest(ctx context.Context, call *ops.Call, id string) (*card, error) {
	q, err := requests.Get(ctx, call.Tx, id)
	if err != nil || q == nil {
		return nil, cmp.Or(err, notFound(id))
	}
	c := &card{Question: &q.Question, request: q}
	if q.RunID == "" {
		return c, nil
	}
	if c.run, err = s.runs.Find(ctx, call, q.RunID); err != nil {
		return nil, err
	}
	ended := call.Now
	if c.run != nil {
		ended = c.run.State.EndedAt
	}
	if ended != 0 {
		if c.tick(ended); c.Decision == nil {
			c.Decision, c.DecidedAt = &engine.Decision{Via: engine.ViaEnding}, max(ended, c.OpenedAt)
		}
	}
	return c, nil
}

type createIn struct {
	Wording
	RunID     string     `json:"runId"`
	TimeoutMs int64      `json:"timeoutMs" min:"1" doc:"Kept between a second and 30 days"`
	TimeoutAt stamp.Time `json:"timeoutAt" doc:"Wins over timeoutMs"`
	Fallback  string     `json:"fallback" doc:"What the timeout decides: approved, rejected or changes_requested. Without one it raises an alert"`
	Approvers []string   `json:"approvers" max:"100" doc:"Names of the tokens that may decide"`
	Quorum    int        `json:"quorum" min:"1" max:"100" doc:"How many must approve"`
	Form      jsonx.Raw  `json:"form" doc:"A flat JSON Schema for the values that an approval gives. With runId, wait_for_run brings the answer"`
}

type createOut struct {
	Approval   Approval `json:"approval"`
	Idempotent bool     `json:"idempotent"`
}

// RESTStatus tells a card that was reused from a new one.
func (o *createOut) RESTStatus() int {
	if o.Idempotent {
		return http.StatusOK
	}
	return 0
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *createIn) (*createOut, error) {
	q, err := s.newRequest(ctx, call, in)
	if err != nil {
		return nil, err
	}
	c, err := s.reuse(ctx, call, q)
	if err != nil {
		return nil, err
	}
	if c != nil {
		call.Target, call.Detail = c.ID, "reused"
		return &createOut{c.whole(call), true}, c.err()
	}
	c = &card{Question: &q.Question, request: q}
	if q.RunID != "" {
		if c.run, err = s.runs.Open(ctx, call, q.RunID); err != nil {
			return nil, err
		}
		if c.run.State.End != nil {
			return nil, fault.Conflict("The run has ended, so its approval would be superseded at once. Leave runId out.")
		}
	}
	call.Target = c.ID
	if err := c.save(ctx, call, "requested"); err != nil {
		return nil, err
	}
	return &createOut{Approval: c.whole(call)}, c.err()
}

func (s *Service) newRequest(ctx context.Context, call *ops.Call, in *createIn) (*request, error) {
	approvers := slices.Compact(slices.Sorted(slices.Values(in.Approvers)))
	switch _, known := workflows.Fallback(in.Fallback); {
	case strings.TrimSpace(in.Title) == "":
		return nil, fault.Invalid("The title is blank. Say in it what the person is to decide.")
	case in.Fallback != "" && !known:
		return nil, fault.Invalid("fallback is %.40q. Use approved, rejected or changes_requested, or leave it out.", in.Fallback)
	case len(approvers) > 0 && in.Quorum > len(approvers):
		return nil, fault.Invalid("quorum is %d, but approvers lists only %d. Lower it, or list more.", in.Quorum, len(approvers))
	case len(in.Payload) > maxPayloadBytes:
		return nil, fault.TooLarge("An approval's payload is at most 64 KiB. Store the rest with put_artifact, and link to it.")
	}
	q := &request{RunID: in.RunID, Category: "custom", Question: engine.Question{
		Asked: engine.Asked{
			ID: ops.NewID("appr"), ExpiresAt: in.TimeoutAt,
			Own: workflows.ApprovalPolicy{Required: true, Fallback: in.Fallback, Approvers: approvers, Quorum: in.Quorum}.Hold(),
		},
		OpenedAt: call.Now, OpenedBy: engine.Actor{Name: call.Caller.Name, Channel: call.Channel},
	}}
	if in.TimeoutAt == 0 && in.TimeoutMs > 0 {
		q.Question.ExpiresAt = call.Now + stamp.Time(workflows.ClampTimeout(in.TimeoutMs))
	}
	if kind := gjson.GetBytes(in.Payload, "kind").Str; slices.Contains([]string{"workflow_gate", "escalation", "side_effect"}, kind) {
		q.Category = kind
	}
	if q.Wording = in.Wording; in.Form == nil {
		return q, nil
	}
	var err error
	if q.Question.Own.Form, err = definition.ParseForm(in.Form); err != nil {
		return nil, fault.Invalid("form is no flat JSON Schema: %v.", err)
	}
	if q.Question.Own.DefaultLacksValues() {
		return nil, fault.Invalid("The fallback would approve without the values that the form requires. Make those fields optional, or choose another fallback.")
	}
	return q, nil
}

// Answers returns the caller's cards with forms about a run that closed after since, the latest last.
func Answers(ctx context.Context, call *ops.Call, r *run.Run, since stamp.Time) (answers []Approval, err error) {
	for _, known := range r.State.Cards {
		if known.By != call.Caller.Name || known.ClosedAt <= since {
			continue
		}
		q, err := requests.Get(ctx, call.Tx, known.ID)
		if err != nil {
			return nil, err
		}
		if q != nil {
			c := &card{Question: &q.Question, request: q, run: r}
			a := c.common(call)
			c.addAnswer(&a)
			answers = append(answers, a)
		}
	}
	return answers, nil
}

// reuse returns the pending card of the node that q's payload names, or else makes q that node's card and returns nil.
func (s *Service) reuse(ctx context.Context, call *ops.Call, q *request) (*card, error) {
	child, node := gjson.GetBytes(q.Payload, "childRunId").String(), gjson.GetBytes(q.Payload, "nodeId").String()
	if child == "" || node == "" {
		return nil, nil
	}
	key := digest.Of(jsonx.Must([]string{child, node}))
	last, err := latests.Get(ctx, call.Tx, key)
	if err != nil {
		return nil, err
	}
	if last != nil {
		c, err := s.openRequest(ctx, call, last.ID)
		if err != nil {
			return nil, err
		}
		if c.tick(call.Now); c.Decision == nil {
			return c, nil
		}
	}
	latests.Put(call.Tx, &latest{key, q.Question.ID})
	return nil, nil
}

func (s *Service) voteOnRequest(ctx context.Context, call *ops.Call, c *card, b engine.Ballot) error {
	if err := engine.Admit(c.Own, &b); err != nil {
		return err
	}
	votes, decides := engine.Tally(c.Own, c.Votes, &b)
	event := "voted"
	if decides {
		c.Decision, c.DecidedAt, event = &engine.Decision{Ballot: b, Via: engine.ViaPerson}, call.Now, c.meaning(b.Choice)
	} else {
		c.Votes, b.Values = votes, engine.Value{} // Only the deciding vote's values count, and one record holds all the votes.
	}
	// A request may have no journal, so the audit log records who decided it.
	ops.Audit(call.Tx, call, "approval."+event, c.ID, "")
	return c.save(ctx, call, event)
}

// save stages a request, and notes the event in its run's journal.
func (c *card) save(ctx context.Context, call *ops.Call, event string) error {
	requests.Put(call.Tx, c.request)
	if event != "voted" {
		pointers.Overwrite(call.Tx, c.pointer(call.Now, false))
	}
	return c.note(ctx, event, c.request.Title)
}

func (c *card) note(ctx context.Context, event, title string) error {
	if c.run == nil {
		return nil
	}
	note := engine.Note{Type: "approval." + event, Message: title, Data: jsonx.Set(nil, "approvalId", jsonx.Must(c.ID))}
	if c.request != nil && c.Own.Form != nil {
		if note.Card = (&engine.Card{ID: c.ID, By: c.OpenedBy.Name}); c.Decision != nil {
			note.Card.ClosedAt = c.run.At
		}
		if d := c.Decision; d != nil && len(d.Values.JSON) <= notedValues {
			note.Data = jsonx.Set(note.Data, "values", d.Values.JSON)
		}
	}
	c.run.Note(note)
	return c.run.Save(ctx)
}
