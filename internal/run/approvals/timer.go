package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A run's ending reads nothing, so it cannot find the requests about it. Sweep
// looks at those instead, ever more seldom as they age.
const (
	firstLook = time.Minute
	lastLook  = time.Hour
)

// tick applies, to this call's view, a fallback whose time has come.
func (c *card) tick(now stamp.Time) {
	switch {
	case c.request == nil:
		c.run.Tick()
		*c = *cardOf(c.run, c.run.State.Question(c.ID))
	case c.Decision == nil && c.Own.OnExpiry != "" && c.timedOut(now):
		c.Decision = &engine.Decision{Ballot: engine.DefaultBallot(c.Own, ""), Via: engine.ViaExpiry}
		c.DecidedAt = max(c.ExpiresAt, c.OpenedAt)
	}
}

func (c *card) timedOut(now stamp.Time) bool { return c.ExpiresAt != 0 && c.ExpiresAt <= now }

func (c *card) pointer(now stamp.Time, alerted bool) *pointer {
	p := &pointer{ID: c.ID, CreatedAt: c.OpenedAt, Pending: c.Decision == nil, Alerted: alerted}
	// The fallback of a run's own question is the worker's to apply.
	if !p.Pending || c.request == nil && c.terms().OnExpiry != "" {
		return p
	}
	if !alerted {
		p.Due = c.ExpiresAt
	}
	if look := now.Add(min(max(now.Sub(c.OpenedAt), firstLook), lastLook)); c.request != nil && c.run != nil && (p.Due == 0 || look < p.Due) {
		p.Due = look
	}
	return p
}

// Sweep is the scheduler's duty: it applies the fallbacks of requests, stores
// that they are superseded, and tells once of each timeout that has no fallback.
func (s *Service) Sweep(ctx context.Context) error {
	due := pointers.All(ctx, s.runs.DB.Begin(), store.Due(store.Index2, dueCards, s.runs.Clock()))
	return store.Sweep(ctx, due, 1, func(p *pointer) error {
		return s.runs.DB.Update(ctx, func(tx *store.Tx) error {
			return s.attend(ctx, &ops.Call{Origin: ops.Origin{Channel: "scheduler"}, Now: s.runs.Clock(), Tx: tx}, p.key())
		})
	})
}

// attend writes the pointer on condition that it is unchanged, so it loses to a decision and to another scheduler.
func (s *Service) attend(ctx context.Context, call *ops.Call, key string) error {
	p, err := pointers.Get(ctx, call.Tx, key)
	if err != nil || p == nil || p.Due == 0 || p.Due > call.Now {
		return err
	}
	c, err := s.open(ctx, call, p.ID)
	if err != nil {
		pointers.Delete(call.Tx, key) // It commits only if the card is gone.
		return unlessMissing(err)
	}
	if c.request != nil {
		c.tick(call.Now)
	}
	alert := c.Decision == nil && !p.Alerted && c.timedOut(call.Now)
	pointers.Put(call.Tx, c.pointer(call.Now, p.Alerted || alert))
	switch {
	case alert:
		a := c.summary(call)
		alerts.Raise(call.Tx, call.Now, alerts.Alert{
			Kind: "approval_fallback_required", Level: alerts.Warning, Title: "Approval " + c.ID + " timed out",
			Message: a.Title + ": nobody decided in time, and there is no fallback. It stays pending until somebody does.",
			Data:    jsonx.Set(jsonx.Set(nil, "approvalId", jsonx.Must(c.ID)), "runId", jsonx.Must(a.RunID)),
		})
		return errors.Join(c.err(), c.note(ctx, "timer_elapsed", a.Title))
	case c.Decision != nil && c.request != nil:
		return c.save(ctx, call, c.resolution())
	}
	return nil
}
