package run

import (
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A run joins and leaves its lane in the commit of its own entry, so no crash parts the two. It never
// changes another run there: an offer of a place or a displacement is owed in the lane until that run heeds it.

// CodeFull is the code of the refusal for a run that on_full: skip turns away.
const CodeFull = "concurrency_full"

// IsFull reports whether err is that refusal, after which nothing has been staged.
func IsFull(err error) bool {
	known := fault.As(err)
	return known != nil && known.Code == CodeFull
}

func (r *Run) lane(ctx context.Context) (*lane, error) {
	l, err := lanes.Get(ctx, r.call.Tx, r.State.Place.Lane)
	if l == nil && err == nil {
		l = &lane{ID: r.State.Place.Lane}
	}
	return l, err
}

// changeLane stages the lane if change says so, and tells the runs for which it has news.
func (r *Run) changeLane(ctx context.Context, change func(*lane) (bool, error)) error {
	l, err := r.lane(ctx)
	if err != nil {
		return err
	}
	told := l.news()
	if changed, err := change(l); !changed || err != nil {
		return err
	}
	if err := l.store(ctx, r.call.Tx, r.call.Now); err != nil {
		return err
	}
	r.call.Tx.After(func(ctx context.Context) {
		for _, s := range l.Seats {
			if s.Offered && !s.Ending && !slices.Contains(told, s.RunID) {
				r.service.wakeAt(ctx, s.RunID, 0, 0)
			}
		}
		for _, d := range l.Displaced {
			if d.By == r.State.ID {
				r.service.cancelDisplaced(ctx, d.RunID)
			}
		}
	})
	return nil
}

// cancelDisplaced needs no worker, so the old run has ended when the new one's caller is answered.
func (s *Service) cancelDisplaced(ctx context.Context, runID string) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := s.DB.Update(ctx, func(tx *store.Tx) error {
		r, err := s.Open(ctx, &ops.Call{Now: s.Clock(), Tx: tx}, runID)
		if err == nil {
			err = r.heedLane(ctx)
		}
		if err != nil {
			return err
		}
		return r.Save(ctx)
	})
	if err != nil {
		ops.Logger(ctx).WarnContext(ctx, "a displaced run was not cancelled; the sweep will see to it", "run_id", runID, "error", err)
	}
}

// heedLane takes the place that an open run is offered, or cancels the run if it is displaced.
func (r *Run) heedLane(ctx context.Context) error {
	if r.State.Place == nil || r.State.Place.Stage == engine.PlaceWanted || r.State.End != nil {
		return nil
	}
	return r.changeLane(ctx, func(l *lane) (bool, error) {
		if i := slices.IndexFunc(l.Displaced, func(d displacement) bool { return d.RunID == r.State.ID }); i >= 0 {
			r.Cancel("Replaced by run " + l.Displaced[i].By + ", which has the same concurrency key.")
			return false, nil // KeepPlace does the rest, as for any ending.
		}
		s := l.seat(r.State.ID)
		if s == nil || !r.State.InQueue() {
			return false, nil
		}
		s.Offered = false
		r.TakePlace()
		return true, nil
	})
}

// KeepPlace brings the run's lane in step with the turn. Save does it too.
func (r *Run) KeepPlace(ctx context.Context) error {
	if r.State.Place == nil || len(r.Events) == 0 || r.Err() != nil {
		return nil
	}
	if r.State.Place.Stage == engine.PlaceWanted && r.State.End == nil && len(r.State.Open) == 0 {
		if err := r.changeLane(ctx, func(l *lane) (bool, error) { return r.arrive(ctx, l) }); err != nil {
			return err
		}
	}
	switch stage := r.State.Place.Stage; {
	case r.State.End == nil, stage == engine.PlaceWanted, stage == engine.PlaceLeft:
		return nil
	case r.head.State.End != nil && !r.Finished():
		return nil
	default:
		return r.changeLane(ctx, func(l *lane) (bool, error) { return true, r.depart(ctx, l) })
	}
}

func (r *Run) arrive(ctx context.Context, l *lane) (changed bool, err error) {
	id, terms, ancestors := r.State.ID, r.State.Start.Concurrency, r.State.Start.Ancestors()
	l.Limit = terms.Limit
	switch ancestor := l.deadlock(ancestors); {
	case !l.full() && l.Waiting == 0:
		l.Seats = append(l.Seats, &seat{RunID: id})
		r.TakePlace()
		return true, nil
	case l.full() && ancestor != "":
		r.Deadlock(ancestor)
		return false, nil
	case l.full() && terms.OnFull == definition.FullSkip && r.Seq == 0:
		holder := l.Seats[0].RunID
		return false, fault.Conflict("The run did not start. %s Start it again once that has ended.", r.Full(holder)).
			Coded(CodeFull).With(jsonx.Set(nil, "heldBy", jsonx.Must(holder)))
	case l.full() && terms.OnFull == definition.FullSkip:
		r.TurnAway(l.Seats[0].RunID)
		return false, nil
	case terms.OnFull == definition.FullCancel:
		err = l.displace(ctx, r.call.Tx, id, ancestors)
	}
	r.Enqueue(l.push(r.call.Tx, id, ancestors))
	return true, err
}

func (r *Run) depart(ctx context.Context, l *lane) (err error) {
	l.Displaced = slices.DeleteFunc(l.Displaced, func(d displacement) bool { return d.RunID == r.State.ID })
	switch own := l.seat(r.State.ID); {
	case own == nil:
		// A lane that has emptied starts its tickets again, but not while this run was in it.
		_, err = l.pull(ctx, r.call.Tx, r.State.Place.Ticket)
	case !r.Finished():
		own.Ending = true
		return nil
	default:
		l.Seats = slices.DeleteFunc(l.Seats, func(s *seat) bool { return s == own })
	}
	r.LeavePlace()
	return err
}

// SweepLanes wakes the runs for which a lane has news, so that no wake-up has to arrive.
func (s *Service) SweepLanes(ctx context.Context) error {
	due := lanes.All(ctx, s.DB.Begin(), store.Due(store.Index4, dueLanes, s.Clock()))
	return store.Sweep(ctx, due, sweepSenders, func(l *lane) error {
		for _, id := range l.news() {
			s.wakeAt(ctx, id, 0, 0)
		}
		return nil
	})
}

// PlaceView shows where a run stands under its workflow's concurrency.
type PlaceView struct {
	Key   string       `json:"key,omitzero"`
	Limit int          `json:"limit"`
	Place engine.Stage `json:"place"`
}

// PlaceView returns nil for a run that needs no place.
func (r *Run) PlaceView() *PlaceView {
	if r.State.Place == nil {
		return nil
	}
	return &PlaceView{r.State.Place.Key, r.State.Start.Concurrency.Limit, r.State.Place.Stage}
}

// holdersShown is how many of the runs ahead a queued run's status names.
const holdersShown = 20

// Holders returns the oldest of the runs that have the places for which this one is queued.
func (r *Run) Holders(ctx context.Context) (runIDs []string, err error) {
	if !r.State.InQueue() {
		return nil, nil
	}
	l, err := r.lane(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range l.Seats[:min(len(l.Seats), holdersShown)] {
		if s.RunID != r.State.ID {
			runIDs = append(runIDs, s.RunID)
		}
	}
	return runIDs, nil
}
