package approvals

import (
	"cmp"
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// pointer puts a card in the lists. It only nominates: what a list shows is read from the card.
type pointer struct {
	ID        string     `json:"id"`
	CreatedAt stamp.Time `json:"createdAt"`
	Pending   bool       `json:"pending,omitzero"`
	// Due is when Sweep next looks at the card, and Alerted says that it has told of the timeout.
	Due     stamp.Time `json:"due,omitzero"`
	Alerted bool       `json:"alerted,omitzero"`
}

func (p *pointer) key() string { return p.CreatedAt.String() + p.ID }

const (
	pendingCards = "approvals#pending"
	dueCards     = "approvals#due"

	// Each card in a page costs a read of its own.
	defaultPage = 20
	maxPage     = 100
	readers     = 8
	// refills is how often a page is topped up after cards turn out not to belong in it.
	refills = 4
)

var pointers = store.Collection[pointer]{
	Name: "approvals", ID: (*pointer).key,
	Indexes: func(p *pointer) (keys store.IndexKeys) {
		if p.Pending {
			keys[0] = store.Key{PK: pendingCards, SK: p.key()}
		}
		if p.Due != 0 {
			keys[1] = store.Key{PK: dueCards, SK: p.Due.String() + p.ID}
		}
		return keys
	},
}

// Observe implements run.Observer: a question's pointer commits with the entry that asks or decides it.
func (s *Service) Observe(_ context.Context, call *ops.Call, change run.Change) error {
	for _, e := range change.Run.Events {
		var q *engine.Question
		switch {
		case e.Asked != nil:
			q = change.Run.State.Question(e.Asked.ID)
		case e.Decided != nil:
			q = change.Run.State.Question(e.Decided.Question)
		default:
			continue
		}
		pointers.Overwrite(call.Tx, (&card{Question: q, run: change.Run}).pointer(call.Now, false))
	}
	return nil
}

type listIn struct {
	Status string `json:"status" enum:"pending,resolved"`
	ops.Paging
}

type listOut struct {
	Approvals []Approval `json:"approvals"`
	ops.Paged
}

// Pending returns summaries of the newest pending cards, and whether there may be more.
func (s *Service) Pending(ctx context.Context, call *ops.Call, limit int) (cards []Approval, more bool, err error) {
	out, err := s.listPending(ctx, call, &ops.Paging{Limit: limit})
	if err != nil {
		return nil, false, err
	}
	return out.Approvals, out.NextCursor != "", nil
}

func (s *Service) listPending(ctx context.Context, call *ops.Call, in *ops.Paging) (*listOut, error) {
	return s.list(ctx, call, &listIn{Pending, *in})
}

func (s *Service) list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	query := store.Query{Descending: true}
	var keep func(*pointer) bool
	switch in.Status {
	case Pending:
		query.Index, query.PK = store.Index1, pendingCards
	case Resolved:
		// Only a pointer that Sweep has yet to look at can be behind its card.
		keep = func(p *pointer) bool { return !p.Pending || p.Due != 0 }
	}
	size, cursor := min(cmp.Or(in.Limit, defaultPage), maxPage), in.Cursor
	out := &listOut{Approvals: []Approval{}}
	for range 1 + refills {
		rows, paged, err := ops.List(ctx, call, pointers, query, ops.Paging{Limit: size - len(out.Approvals), Cursor: cursor}, keep)
		if err != nil {
			return nil, err
		}
		cards, err := s.summaries(ctx, call, rows)
		if err != nil {
			return nil, err
		}
		for _, a := range cards {
			if a != nil && a.Status == cmp.Or(in.Status, a.Status) {
				out.Approvals = append(out.Approvals, *a)
			}
		}
		if out.Paged, cursor = paged, paged.NextCursor; cursor == "" || paged.Note != "" || len(out.Approvals) == size {
			break
		}
	}
	return out, nil
}

// summaries reads the cards side by side. One whose run is gone is nil.
func (s *Service) summaries(ctx context.Context, call *ops.Call, rows []*pointer) ([]*Approval, error) {
	cards := make([]*Approval, len(rows))
	var group errgroup.Group
	group.SetLimit(readers)
	for i, row := range rows {
		group.Go(func() error {
			own := &ops.Call{Origin: call.Origin, Now: call.Now, Tx: s.runs.DB.Begin()}
			c, err := s.open(ctx, own, row.ID)
			if err != nil {
				return unlessMissing(err)
			}
			cards[i] = new(c.summary(own))
			return c.err()
		})
	}
	return cards, group.Wait()
}

func unlessMissing(err error) error {
	if known := fault.As(err); known != nil && known.Status == http.StatusNotFound {
		return nil
	}
	return err
}

// Unlist stages the removal from the lists of a question that a purged run asked.
func Unlist(tx *store.Tx, id string, openedAt stamp.Time) {
	pointers.Delete(tx, (&pointer{ID: id, CreatedAt: openedAt}).key())
}
