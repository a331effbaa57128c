package control

import (
	"cmp"
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A draft that is open has its negotiation's status; these two are final.
const (
	submitted = "submitted"
	discarded = "discarded"
)

// DraftSummary is a draft in a list.
type DraftSummary struct {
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

// Draft is a request for a run that has not been made. Every write runs preflight
// again, and submitting starts the run in the same commit.
type Draft struct {
	DraftSummary
	Input     jsonx.Raw    `json:"input"`
	Options   Options      `json:"options"`
	Preflight *Negotiation `json:"preflight"`
}

// draftRecord holds what a Draft's JSON leaves out: its response endpoint's sealed config.
type draftRecord struct {
	Draft
	Sealed []byte `json:"sealed,omitzero"`
}

var (
	drafts = store.Collection[draftRecord]{Name: "draft", Spread: true, ID: func(d *draftRecord) string { return d.ID }}
	// draftSummaries are apart from the drafts, so that a list never reads an input.
	draftSummaries = store.Collection[DraftSummary]{
		Name: "drafts", ID: func(s *DraftSummary) string { return s.ID },
		Indexes: func(s *DraftSummary) store.IndexKeys {
			return store.IndexKeys{{PK: "drafts", SK: s.UpdatedAt.String() + s.ID}}
		},
	}
)

func (s *Service) declareDrafts(reg *ops.Registry) {
	spec := func(name, method, path string, status int, description string) ops.Spec {
		spec := ops.Spec{Name: name, Description: description, Method: method, Path: "/run-drafts" + path, Status: status, Toolset: "drafts"}
		if method != http.MethodGet {
			spec.Scopes = ops.Writers
		}
		return spec
	}
	ops.Add(reg, ops.Op[listDraftsIn, listDraftsOut]{Spec: spec("list_run_drafts", http.MethodGet, "", 0, "List drafts, last updated first."), Handle: listDrafts})
	ops.Add(reg, ops.Op[DraftRef, draftOut]{Spec: spec("get_run_draft", http.MethodGet, "/{draftId}", 0, "Read a draft and its open questions."), Handle: getDraft})
	ops.Add(reg, ops.Op[Request, draftOut]{
		Spec: spec("create_run_draft", http.MethodPost, "", http.StatusCreated, "Keep a run's input while you gather it."), Handle: s.createDraft,
	})
	ops.Add(reg, ops.Op[updateDraftIn, draftOut]{
		Spec: spec("update_run_draft", http.MethodPatch, "/{draftId}", 0, "Merge top-level keys into a draft's input; null removes one."), Handle: s.updateDraft,
	})
	submit := spec("submit_run_draft", http.MethodPost, "/{draftId}/submit", http.StatusAccepted, "Start the run of a draft that is ready.")
	submit.NeedsKey, submit.OpenWorld = true, true
	ops.Add(reg, ops.Op[DraftRef, submitDraftOut]{Spec: submit, Handle: s.submitDraft})
	discard := spec("discard_run_draft", http.MethodPost, "/{draftId}/discard", 0, "Give a draft up.")
	discard.Destructive = true
	ops.Add(reg, ops.Op[DraftRef, draftOut]{Spec: discard, Handle: discardDraft})
}

// DraftRef names a draft.
type DraftRef struct {
	DraftID string `json:"draftId" required:"true" alias:"id"`
}

type draftOut struct {
	Draft *Draft `json:"draft"`
}

type listDraftsIn struct {
	Status   string `json:"status" enum:"ready,needs_input,blocked,submitted,discarded"`
	Workflow string `json:"workflow" alias:"capability"`
	ops.Paging
}

type listDraftsOut struct {
	Drafts []*DraftSummary `json:"drafts"`
	ops.Paged
}

func listDrafts(ctx context.Context, call *ops.Call, in *listDraftsIn) (*listDraftsOut, error) {
	items, paged, err := ops.List(ctx, call, draftSummaries, store.Query{Index: store.Index1, Descending: true, Limit: 50}, in.Paging, func(d *DraftSummary) bool {
		return d.Status == cmp.Or(in.Status, d.Status) && d.Workflow == cmp.Or(in.Workflow, d.Workflow)
	})
	return &listDraftsOut{items, paged}, err
}

func getDraft(ctx context.Context, call *ops.Call, in *DraftRef) (*draftOut, error) {
	r, err := drafts.Get(ctx, call.Tx, in.DraftID)
	if r == nil {
		return &draftOut{}, cmp.Or[error](err, fault.NotFound("There is no draft %.64q. Call list_run_drafts.", in.DraftID))
	}
	if e := r.Options.ResponseEndpoint; e != nil {
		e.Sealed = r.Sealed
	}
	return &draftOut{&r.Draft}, nil
}

// openDraft returns a draft that may still be changed.
func openDraft(ctx context.Context, call *ops.Call, ref *DraftRef) (*Draft, error) {
	out, err := getDraft(ctx, call, ref)
	if err == nil && (out.Draft.Status == submitted || out.Draft.Status == discarded) {
		err = fault.Conflict("The draft is already %s. Create another.", out.Draft.Status).With(out)
	}
	return out.Draft, err
}

func (d *Draft) save(call *ops.Call) *draftOut {
	d.UpdatedAt = call.Now
	r := &draftRecord{Draft: *d}
	if e := d.Options.ResponseEndpoint; e != nil {
		r.Sealed = e.Sealed
	}
	drafts.Put(call.Tx, r)
	draftSummaries.Overwrite(call.Tx, &d.DraftSummary)
	return &draftOut{d}
}

// assessDraft takes on a negotiation, whose input has had its secrets removed.
func (s *Service) assessDraft(ctx context.Context, call *ops.Call, d *Draft, n *Negotiation) (err error) {
	report := *n
	report.Input = nil
	d.Input, d.Title, d.Status, d.Preflight = n.Input, run.Title(n.Input), n.Status, &report
	switch n.Status {
	case Ready:
		d.NextAction = "Call submit_run_draft."
	case NeedsInput:
		d.NextAction = "Ask the user the preflight's questions, and give the answers to update_run_draft."
	default:
		d.NextAction = n.NextAction
	}
	d.Options = n.Options
	d.Options.ResponseEndpoint, err = s.Seal(ctx, call, n.Options.ResponseEndpoint)
	return err
}

func (s *Service) negotiateDraft(ctx context.Context, call *ops.Call, d *Draft) (*Negotiation, error) {
	n, err := s.Negotiate(ctx, call, Request{ID: d.Workflow, Input: d.Input, Options: d.Options})
	if err == nil {
		err = s.assessDraft(ctx, call, d, n)
	}
	return n, err
}

func (s *Service) newDraft(ctx context.Context, call *ops.Call, n *Negotiation) (*draftOut, error) {
	d := &Draft{DraftSummary: DraftSummary{ID: ops.NewID("draft"), Workflow: n.Workflow.Slug, CreatedBy: call.Caller.Name, CreatedAt: call.Now}}
	if err := s.assessDraft(ctx, call, d, n); err != nil {
		return nil, err
	}
	return d.save(call), nil
}

func (s *Service) createDraft(ctx context.Context, call *ops.Call, in *Request) (*draftOut, error) {
	n, err := s.Negotiate(ctx, call, *in)
	if err != nil {
		return nil, err
	}
	if n.Workflow == nil {
		return nil, n.Refusal()
	}
	return s.newDraft(ctx, call, n)
}

type updateDraftIn struct {
	DraftRef
	Input jsonx.Raw `json:"input"`
	Options
}

func (s *Service) updateDraft(ctx context.Context, call *ops.Call, in *updateDraftIn) (*draftOut, error) {
	d, err := openDraft(ctx, call, &in.DraftRef)
	if err != nil {
		return nil, err
	}
	if d.Input = jsonx.Merge(d.Input, in.Input); len(d.Input) > ops.MaxRequestBytes {
		return nil, fault.TooLarge("A run's input is at most 1 MiB. Set a key to null to remove it.")
	}
	d.Options = ops.Overlay(d.Options, in.Options)
	if _, err := s.negotiateDraft(ctx, call, d); err != nil {
		return nil, err
	}
	return d.save(call), nil
}

type submitDraftOut struct {
	Draft       *Draft       `json:"draft"`
	Negotiation *Negotiation `json:"negotiation"`
	*run.Reply
}

func (s *Service) submitDraft(ctx context.Context, call *ops.Call, in *DraftRef) (*submitDraftOut, error) {
	d, err := openDraft(ctx, call, in)
	if err != nil {
		return nil, err
	}
	if _, err := s.negotiateDraft(ctx, call, d); err != nil {
		return nil, err
	}
	out := &submitDraftOut{Draft: d, Negotiation: d.Preflight}
	if d.Status != Ready {
		return nil, fault.New(d.Preflight.HTTPStatus(), d.Status, "The draft is not ready. %s", d.NextAction).With(out)
	}
	if out.Reply, err = s.Start(ctx, call, d.Preflight); err != nil {
		return nil, err
	}
	d.Status, d.RunID, d.NextAction = submitted, out.Run.ID, "Follow the run with wait_for_run."
	d.save(call)
	return out, nil
}

func discardDraft(ctx context.Context, call *ops.Call, in *DraftRef) (*draftOut, error) {
	d, err := openDraft(ctx, call, in)
	if err != nil {
		return nil, err
	}
	d.Status, d.NextAction = discarded, "None."
	return d.save(call), nil
}

// EraseDraft deletes the draft that a run was started from, if any, as it holds the run's input.
func EraseDraft(ctx context.Context, db *store.DB, runID string) error {
	tx := db.Begin()
	row, err := run.Summaries.Get(ctx, tx, runID)
	if row == nil {
		return err
	}
	// A draft is last updated by the call that creates its run.
	sameTime := store.Query{Index: store.Index1, After: row.CreatedAt.String(), Before: (row.CreatedAt + 1).String()}
	for d, err := range draftSummaries.All(ctx, tx, sameTime) {
		if err != nil {
			return err
		}
		if d.RunID == runID {
			if err := drafts.Erase(ctx, db, d.ID); err != nil {
				return err
			}
			draftSummaries.Delete(tx, d.ID)
		}
	}
	return tx.Commit(ctx)
}
