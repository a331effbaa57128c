// Package secretwait remembers which runs wait for a secret, and lets them go on once it is set.
package secretwait

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// PauseReason is that of a run which is paused, not blocked, for want of a secret.
const PauseReason = "key_missing"

// promptly is how long set_secret spends on waiting runs. The scheduler takes the rest.
const promptly = 5 * time.Second

type wait struct {
	Secret string `json:"secret"`
	RunID  string `json:"runId"`
}

func (w *wait) id() string { return w.Secret + "/" + w.RunID }

// waits sort by secret, so that one read passes over all the runs of a secret that is still missing.
var waits = store.Collection[wait]{Name: "secret-waits", ID: (*wait).id}

// Note stages, with the job's own entry, that its run waits for a secret. If no caller will hear of that, the operator does.
func Note(ctx context.Context, job run.Job, secret string) error {
	w, tx := &wait{secret, job.Run.State.ID}, job.Call.Tx
	if known, err := waits.Get(ctx, tx, w.id()); err != nil || known != nil {
		return err
	}
	waits.Put(tx, w)
	if run.Unwatched(job.Run.State.Start.Origin) {
		alerts.Raise(tx, job.Call.Now, alerts.Alert{
			Kind: "secret_missing", Level: alerts.Error, Title: "A run waits for the secret " + secret, Data: jsonx.Must(w),
			Message: fmt.Sprintf("Run %s needs the secret %s, which is not set. It goes on once you call set_secret.", w.RunID, secret),
		})
	}
	return nil
}

// Service releases waiting runs.
type Service struct{ Runs *run.Service }

// SecretSet releases runs without waiting for the scheduler.
func (s Service) SecretSet(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, promptly)
	defer cancel()
	if err := s.Sweep(ctx); err != nil {
		ops.Logger(ctx).WarnContext(ctx, "some runs that wait for a secret are left to the scheduler", "error", err)
	}
}

// Sweep releases every run whose secret is there.
func (s Service) Sweep(ctx context.Context) error {
	return store.Sweep(ctx, s.met(ctx), 1, func(w *wait) error {
		if err := s.Runs.DB.Update(ctx, func(tx *store.Tx) error { return s.release(ctx, tx, w) }); err != nil {
			return fmt.Errorf("run %s: %w", w.RunID, err)
		}
		return nil
	})
}

// met yields the waits whose secret is there.
func (s Service) met(ctx context.Context) iter.Seq2[*wait, error] {
	return func(yield func(*wait, error) bool) {
		for after := ""; ; {
			tx := s.Runs.DB.Begin()
			page, err := waits.List(ctx, tx, store.Listing[wait]{Query: store.Query{After: after, Limit: 1}})
			if err != nil {
				yield(nil, err)
			}
			if len(page.Items) == 0 {
				return
			}
			w := page.Items[0]
			missing, err := s.Runs.Secrets.Missing(ctx, tx, []string{w.Secret})
			if after = w.id(); err == nil && len(missing) > 0 {
				after = w.Secret + "/~"
			} else if !yield(w, err) {
				return
			}
		}
	}
}

func (s Service) release(ctx context.Context, tx *store.Tx, w *wait) error {
	if still, err := waits.Get(ctx, tx, w.id()); still == nil {
		return err
	}
	waits.Delete(tx, w.id())
	r, err := s.Runs.Find(ctx, &ops.Call{Origin: ops.Origin{Channel: "scheduler"}, Now: s.Runs.Clock(), Tx: tx}, w.RunID)
	if r == nil {
		return err
	}
	r.Tick()
	r.Unblock()
	if pause := r.State.Pause; pause != nil && pause.Reason == PauseReason && r.State.End == nil {
		if err := r.Resume(); err != nil {
			return err
		}
	}
	return r.Save(ctx)
}
