// Package ratelimit spaces calls across every process that shares a store.
//
// Each key has one record, which admits callers by the generic cell rate
// algorithm. A caller that would wait long is given a time to come back, one
// interval after the last such time, and newcomers go behind it. An appointment
// only orders callers: whoever keeps one is still admitted by the same rule, so
// a crowd that comes back late cannot exceed the rate.
package ratelimit

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// The longest sleeps. Wake-ups run late, and that must not cost a caller its place.
	newcomerSleep  = time.Second
	returningSleep = 5 * time.Second
	// maxHold keeps one wild Retry-After from closing a service for good.
	maxHold = time.Hour
)

// Rate allows Burst calls at once, and PerSecond after that. The zero Rate heeds only holds.
type Rate struct{ PerSecond, Burst int }

// micros is a time or a duration in microseconds: an interval may be under a millisecond.
type micros = int64

func (r Rate) interval() micros {
	if r.PerSecond == 0 {
		return 0
	}
	return (1e6 + micros(r.PerSecond) - 1) / micros(r.PerSecond)
}

func (r Rate) tolerance() micros { return micros(max(r.Burst, 1)-1) * r.interval() }

type record struct {
	Key string `json:"key"`
	// Due is when the next call would be made if every call so far had kept to the rate.
	Due micros `json:"due,omitzero"`
	// Line is the first time that has not been given out as an appointment.
	Line micros `json:"line,omitzero"`
	Held micros `json:"held,omitzero"`
}

var records = store.Collection[record]{
	Name: "ratelimit", Spread: true,
	ID:        func(r *record) string { return r.Key },
	ExpiresAt: func(r *record) stamp.Time { return stamp.Time(max(r.Due, r.Line, r.Held) / 1000).Add(time.Hour) },
}

// Limiter keeps its state in DB alone.
type Limiter struct {
	DB    *store.DB
	Clock stamp.Clock
}

// Turn says when a caller may go on.
type Turn struct {
	// Admitted says that the call may be made after Wait. Otherwise the caller must ask again then.
	Admitted bool
	Wait     time.Duration
}

// Take asks for one call. returning says that the caller has already waited its turn.
func (l Limiter) Take(ctx context.Context, key string, rate Rate, returning bool) (turn Turn, err error) {
	err = l.update(ctx, key, func(r *record, now micros) {
		at, patience := max(now, r.Due-rate.tolerance(), r.Held), returningSleep
		if !returning {
			at, patience = max(at, r.Line), newcomerSleep
		}
		admitted := at-now <= patience.Microseconds()
		if !admitted {
			// A missed appointment means a backlog. Spacing the new ones wider than the rate lets it drain.
			at = max(at, r.Line)
			if returning {
				at += rate.interval() / 2
			}
		}
		turn = Turn{admitted, time.Duration(at-now) * time.Microsecond}
		switch {
		case rate.PerSecond == 0:
		case admitted:
			r.Due = max(r.Due, at) + rate.interval()
		default:
			r.Line = at + rate.interval()
		}
	})
	return turn, err
}

// Hold admits nobody for d, and allows no burst when that ends.
func (l Limiter) Hold(ctx context.Context, key string, rate Rate, d time.Duration) error {
	return l.update(ctx, key, func(r *record, now micros) {
		r.Held = max(r.Held, now+min(d, maxHold).Microseconds())
		r.Due = max(r.Due, r.Held+rate.tolerance())
	})
}

// Held returns what is left of a hold, which may have begun while an admitted caller slept.
func (l Limiter) Held(ctx context.Context, key string) (left time.Duration, err error) {
	err = l.update(ctx, key, func(r *record, now micros) { left = time.Duration(max(r.Held-now, 0)) * time.Microsecond })
	return left, err
}

// update writes the record only if change alters it.
func (l Limiter) update(ctx context.Context, key string, change func(r *record, now micros)) error {
	return l.DB.Update(ctx, func(tx *store.Tx) error {
		r, err := records.Get(ctx, tx, key)
		if err != nil {
			return err
		}
		if r == nil {
			r = &record{Key: key}
		}
		before := *r
		if change(r, micros(l.Clock())*1000); *r != before {
			records.Put(tx, r)
		}
		return nil
	})
}
