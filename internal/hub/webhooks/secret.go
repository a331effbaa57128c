package webhooks

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/secretref"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// secretOf returns the secret of b's trigger. Without one, the trigger admits nobody.
func (s *Service) secretOf(ctx context.Context, b *workflows.Bundle) (secret string, ok bool, err error) {
	auth := b.Def.Trigger.Auth
	if auth.Mode == "none" {
		return "", true, nil
	}
	source := secretref.Source{DB: s.Runs.DB, Secrets: s.Runs.Secrets, Local: s.Local, Root: b.Root, Sources: b.Settings.Secrets}
	if b.Root == "" && s.Project != nil {
		source.Root, source.Sources = s.Project.Root, s.Project.Settings.Secrets
	}
	secret, _, err = source.Find(ctx, auth.SecretFrom)
	if err != nil {
		return "", false, err
	}
	// A secret is often pasted with its final newline, which the sender's copy lacks.
	if secret = strings.TrimSpace(secret); secret == "" {
		return "", false, s.reportMissing(ctx, b)
	}
	return secret, true, nil
}

// silence is how long one alert about a missing secret stands for all the requests that it refuses.
const silence = 24 * time.Hour

type report struct {
	ID    string     `json:"id"`
	Until stamp.Time `json:"until"`
}

var reports = store.Collection[report]{
	Name: "trigger-alerts", ID: func(r *report) string { return r.ID }, ExpiresAt: func(r *report) stamp.Time { return r.Until },
}

// reportMissing is the only write that a stranger can cause.
func (s *Service) reportMissing(ctx context.Context, b *workflows.Bundle) error {
	return s.Runs.DB.Update(ctx, func(tx *store.Tx) error {
		now, trigger := s.Runs.Clock(), b.Def.Trigger
		last, err := reports.Get(ctx, tx, b.Hash)
		if err != nil || last != nil && now < last.Until {
			return err
		}
		reports.Put(tx, &report{b.Hash, now.Add(silence)})
		alerts.Raise(tx, now, alerts.Alert{
			Kind: "webhook_secret_missing", Level: alerts.Error, Title: "The webhook of " + b.Def.ID + " has no secret",
			Message: fmt.Sprintf("Requests to /webhooks%s are refused, because the secret %s is not set. Set it with set_secret, then have them sent again.",
				trigger.Path, trigger.Auth.SecretFrom),
		})
		return nil
	})
}
