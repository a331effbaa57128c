// Package drafts keeps a run's input while it is being gathered. Every write
// runs preflight again, and submitting starts the run in the same commit.
package drafts

import (
	"cmp"
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A draft that is open has its negotiation's status; these two are final.
const (
	submitted = "submitted"
	discarded = "discarded"
)

// Summary is a draft in a list.
type Summary struct {
	ID         string     `json:"id"`
	Workflow   string     `json:"workflow"`
	Title      string     `json:"title,omitzero"`
	Status     string     `json:"status"`
	CreatedBy  string     `json:"createdBy"`
	RunID      string     `json:"runId,omitzero"`
	NextAction string     `json:"nextAction"`
	CreatedAt  stamp.Time `json:"createdAt"`
	UpdatedAt  stamp.Time `json:"updatedAt"`
}

// Draft is a request for a run that has not been made.
type Draft struct {
	Summary
	Input     jsonx.Raw            `json:"input"`
	Options   control.Options      `json:"options"`
	Preflight *control.Negotiation `json:"preflight"`
}

// record holds what a Draft's JSON leaves out: its response endpoint's sealed config.
type record struct {
	Draft
	Sealed []byte `json:"sealed,omitzero"`
}

var (
	records = store.Collection[record]{Name: "draft", Spread: true, ID: func(d *record) string { return d.ID }}
	// summaries are apart from the drafts, so that a list never reads an input.
	summaries = store.Collection[Summary]{
		Name: "drafts", ID: func(s *Summary) string { return s.ID },
		Indexes: func(s *Summary) store.IndexKeys {
			return store.IndexKeys{{PK: "drafts", SK: s.UpdatedAt.String() + s.ID}}
		},
	}
)

// Service keeps drafts.
type Service struct{ launch *control.Service }

// New makes a Service.
func New(l *control.Service) *Service { return &Service{launch: l} }

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	spec := func(name, method, path string, status int, description string) ops.Spec {
		spec := ops.Spec{Name: name, Description: description, Method: method, Path: "/run-drafts" + path, Status: status, Toolset: "drafts"}
		if method != http.MethodGet {
			spec.Scopes = ops.Writers
		}
		return spec
	}
	ops.Add(reg, ops.Op[listIn, listOut]{Spec: spec("list_run_drafts", http.MethodGet, "", 0, "List drafts, last updated first."), Handle: list})
	ops.Add(reg, ops.Op[Ref, draftOut]{Spec: spec("get_run_draft", http.MethodGet, "/{draftId}", 0, "Read a draft and its open questions."), Handle: get})
	ops.Add(reg, ops.Op[control.Request, draftOut]{
		Spec: spec("create_run_draft", http.MethodPost, "", http.StatusCreated, "Keep a run's input while you gather it."), Handle: s.create,
	})
	ops.Add(reg, ops.Op[updateIn, draftOut]{
		Spec: spec("update_run_draft", http.MethodPatch, "/{draftId}", 0, "Merge top-level keys into a draft's input; null removes one."), Handle: s.update,
	})
	submit := spec("submit_run_draft", http.MethodPost, "/{draftId}/submit", http.StatusAccepted, "Start the run of a draft that is ready.")
	submit.NeedsKey, submit.OpenWorld = true, true
	ops.Add(reg, ops.Op[Ref, submitOut]{Spec: submit, Handle: s.submit})
	discard := spec("discard_run_draft", http.MethodPost, "/{draftId}/discard", 0, "Give a draft up.")
	discard.Destructive = true
	ops.Add(reg, ops.Op[Ref, draftOut]{Spec: discard, Handle: discardDraft})
}

// Ref names a draft.
type Ref struct {
	DraftID string `json:"draftId" required:"true" alias:"id"`
}

type draftOut struct {
	Draft *Draft `json:"draft"`
}

type listIn struct {
	Status   string `json:"status" enum:"ready,needs_input,blocked,submitted,discarded"`
	Workflow string `json:"workflow" alias:"capability"`
	ops.Paging
}

type listOut struct {
	Drafts []*Summary `json:"drafts"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	items, paged, err := ops.List(ctx, call, summaries, store.Query{Index: store.Index1, Descending: true, Limit: 50}, in.Paging, func(d *Summary) bool {
		return d.Status == cmp.Or(in.Status, d.Status) && d.Workflow == cmp.Or(in.Workflow, d.Workflow)
	})
	return &listOut{items, paged}, err
}

func get(ctx context.Context, call *ops.Call, in *Ref) (*draftOut, error) {
	r, err := records.Get(ctx, call.Tx, in.DraftID)
	if r == nil {
		return &draftOut{}, cmp.Or[error](err, fault.NotFound("There is no draft %.64q. Call list_run_drafts.", in.DraftID))
	}
	if e := r.Options.ResponseEndpoint; e != nil {
		e.Sealed = r.Sealed
	}
	return &draftOut{&r.Draft}, nil
}

// open returns a draft that may still be changed.
func open(ctx context.Context, call *ops.Call, ref *Ref) (*Draft, error) {
	out, err := get(ctx, call, ref)
	if err == nil && (out.Draft.Status == submitted || out.Draft.Status == discarded) {
		err = fault.Conflict("The draft is already %s. Create another.", out.Draft.Status).With(out)
	}
	return out.Draft, err
}

func (d *Draft) save(call *ops.Call) *draftOut {
	d.UpdatedAt = call.Now
	r := &record{Draft: *d}
	if e := d.Options.ResponseEndpoint; e != nil {
		r.Sealed = e.Sealed
	}
	records.Put(call.Tx, r)
	summaries.Overwrite(call.Tx, &d.Summary)
	return &draftOut{d}
}

// assess takes on a negotiation, whose input has had its secrets removed.
func (s *Service) assess(ctx context.Context, call *ops.Call, d *Draft, n *control.Negotiation) (err error) {
	report := *n
	report.Input = nil
	d.Input, d.Title, d.Status, d.Preflight = n.Input, run.Title(n.Input), n.Status, &report
	switch n.Status {
	case control.Ready:
		d.NextAction = "Call submit_run_draft."
	case control.NeedsInput:
		d.NextAction = "Ask the user the preflight's questions, and give the answers to update_run_draft."
	default:
		d.NextAction = n.NextAction
	}
	d.Options = n.Options
	d.Options.ResponseEndpoint, err = s.launch.Seal(ctx, call, n.Options.ResponseEndpoint)
	return err
}

func (s *Service) negotiate(ctx context.Context, call *ops.Call, d *Draft) (*control.Negotiation, error) {
	n, err := s.launch.Negotiate(ctx, call, control.Request{ID: d.Workflow, Input: d.Input, Options: d.Options})
	if err == nil {
		err = s.assess(ctx, call, d, n)
	}
	return n, err
}

func (s *Service) newDraft(ctx context.Context, call *ops.Call, n *control.Negotiation) (*draftOut, error) {
	d := &Draft{Summary: Summary{ID: ops.NewID("draft"), Workflow: n.Workflow.Slug, CreatedBy: call.Caller.Name, CreatedAt: call.Now}}
	if err := s.assess(ctx, call, d, n); err != nil {
		return nil, err
	}
	return d.save(call), nil
}

// Keep implements launch.Drafts.
func (s *Service) Keep(ctx context.Context, call *ops.Call, n *control.Negotiation) (jsonx.Raw, error) {
	out, err := s.newDraft(ctx, call, n)
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(out.Draft)
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *control.Request) (*draftOut, error) {
	n, err := s.launch.Negotiate(ctx, call, *in)
	if err != nil {
		return nil, err
	}
	if n.Workflow == nil {
		return nil, n.Refusal()
	}
	return s.newDraft(ctx, call, n)
}

type updateIn struct {
	Ref
	Input jsonx.Raw `json:"input"`
	control.Options
}

func (s *Service) update(ctx context.Context, call *ops.Call, in *updateIn) (*draftOut, error) {
	d, err := open(ctx, call, &in.Ref)
	if err != nil {
		return nil, err
	}
	if d.Input = jsonx.Merge(d.Input, in.Input); len(d.Input) > ops.MaxRequestBytes {
		return nil, fault.TooLarge("A run's input is at most 1 MiB. Set a key to null to remove it.")
	}
	d.Options = ops.Overlay(d.Options, in.Options)
	if _, err := s.negotiate(ctx, call, d); err != nil {
		return nil, err
	}
	return d.save(call), nil
}

type submitOut struct {
	Draft       *Draft               `json:"draft"`
	Negotiation *control.Negotiation `json:"negotiation"`
	*run.Reply
}

func (s *Service) submit(ctx context.Context, call *ops.Call, in *Ref) (*submitOut, error) {
	d, err := open(ctx, call, in)
	if err != nil {
		return nil, err
	}
	if _, err := s.negotiate(ctx, call, d); err != nil {
		return nil, err
	}
	out := &submitOut{Draft: d, Negotiation: d.Preflight}
	if d.Status != control.Ready {
		return nil, fault.New(d.Preflight.HTTPStatus(), d.Status, "The draft is not ready. %s", d.NextAction).With(out)
	}
	if out.Reply, err = s.launch.Start(ctx, call, d.Preflight); err != nil {
		return nil, err
	}
	d.Status, d.RunID, d.NextAction = submitted, out.Run.ID, "Follow the run with wait_for_run."
	d.save(call)
	return out, nil
}

func discardDraft(ctx context.Context, call *ops.Call, in *Ref) (*draftOut, error) {
	d, err := open(ctx, call, in)
	if err != nil {
		return nil, err
	}
	d.Status, d.NextAction = discarded, "None."
	return d.save(call), nil
}
