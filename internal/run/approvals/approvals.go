// Package approvals shows people what waits for them, as cards, and takes their decisions.
//
// A card is one of two things. A run's question (a gate, an escalation or a
// hold) lives in the run's journal, and its card is only a view of that. A
// request, made with create_approval, is a record of its own and never moves a
// run. Both have a pointer, which puts them in the lists and holds no decision.
package approvals

import (
	"cmp"
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Service keeps the cards.
type Service struct{ runs *run.Service }

// New makes a Service, and has it observe r.
func New(r *run.Service) *Service {
	s := &Service{runs: r}
	r.Observers = append(r.Observers, s)
	return s
}

func spec(name, method, path, description string) ops.Spec {
	return ops.Spec{Name: name, Description: description, Method: method, Path: "/approvals" + path, Toolset: "approvals", Core: true}
}

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[ops.Paging, listOut]{
		Spec: spec("list_pending_approvals", http.MethodGet, "/pending", "List what waits for a person's decision."), Handle: s.listPending,
	})
	all := spec("list_approvals", http.MethodGet, "", "List approvals, newest first.")
	all.Core = false
	ops.Add(reg, ops.Op[listIn, listOut]{Spec: all, Handle: s.list})
	ops.Add(reg, ops.Op[getIn, getOut]{
		Spec: spec("get_approval", http.MethodGet, "/{approvalId}", "Read an approval: its question, its subject, and what each choice does."), Handle: s.get,
	})
	create := spec("create_approval", http.MethodPost, "", "Put a question of your own to a person. The answer is recorded, and never moves a run.")
	create.Core, create.Status, create.Audit = false, http.StatusCreated, "approval.created"
	create.Scopes = []ops.Scope{ops.API, ops.MCP, ops.Runner, ops.Approvals}
	ops.Add(reg, ops.Op[createIn, createOut]{Spec: create, Handle: s.create})

	ops.Add(reg, ops.Op[approveIn, decideOut]{
		Spec: deciding("approve_run", "approve", "Relay a person's yes. Never decide for them."), Handle: s.approve,
		Refuse: func(call *ops.Call, in *approveIn, err *fault.Error) any { return redirect(call, &in.Answer, err) },
	})
	ops.Add(reg, s.declining("reject_run", "reject", engine.ChoiceReject, "Relay a person's no, which usually cancels the run."))
	ops.Add(reg, s.declining("request_changes_run", "request-changes", engine.ChoiceChanges, "Relay a person's request for changes; cancels the run unless its workflow handles that."))
}

func deciding(name, verb, description string) ops.Spec {
	s := spec(name, http.MethodPost, "/{approvalId}/"+verb, description)
	s.Scopes, s.NeedsKey, s.Idempotent, s.OpenWorld = []ops.Scope{ops.Approvals}, true, true, true
	return s
}

func (s *Service) declining(name, verb, choice, description string) ops.Op[Answer, decideOut] {
	op := ops.Op[Answer, decideOut]{Spec: deciding(name, verb, description), Refuse: redirect}
	op.Destructive = true
	op.Handle = func(ctx context.Context, call *ops.Call, in *Answer) (*decideOut, error) {
		c, err := s.open(ctx, call, in.ApprovalID)
		if err != nil {
			return nil, err
		}
		return s.decide(ctx, call, c, engine.Ballot{Choice: c.terms().Spelling(choice), Comment: in.Comment})
	}
	return op
}

// card is an approval as one call sees it.
type card struct {
	*engine.Question
	// request is nil for a run's question, and run for a request about no run.
	request *request
	run     *run.Run
}

func notFound(id string) error {
	return fault.NotFound("There is no approval %.64q. Call list_pending_approvals.", id)
}

// open reads a card from where its truth is.
func (s *Service) open(ctx context.Context, call *ops.Call, id string) (*card, error) {
	runID, isQuestion := engine.RunOf(id)
	if !isQuestion {
		return s.openRequest(ctx, call, id)
	}
	r, err := s.runs.Find(ctx, call, runID)
	if r == nil || r.State.Question(id) == nil {
		return nil, cmp.Or(err, notFound(id))
	}
	return cardOf(r, r.State.Question(id)), nil
}

// cardOf shows a question as superseded from the moment that its run ends, in whichever entry that is stored.
func cardOf(r *run.Run, q *engine.Question) *card {
	if q.Decision == nil && r.State.End != nil {
		q = new(*q)
		q.Decision, q.DecidedAt = &engine.Decision{Via: engine.ViaEnding}, r.State.EndedAt
	}
	return &card{Question: q, run: r}
}

type getIn struct {
	ApprovalID string `json:"approvalId" required:"true" alias:"id"`
}

type getOut struct {
	Approval Approval `json:"approval"`
}

func (s *Service) get(ctx context.Context, call *ops.Call, in *getIn) (*getOut, error) {
	c, err := s.open(ctx, call, in.ApprovalID)
	if err != nil {
		return nil, err
	}
	return &getOut{c.whole(call)}, c.err()
}

// err reports a value of the run that could not be loaded for a view.
func (c *card) err() error {
	if c.run == nil {
		return nil
	}
	return c.run.Err()
}
