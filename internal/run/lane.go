package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// lane holds the places of one concurrency key. Its queue is a row for each run, which
// changes only together with the lane, so the lane's condition covers the rows too.
// A lane that nobody is in has no record.
type lane struct {
	ID string `json:"id"`
	// Limit is that of the last run to arrive.
	Limit int `json:"limit"`
	// Seats are oldest first.
	Seats []*seat `json:"seats,omitempty"`
	// Tickets counts the runs that have queued, and Waiting those that still do. No ticket up to Served is among them.
	Tickets int64 `json:"tickets,omitzero"`
	Served  int64 `json:"served,omitzero"`
	Waiting int   `json:"waiting,omitzero"`
	// Displaced are the runs that are yet to be cancelled for a newer one.
	Displaced []displacement `json:"displaced,omitempty"`
	// Due is set while the lane has news for a run.
	Due stamp.Time `json:"due,omitzero"`
}

type seat struct {
	RunID string `json:"runId"`
	// Offered says that the run has yet to learn of its place, and Ending that it is on its way out.
	Offered bool `json:"offered,omitzero"`
	Ending  bool `json:"ending,omitzero"`
	// Kin counts the run's descendants in the queue.
	Kin int `json:"kin,omitzero"`
}

type displacement struct {
	RunID string `json:"runId"`
	By    string `json:"by"`
}

type waiter struct {
	Ticket    int64    `json:"ticket"`
	RunID     string   `json:"runId"`
	Ancestors []string `json:"ancestors,omitempty"`
}

const (
	dueLanes = "due-lanes"
	// laneMoves bounds the rows that one change to a lane takes from its queue. Each run that it moves takes more.
	laneMoves = 2
)

var lanes = store.Collection[lane]{
	Name: "lane", Spread: true, ID: func(l *lane) string { return l.ID },
	Indexes: func(l *lane) (keys store.IndexKeys) {
		if l.Due != 0 {
			keys[3] = store.Key{PK: dueLanes, SK: l.Due.String() + l.ID}
		}
		return keys
	},
}

func ticketID(ticket int64) string { return fmt.Sprintf("%016d", ticket) }

func (l *lane) queue() store.Collection[waiter] {
	return store.Collection[waiter]{Name: "lane-queue#" + l.ID, ID: func(w *waiter) string { return ticketID(w.Ticket) }}
}

func (l *lane) seat(runID string) *seat {
	if i := slices.IndexFunc(l.Seats, func(s *seat) bool { return s.RunID == runID }); i >= 0 {
		return l.Seats[i]
	}
	return nil
}

func (l *lane) full() bool { return len(l.Seats) >= l.Limit }

// news lists the runs that have not yet acted on what the lane has decided.
func (l *lane) news() (runIDs []string) {
	for _, d := range l.Displaced {
		runIDs = append(runIDs, d.RunID)
	}
	for _, s := range l.Seats {
		if s.Offered && !s.Ending {
			runIDs = append(runIDs, s.RunID)
		}
	}
	return runIDs
}

// deadlock returns the ancestor that a new run would wait for in vain, or "".
// It would if every place is with a run that waits for a descendant in this queue.
func (l *lane) deadlock(ancestors []string) (ancestor string) {
	for _, s := range l.Seats {
		switch above := slices.Contains(ancestors, s.RunID); {
		case s.Ending, !above && s.Kin == 0:
			return ""
		case above:
			ancestor = s.RunID
		}
	}
	return ancestor
}

func (l *lane) count(w *waiter, by int) {
	l.Waiting += by
	for _, id := range w.Ancestors {
		if s := l.seat(id); s != nil {
			s.Kin = max(0, s.Kin+by)
		}
	}
}

func (l *lane) push(tx *store.Tx, runID string, ancestors []string) (ticket int64) {
	l.Tickets++
	w := &waiter{l.Tickets, runID, ancestors}
	l.queue().Overwrite(tx, w)
	l.count(w, 1)
	return w.Ticket
}

// pull takes a ticket's run out of the queue, and returns nil if it is not there.
func (l *lane) pull(ctx context.Context, tx *store.Tx, ticket int64) (*waiter, error) {
	w, err := l.queue().Get(ctx, tx, ticketID(ticket))
	if w != nil {
		l.queue().Delete(tx, ticketID(ticket))
		l.count(w, -1)
	}
	return w, err
}

// pop takes the first run out of the queue, and returns nil if there is none.
func (l *lane) pop(ctx context.Context, tx *store.Tx) (*waiter, error) {
	for l.Waiting > 0 && l.Served < l.Tickets {
		l.Served++
		if w, err := l.pull(ctx, tx, l.Served); w != nil || err != nil {
			return w, err
		}
		// Cancelled runs leave gaps. A query crosses one, but does not see the last few rows if tx has added them.
		page, err := l.queue().List(ctx, tx, store.Listing[waiter]{Query: store.Query{After: ticketID(l.Served), Limit: 1}})
		if err != nil {
			return nil, err
		}
		if len(page.Items) > 0 {
			l.Served = page.Items[0].Ticket - 1
		} else {
			l.Served = max(l.Served, l.Tickets-int64(tx.Len()))
		}
	}
	return nil, nil
}

// displace makes room for a run, at the cost of the oldest that are neither ending nor above it.
func (l *lane) displace(ctx context.Context, tx *store.Tx, by string, ancestors []string) error {
	staying := slices.DeleteFunc(slices.Clone(l.Seats), func(s *seat) bool { return s.Ending })
	excess := min(len(staying)+l.Waiting+1-l.Limit, laneMoves)
	for _, s := range staying {
		if excess > 0 && !slices.Contains(ancestors, s.RunID) {
			s.Ending, l.Displaced = true, append(l.Displaced, displacement{s.RunID, by})
			excess--
		}
	}
	for ; excess > 0; excess-- {
		w, err := l.pop(ctx, tx)
		if w == nil {
			return err
		}
		l.Displaced = append(l.Displaced, displacement{w.RunID, by})
	}
	return nil
}

// store offers the free places to the queue, and stages the lane.
func (l *lane) store(ctx context.Context, tx *store.Tx, now stamp.Time) error {
	for n := 0; n < laneMoves && !l.full(); n++ {
		w, err := l.pop(ctx, tx)
		if err != nil {
			return err
		}
		if w != nil {
			l.Seats = append(l.Seats, &seat{RunID: w.RunID, Offered: true})
		}
	}
	if l.Due = 0; l.news() != nil {
		l.Due = now
	}
	if len(l.Seats)+len(l.Displaced)+l.Waiting == 0 {
		lanes.Delete(tx, l.ID)
	} else {
		lanes.Put(tx, l)
	}
	return nil
}
