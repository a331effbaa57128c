package items

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Tally counts an item's runs.
type Tally struct {
	Total    int                `json:"total"`
	ByStatus map[run.Status]int `json:"byStatus"`
	// LastRunAt is the start of the newest run that was ever linked.
	LastRunAt stamp.Time `json:"lastRunAt,omitzero"`
	// Attention counts the runs that wait for a person.
	Attention int `json:"attention"`
}

func (t *Tally) add(run *run.Summary, n int) {
	t.Total, t.LastRunAt = t.Total+n, max(t.LastRunAt, run.CreatedAt)
	if t.ByStatus[run.Status] += n; t.ByStatus[run.Status] <= 0 {
		delete(t.ByStatus, run.Status)
	}
	if needsPerson(run.Status) {
		t.Attention += n
	}
}

func (t *Tally) live() bool {
	return slices.ContainsFunc(run.OpenStatuses, func(s run.Status) bool { return t.ByStatus[s] > 0 })
}

func needsPerson(s run.Status) bool {
	return s == run.WaitingApproval || s == run.Paused || s == run.BudgetExceeded
}

// linked holds a copy of the summary of each of an item's runs. Unlike an index, it costs other runs nothing.
func linked(id string) store.Collection[run.Summary] {
	return store.Collection[run.Summary]{Name: "item-runs#" + id, ID: (*run.Summary).SortKey}
}

// RunsOf finds an item's runs for run.Summaries.List, newest first.
func RunsOf(id string) store.Query { return store.Query{PK: linked(id).Name, Descending: true} }

// Inspect is a control.Inspector that refuses a request for an unknown item.
func Inspect(ctx context.Context, call *ops.Call, req control.Request, n *control.Negotiation) error {
	if req.WorkItemID == "" {
		return nil
	}
	it, err := records.Get(ctx, call.Tx, req.WorkItemID)
	if it == nil {
		missing := noun.Missing(req.WorkItemID)
		n.Block(missing.Code, "%s", missing.Message)
	}
	n.Run.Started.Item = req.WorkItemID
	return err
}

// Prepare is a run.Preparer that keeps a run from inheriting a deleted item.
func Prepare(ctx context.Context, call *ops.Call, req *run.Request) error {
	if req.Started.Item == "" {
		return nil
	}
	it, err := records.Get(ctx, call.Tx, req.Started.Item)
	if it == nil {
		req.Started.Item = ""
	}
	return err
}

// Observe implements run.Observer.
func (s *Service) Observe(ctx context.Context, call *ops.Call, c run.Change) error {
	was, now := &c.Was, &c.Now
	relinked := was.Item != now.Item
	if relinked && was.Item != "" {
		if err := leave(ctx, call, was); err != nil {
			return err
		}
	}
	if now.Item == "" || *now == *was {
		return nil
	}
	linked(now.Item).Overwrite(call.Tx, now)
	if !relinked && now.Status == was.Status {
		return nil
	}
	it, err := records.Get(ctx, call.Tx, now.Item)
	if it == nil {
		return err
	}
	it.Runs.add(now, 1)
	if relinked {
		it.record(call, "run_linked", "Linked a run of "+now.Workflow, EventData{RunID: now.ID})
	} else {
		it.Runs.add(was, -1)
		it.save(call)
	}
	to := it.destination(now.Status)
	if was.ID == "" && to != "" && !it.follows(to) {
		// A run that stops or ends in its first entry has still run, which takes its item out of blocked or review.
		if err := s.follow(ctx, call, it, Running, now); err != nil {
			return err
		}
	}
	return s.follow(ctx, call, it, to, now)
}

func leave(ctx context.Context, call *ops.Call, run *run.Summary) error {
	linked(run.Item).Delete(call.Tx, run.SortKey())
	it, err := records.Get(ctx, call.Tx, run.Item)
	if it != nil {
		it.Runs.add(run, -1)
		it.record(call, "run_unlinked", "Unlinked a run of "+run.Workflow, EventData{RunID: run.ID})
	}
	return err
}

// destination is where a run with this status takes the item, if anywhere.
func (it *Item) destination(status run.Status) Status {
	switch {
	case needsPerson(status):
		return Waiting
	case !status.Ended():
		return Running
	case it.Runs.live() || status == run.Cancelled:
		return ""
	case status == run.Succeeded:
		return Review
	default:
		return Blocked
	}
}

// follows reports whether a run may take the item from where it is. None undoes a person's shipping or archiving.
func (it *Item) follows(to Status) bool {
	switch it.Status {
	case to, Shipped, Accepted, Archived:
		return false
	case Blocked:
		return to == Running
	case Review:
		return to == Running || to == Waiting
	default:
		return to != ""
	}
}

// follow moves the item after its run. A board's refusal goes into the item's history, and never fails the run.
func (s *Service) follow(ctx context.Context, call *ops.Call, it *Item, to Status, run *run.Summary) error {
	if !it.follows(to) {
		return nil
	}
	err := s.Permit(ctx, call, Move{From: it.Status, To: to, Projects: []string{it.Project}, By: runActor(run), Follows: true})
	if refusal := fault.As(err); refusal != nil {
		it.record(call, "move_refused", refusal.Message, EventData{From: it.Status, To: to, RunID: run.ID})
		return nil
	}
	if err != nil {
		return err
	}
	reason := ""
	if to == Blocked {
		reason = strings.TrimSuffix(fmt.Sprintf("Run %s ended as %s: %s", run.ID, run.Status, run.Error), ": ")
	}
	it.moveTo(call, to, reason, run.ID)
	return nil
}
