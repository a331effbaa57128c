package run

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Summary is a run's row in the lists and in the due index. It holds nothing
// about single steps, so most entries leave it alone and commit as a plain put.
type Summary struct {
	ID           string        `json:"id"`
	Workflow     string        `json:"workflow"`
	WorkflowName string        `json:"name"`
	Version      int           `json:"version"`
	Title        string        `json:"title,omitzero"`
	Origin       engine.Origin `json:"origin"`
	Status       Status        `json:"status"`
	WaitingFor   engine.Party  `json:"waitingFor,omitzero"`
	Item         string        `json:"item,omitzero"`
	// Parent is set for a child run.
	Parent string `json:"parent,omitzero"`
	// Error is the start of the reason for a failure.
	Error string `json:"error,omitzero"`
	// Due may be early while a worker holds a lease.
	Due       stamp.Time `json:"due,omitzero"`
	CreatedAt stamp.Time `json:"createdAt"`
	EndedAt   stamp.Time `json:"endedAt,omitzero"`
	// Seq and UpdatedAt are those of the entry that last changed the row.
	Seq       int64      `json:"seq"`
	UpdatedAt stamp.Time `json:"updatedAt"`
}

const (
	dueRuns = "due"
	// shortText keeps a row inside one write unit.
	shortText = 120
)

// Summaries are listed through All, OfWorkflow and WithStatus, whose sort keys start with the time of creation.
// A child run is listed only through ChildrenOf: its parent stands for it in the others.
var Summaries = store.Collection[Summary]{
	Name: "summary", Spread: true,
	ID: func(s *Summary) string { return s.ID },
	Indexes: func(s *Summary) store.IndexKeys {
		created := s.SortKey()
		keys := store.IndexKeys{{PK: All().PK, SK: created}, {PK: OfWorkflow(s.Workflow).PK, SK: created}, {PK: WithStatus(s.Status).PK, SK: created}}
		if s.Parent != "" {
			keys = store.IndexKeys{{PK: ChildrenOf(s.Parent).PK, SK: created}}
		}
		if s.Due != 0 {
			keys[3] = store.Key{PK: dueRuns, SK: s.Due.String() + s.ID}
		}
		return keys
	},
}

// SortKey is the summary's place in each of the lists.
func (s *Summary) SortKey() string { return s.CreatedAt.String() + s.ID }

// All finds every run that is no child, newest first.
func All() store.Query { return store.Query{Index: store.Index1, PK: "runs", Descending: true} }

// ChildrenOf finds the runs that a run's workflow steps have made, newest first.
func ChildrenOf(id string) store.Query {
	return store.Query{Index: store.Index1, PK: "children#" + id, Descending: true}
}

// OfWorkflow finds a workflow's runs, newest first.
func OfWorkflow(slug string) store.Query {
	return store.Query{Index: store.Index2, PK: "runs#" + slug, Descending: true}
}

// WithStatus finds the runs that have a status, newest first.
func WithStatus(s Status) store.Query {
	return store.Query{Index: store.Index3, PK: "runs#" + string(s), Descending: true}
}

func summarize(t *engine.Turn, outlook engine.Outlook) Summary {
	s, waitingFor := t.State, t.WaitingFor()
	summary := Summary{
		ID: s.ID, Workflow: s.Start.Workflow, WorkflowName: shorten.To(t.Def.Name, shortText), Version: s.Start.Version, Title: s.Start.Title, Item: s.Item, Parent: s.Start.ChildOf.ParentID(),
		Origin: s.Start.Origin, Status: statusOf(t, outlook, waitingFor), WaitingFor: waitingFor, Due: outlook.Due(), CreatedAt: s.CreatedAt, EndedAt: s.EndedAt,
	}
	if summary.Status.Failure() {
		summary.Error = shorten.To(s.End.Reason, shortText)
	}
	return summary
}

// Change is one entry that is about to commit.
type Change struct {
	// Run holds the entry's events and the state after them.
	Run *Run
	// Before is the state before the entry.
	Before *engine.State
	// Was is the zero Summary for a new run.
	Was, Now Summary
}

// Observer keeps a higher noun's records in step with runs. What it stages in
// call.Tx commits with the entry, so it should stage nothing for most changes.
type Observer interface {
	Observe(ctx context.Context, call *ops.Call, c Change) error
}
