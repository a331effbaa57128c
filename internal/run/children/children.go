// Package children performs workflow steps.
//
// Only a worker that visits the parent changes the parent. It starts a child in the commit that
// parks the task, so that happens once. A child never writes its parent's journal: it leaves a
// nudge with the entry that changes its standing, and one entry of the parent takes many.
package children

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// batch is how many children one entry of the parent hears from, or recalls.
	batch = 20
	// usualRecords is where a commit takes no further child. The rest is for the last one's questions, and the parent's.
	usualRecords = 60
	// longestVisit is short, because the parent's own steps report only afterwards.
	longestVisit = 2 * time.Second
)

// Service is the run.Children and a run.Observer.
type Service struct {
	runs *run.Service

	mu sync.Mutex
	// tending holds the parents that this process is at, and whether each has been woken again meanwhile.
	tending map[string]bool
}

// New makes a Service.
func New(r *run.Service) *Service { return &Service{runs: r, tending: map[string]bool{}} }

// Prepare is the run.Preparer that notes who starts a run with workflow steps.
func Prepare(_ context.Context, call *ops.Call, req *run.Request) error {
	if len(req.Target.Def.Children) > 0 {
		starter := &engine.Starter{Admin: call.Caller.Has(ops.Admin), Attended: req.Attended}
		if site := run.SiteOf(call); site.BaseURL != "" {
			starter.Channel, starter.BaseURL = call.Channel, site.BaseURL
		}
		req.Started.Starter = starter
	}
	return nil
}

// Observe nudges the parent of a child whose standing has changed. The parent sees the first for itself.
func (s *Service) Observe(_ context.Context, _ *ops.Call, c run.Change) error {
	if c.Run.State.Start.ChildOf != nil && c.Run.Seq > 0 && c.Run.Standing() != c.Run.Back(c.Before).Standing() {
		c.Run.NudgeParent()
	}
	return c.Run.Err()
}

// Tend implements run.Children. A process makes one visit to a parent at a time, as the others could only lose to it.
func (s *Service) Tend(ctx context.Context, parentID string) error {
	s.mu.Lock()
	_, busy := s.tending[parentID]
	s.tending[parentID] = busy
	s.mu.Unlock()
	if busy {
		return nil
	}
	more, err := true, error(nil)
	for until := time.Now().Add(longestVisit); more && err == nil && ctx.Err() == nil && time.Now().Before(until); {
		more, err = s.round(ctx, parentID, usualRecords)
		if known := fault.As(err); known != nil && known.Status == http.StatusRequestEntityTooLarge {
			more, err = s.round(ctx, parentID, 1)
		}
	}
	s.mu.Lock()
	more = more || s.tending[parentID]
	delete(s.tending, parentID)
	s.mu.Unlock()
	if ctx.Err() != nil {
		return nil // What is left stays due.
	}
	if more && err == nil {
		s.runs.Wake(ctx, parentID)
	}
	return err
}

// round commits at most one entry of the parent, and reports whether another may be due.
// It takes no further child once the commit has that many records.
func (s *Service) round(ctx context.Context, parentID string, records int) (more bool, err error) {
	err = s.runs.DB.Update(ctx, func(tx *store.Tx) error {
		nudges, err := run.Nudges(ctx, tx, parentID, min(batch, records))
		if err != nil {
			return err
		}
		var changed []string
		for _, n := range nudges {
			n.Take(tx)
			changed = append(changed, n.Child)
		}
		more = len(nudges) == min(batch, records)
		v := &visit{runs: s.runs, call: s.call(tx)}
		if v.parent, err = s.runs.Find(ctx, v.call, parentID); v.parent == nil {
			return err
		}
		// Children that queue for a place behind their siblings go first, so that none is let in on the way out.
		recalled := v.parent.Recallable()
		slices.Reverse(recalled)
		more = more || len(recalled) > batch
		for _, task := range recalled[:min(batch, len(recalled))] {
			id := v.parent.State.For(task).Child.RunID
			if err := s.cancel(ctx, id, v.parent); err != nil {
				return err
			}
			v.parent.Recall(task)
			changed = append(changed, id)
		}
		if err := v.hear(ctx, changed); err != nil {
			return err
		}
		if err := v.launchAll(ctx, records); err != nil {
			return err
		}
		more = more || len(v.parent.Launchable())+len(v.parent.Recallable()) > 0
		return v.parent.Save(ctx)
	})
	return more, err
}

func (s *Service) call(tx *store.Tx) *ops.Call {
	return &ops.Call{Origin: ops.Origin{Channel: "worker"}, Now: s.runs.Clock(), Tx: tx}
}

// cancel has a commit of its own, so that a busy child cannot make its siblings' fail. Repeating it does nothing.
func (s *Service) cancel(ctx context.Context, childID string, parent *run.Run) error {
	reason := "Its step in the parent run " + parent.State.ID + " timed out."
	if parent.State.End != nil {
		reason = "Its parent run " + parent.State.ID + " has ended."
	}
	return s.runs.DB.Update(ctx, func(tx *store.Tx) error {
		child, err := s.runs.Find(ctx, s.call(tx), childID)
		if child == nil {
			return err
		}
		child.Cancel(reason)
		return child.Save(ctx)
	})
}

// visit is one turn of a parent.
type visit struct {
	runs   *run.Service
	call   *ops.Call
	parent *run.Run
}
