package deliveries

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// troublesAtOnce fit one commit with their marks, and leave room for their outboxes.
	troublesAtOnce = 30
	// gatherTime leaves most of a tick for sending, however many troubles wait.
	gatherTime = 15 * time.Second
	senders    = 8
	// markLife is how long a run that is blocked again by the same cause is no news.
	markLife = 24 * time.Hour
)

// mark remembers that notifiers have heard of one run's one blockage.
type mark struct {
	ID    string     `json:"id"`
	Until stamp.Time `json:"until"`
}

var marks = store.Collection[mark]{
	Name: "trouble-told", Spread: true, ID: func(m *mark) string { return m.ID }, ExpiresAt: func(m *mark) stamp.Time { return m.Until },
}

// TellTroubles is the scheduler's duty. It moves each trouble into its notifiers' outboxes,
// and then sends what is due in those. With nothing to do, it makes one query.
func (s *Service) TellTroubles(ctx context.Context) (failed error) {
	q, due := store.Due(store.Index4, alerts.TroublesDue, s.Runs.Clock()), map[string]bool{}
	q.Limit = troublesAtOnce
	for began := time.Now(); time.Since(began) < gatherTime; {
		page, err := s.Runs.DB.Begin().Query(ctx, q)
		if err != nil {
			return err
		}
		var ids []string
		for i := range page {
			q.After = page[i].SortKey(q.Index)
			if _, id, _ := strings.Cut(q.After, " "); strings.HasPrefix(id, outboxPrefix) {
				due[id] = true
			} else {
				ids = append(ids, id)
			}
		}
		if ids != nil {
			failed = errors.Join(failed, s.Runs.DB.Update(ctx, func(tx *store.Tx) error { return s.gather(ctx, tx, ids, due) }))
		}
		if len(page) < q.Limit {
			break
		}
	}
	return errors.Join(failed, store.Sweep(ctx, func(yield func(string, error) bool) {
		for id := range due {
			if !yield(id, nil) {
				return
			}
		}
	}, senders, func(id string) error { return s.flush(ctx, id) }))
}

// gather stages the move of as many troubles as fit, and notes their outboxes in filled.
func (s *Service) gather(ctx context.Context, tx *store.Tx, ids []string, filled map[string]bool) error {
	troubles, err := alerts.Troubles.GetMany(ctx, tx, ids)
	if err != nil {
		return err
	}
	now := s.Runs.Clock()
	for _, t := range troubles {
		to, err := s.audience(ctx, tx, t)
		if err != nil {
			return err
		}
		if tx.Len()+len(to)+2 > store.MaxWrites && tx.Len() > 0 {
			break
		}
		alerts.Troubles.Delete(tx, t.ID)
		if t.Type == alerts.RunBlocked && to != nil {
			id := digest.Of([]byte(t.RunID + "/" + t.Cause))
			if known, err := marks.Get(ctx, tx, id); err != nil {
				return err
			} else if known != nil && known.Until > now {
				continue
			}
			marks.Put(tx, &mark{id, now.Add(markLife)})
		}
		for _, empty := range to {
			box, err := outboxes.Get(ctx, tx, empty.ID)
			if err != nil {
				return err
			}
			if box == nil {
				box = empty
			}
			box.Bundle, filled[box.ID] = empty.Bundle, true
			box.add(t, now)
			outboxes.Put(tx, box)
		}
	}
	return nil
}

// audience returns an empty outbox for each notifier that is to hear of t.
func (s *Service) audience(ctx context.Context, tx *store.Tx, t *alerts.Trouble) (to []*outbox, err error) {
	bundle, slug := t.Bundle, t.Workflow
	if bundle == "" {
		for id := t.RunID; id != ""; {
			row, err := run.Summaries.Get(ctx, tx, id)
			if row == nil || !run.Unwatched(row.Origin) {
				return nil, err
			}
			id, slug = row.Parent, row.Workflow
		}
		if w, _, err := s.Runs.Workflows.Current(ctx, tx, slug); err == nil {
			bundle = w.Bundle
		} else if !gone(err) {
			return nil, err
		}
	}
	source, err := s.noticeSource(ctx, tx, bundle)
	for _, name := range source.Settings.Hearing(project.OnFailure) {
		if n := source.Settings.Notifiers[name]; !t.Asked || !n.Hears(project.OnApproval) {
			// Workflows whose notifier is the same share its outbox, so a storm across them is one storm.
			to = append(to, &outbox{ID: outboxPrefix + digest.Of(jsonx.Must([]any{name, n, source.Root})), Notifier: name, Bundle: bundle})
		}
	}
	return to, err
}

// noticeSource falls back on the server's project if there is no such bundle: that may be the very trouble.
func (s *Service) noticeSource(ctx context.Context, tx *store.Tx, hash string) (project.Project, error) {
	if hash != "" {
		if bundle, err := s.Runs.Workflows.Bundle(ctx, tx, hash); err == nil {
			return control.NoticeSource(bundle, s.Project), nil
		} else if !gone(err) {
			return project.Project{}, fmt.Errorf("bundle %s: %w", hash, err)
		}
	}
	return control.NoticeSource(&workflows.Bundle{}, s.Project), nil
}

// gone reports whether reading a workflow again would fail in the same way.
func gone(err error) bool {
	known := fault.As(err)
	return known != nil && !known.Retryable || errors.Is(err, workflows.ErrBundleDamaged)
}
