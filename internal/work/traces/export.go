package traces

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/journal"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	batchSpans  = 512
	pageEntries = 64
	sideBySide  = 16
	// A round fits the scheduler function's life, with noteTime for what it has to store, and its lease ends before the next minute.
	roundTime = 40 * time.Second
	noteTime  = 5 * time.Second
	leaseTime = 55 * time.Second

	// A collector that fails is left alone for firstPause, then twice as long each time, up to lastPause.
	firstPause = 5 * time.Second
	lastPause  = 5 * time.Minute
	alertAfter = 5
)

// ErrRejected marks spans that a collector will not take however often they are sent.
var ErrRejected = errors.New("the collector rejected spans")

// Collector takes spans. Its errors quote no address and no header.
type Collector interface {
	Send(ctx context.Context, spans []*Span) error
}

// Exporter sends the traces that are owed.
type Exporter struct {
	Runs      *run.Service
	Collector Collector
}

// standing is shared by all processes, so that one exports at a time, and an outage is one alert.
type standing struct {
	NotBefore stamp.Time `json:"notBefore,omitzero"`
	Failures  int        `json:"failures,omitzero"`
}

const standingID = "collector"

var standings = store.Collection[standing]{Name: "trace-export", ID: func(*standing) string { return standingID }}

// outage is a failure of the collector, as opposed to one of the store.
type outage struct{ error }

// Export is the scheduler's duty. A collector's failure is not the duty's.
func (e Exporter) Export(ctx context.Context) error {
	db, due := e.Runs.DB, store.Due(store.Index4, dueTraces, e.Runs.Clock())
	first := due
	first.Limit = 1
	if owed, err := db.Begin().Query(ctx, first); len(owed) == 0 {
		return err
	}
	var mine *standing
	err := db.Update(ctx, func(tx *store.Tx) error {
		was, err := standings.Get(ctx, tx, standingID)
		if mine = nil; err != nil || was != nil && was.NotBefore > e.Runs.Clock() {
			return err
		}
		if mine = (&standing{NotBefore: e.Runs.Clock().Add(leaseTime)}); was != nil {
			mine.Failures = was.Failures
		}
		standings.Put(tx, mine)
		return nil
	})
	if err != nil || mine == nil {
		return err
	}
	heard, err := e.round(ctx, due)
	down, failed := errors.AsType[outage](err)
	if failed {
		ops.Logger(ctx).WarnContext(ctx, "traces were not exported, and are kept", "error", down.error)
		err = nil
	}
	return errors.Join(err, e.note(ctx, func(_ context.Context, tx *store.Tx) error {
		next, now := standing{Failures: mine.Failures}, e.Runs.Clock()
		if heard {
			next.Failures = 0
		}
		if failed {
			next.NotBefore = now.Add(min(firstPause<<min(next.Failures, 16), lastPause))
			if next.Failures++; next.Failures == alertAfter {
				alerts.Raise(tx, now, alerts.Alert{
					Kind: "traces_undelivered", Level: alerts.Warning, Title: "Traces are not reaching the collector",
					Message: fmt.Sprintf("Exporting has failed %d times in a row: %v. Runs are not affected, and each trace is kept for %.0f hours.", alertAfter, down.error, patience.Hours()),
				})
			}
		}
		standings.Overwrite(tx, &next)
		return nil
	}))
}

// note commits even if the round has been cut short.
func (e Exporter) note(ctx context.Context, change func(context.Context, *store.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTime)
	defer cancel()
	return e.Runs.DB.Update(ctx, func(tx *store.Tx) error { return change(ctx, tx) })
}

// round sends traces until one fails or its time is up. heard says that the collector has taken something.
func (e Exporter) round(ctx context.Context, due store.Query) (heard bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	var answered, failed atomic.Bool
	var sends errgroup.Group
	sends.SetLimit(sideBySide)
	for listed, unread := range debts.All(ctx, e.Runs.DB.Begin(), due) {
		if ctx.Err() != nil || failed.Load() {
			break
		}
		if err = unread; err != nil {
			break
		}
		sends.Go(func() error {
			if failed.Load() {
				return nil
			}
			err := e.pay(ctx, listed.RunID, func(spans []*Span) error {
				switch err := e.Collector.Send(ctx, spans); {
				case errors.Is(err, ErrRejected):
					ops.Logger(ctx).WarnContext(ctx, "a trace is not whole", "run_id", listed.RunID, "error", err)
				case err != nil && ctx.Err() != nil && (answered.Load() || errors.Is(ctx.Err(), context.Canceled)):
					return ctx.Err()
				case err != nil:
					return outage{err}
				}
				answered.Store(true)
				return nil
			})
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	err = errors.Join(err, sends.Wait())
	return answered.Load(), err
}

// pay sends what is left of one trace. One that stops short goes to the back, so that it holds up no other.
func (e Exporter) pay(ctx context.Context, runID string, send func([]*Span) error) error {
	d, err := debts.Get(ctx, e.Runs.DB.Begin(), runID) // The index may be behind.
	if ctx.Err() != nil {
		return nil // The next round will.
	}
	if d == nil {
		return err
	}
	var stopped error
	if d.Until > e.Runs.Clock() {
		stopped = e.stream(ctx, d, send)
	}
	if errors.Is(stopped, journal.ErrNotFound) {
		stopped = nil // The run has been purged.
	}
	_, down := errors.AsType[outage](stopped)
	if d.Due = e.Runs.Clock(); stopped != nil && !down && ctx.Err() == nil {
		ops.Logger(ctx).WarnContext(ctx, "a run could not be read for its trace", "run_id", runID, "error", stopped)
		d.Due = d.Due.Add(lastPause)
	}
	err = e.note(ctx, func(ctx context.Context, tx *store.Tx) error {
		switch stored, err := debts.Get(ctx, tx, runID); {
		case stored == nil || stored.Through != d.Through:
			return err
		case stopped == nil:
			debts.Delete(tx, runID)
		default:
			debts.Put(tx, d)
		}
		return nil
	})
	if down {
		return stopped
	}
	return err
}

// stream reads a journal and sends its spans in batches, counting them in d.
func (e Exporter) stream(ctx context.Context, d *debt, send func([]*Span) error) error {
	var r *reading
	tx, passed := e.Runs.DB.Begin(), 0
	for record, err := range journal.Records(ctx, tx, d.RunID, 0, pageEntries) {
		if err != nil {
			return err
		}
		entry := record.Entry
		if r == nil {
			if entry.Seq != 0 {
				break // A purge is under way.
			}
			def, err := e.Runs.Workflows.Definition(ctx, tx, entry.Events[0].Started.Bundle)
			if err != nil {
				return err
			}
			r = newReading(def, d.RunID, entry)
		}
		r.read(entry)
		last := entry.Seq == d.Through
		if last {
			r.finish(d.Status)
		}
		for len(r.done) >= batchSpans || last && len(r.done) > 0 {
			n := min(len(r.done), batchSpans)
			if passed += n; passed > d.Sent {
				if err := send(r.done[:n]); err != nil {
					return err
				}
				d.Sent = passed
			}
			r.done = slices.Delete(r.done, 0, n)
		}
		if last {
			break
		}
	}
	return nil
}
