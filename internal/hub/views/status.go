package views

import (
	"cmp"
	"context"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/run/control"
)

// A status holds this many of a run's events, approvals and artifacts.
const shown = 20

// logSummary describes all of a run's events.
type logSummary struct {
	Total  int64      `json:"totalEvents"`
	LastAt stamp.Time `json:"lastEventAt"`
}

// artifactLink is an artifact without its metadata.
type artifactLink struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	MimeType    string `json:"mimeType"`
	SizeBytes   int64  `json:"sizeBytes"`
	SHA256      string `json:"sha256"`
	DownloadURL string `json:"downloadUrl"`
}

func (s *Service) artifactLinks(ctx context.Context, call *ops.Call, runID string) (links []artifactLink, more bool, err error) {
	list, more, err := s.Artifacts.OfRun(ctx, call, runID, shown)
	for _, a := range list {
		links = append(links, artifactLink{a.ID, a.Name, a.MimeType, a.SizeBytes, a.SHA256, artifacts.DownloadURL(call, a)})
	}
	return links, more, err
}

type statusOut struct {
	run.Reply
	WorkItem *items.Brief `json:"workItem,omitzero"`
	// Retries are the latest runs that have tried this one's work since, oldest first.
	Retries []run.Row `json:"retries,omitempty"`
	// ApprovalHold says that the run waits for a decision.
	ApprovalHold  bool                 `json:"approvalHold"`
	Approvals     []approvals.Approval `json:"approvals"`
	Events        []Event              `json:"events"`
	Artifacts     []artifactLink       `json:"artifacts"`
	MoreArtifacts bool                 `json:"moreArtifacts,omitzero"`
	HeldBy        []string             `json:"heldBy,omitempty"`
	BudgetStop    *run.BudgetStop      `json:"budgetStop,omitzero"`
	Diagnostics   *Diagnosis           `json:"diagnostics"`
	LogSummary    logSummary           `json:"logSummary"`
	Pool          Pool                 `json:"pool"`
}

func (s *Service) status(ctx context.Context, call *ops.Call, in *runRef) (*statusOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	n := narrate(call, r)
	cards := n.cards()
	out := &statusOut{ApprovalHold: len(r.State.Open) > 0, Approvals: cards[:min(shown, len(cards))], LogSummary: logSummary{n.total(), r.State.UpdatedAt}}
	if out.Reply, err = r.Reply(); err != nil {
		return nil, err
	}
	if out.WorkItem, err = items.OfRun(ctx, call, r); err != nil {
		return nil, err
	}
	if out.HeldBy, err = r.Holders(ctx); err != nil {
		return nil, err
	}
	if out.Retries, err = control.Retries(ctx, call, r); err != nil {
		return nil, err
	}
	out.Diagnostics, out.BudgetStop = diagnose(r, out.Run.Status, out.WaitingFor), r.BudgetStop()
	if out.Events, err = n.latest(ctx, shown); err != nil {
		return nil, err
	}
	if out.Artifacts, out.MoreArtifacts, err = s.artifactLinks(ctx, call, in.RunID); err != nil {
		return nil, err
	}
	out.Pool, err = readPool(ctx, call, poolWindow)
	return out, cmp.Or(err, r.Err())
}

// evidenceWindow is how many of the latest events are searched for trouble.
const evidenceWindow = 100

type evidence struct {
	Diagnosis
	Approval    *approvals.Approval `json:"approval"`
	Timeline    []Event             `json:"timeline"`
	LogExcerpts []string            `json:"logExcerpts"`
	Artifacts   []artifactLink      `json:"artifacts"`
}

type diagnosticsOut struct {
	Run         run.Row    `json:"run"`
	Diagnostics *evidence  `json:"diagnostics"`
	NextAction  string     `json:"nextAction"`
	LogSummary  logSummary `json:"logSummary"`
}

func (s *Service) diagnostics(ctx context.Context, call *ops.Call, in *runRef) (*diagnosticsOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	n, summary := narrate(call, r), r.Summary()
	d := diagnose(r, summary.Status, summary.WaitingFor)
	out := &diagnosticsOut{Run: summary.Row(call), NextAction: advice(&summary), LogSummary: logSummary{n.total(), r.State.UpdatedAt}}
	if d == nil {
		return out, r.Err()
	}
	events, err := n.latest(ctx, evidenceWindow)
	if err != nil {
		return nil, err
	}
	found := &evidence{Diagnosis: *d, Approval: n.card(d.ApprovalID), Timeline: tail(events, shown)}
	for _, e := range events {
		if e.trouble {
			found.LogExcerpts = tail(append(found.LogExcerpts, e.line()), shown)
		}
	}
	found.Artifacts, _, err = s.artifactLinks(ctx, call, in.RunID)
	out.Diagnostics = found
	return out, cmp.Or(err, r.Err())
}
