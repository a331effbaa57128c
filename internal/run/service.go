// Package run is where every change to a run is made. A caller opens a Run,
// gives the engine a command, and saves: that stages the journal entry, the
// summary row if it changed, and the wake-up that follows the commit.
package run

import (
	"context"
	"errors"
	"time"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/journal"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Config wires a Service.
type Config struct {
	DB        *store.DB
	Workflows *workflows.Service
	Secrets   *secrets.Service
	Queue     queue.Sender
	Clock     stamp.Clock
	// Origin starts a callback's address. Without it, that is the address of the request that it is handed out in.
	Origin string
}

// Service starts, opens and drives runs.
type Service struct {
	Config
	// Preparers, Observers and Children are set once, while wiring.
	Preparers []Preparer
	Observers []Observer
	Children  Children
	journal   *journal.Journal
	watchers  watchers
}

// New makes a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, journal: journal.New(cfg.Workflows)}
	s.Preparers = []Preparer{s.refuseSecrets}
	return s
}

// Run is a run as one call sees it.
type Run struct {
	*engine.Turn
	service *Service
	call    *ops.Call
	head    *journal.Head
	// ctx is the call's, under which the run reads its children, as the turn reads values.
	ctx    context.Context
	family *family

	redactor       *secrets.Redactor
	redactorLoaded bool
	// news is a topic that has an event which the run may not have seen.
	news topic
}

// CodeNotFound is the code of the refusal for an unknown run.
const CodeNotFound = "run_not_found"

func notFound(id string) error {
	return fault.NotFound("There is no run %.64q. Use the run id that started it.", id).Coded(CodeNotFound)
}

// Open reads a run in call's transaction.
func (s *Service) Open(ctx context.Context, call *ops.Call, id string) (*Run, error) {
	head, err := s.journal.Load(ctx, call.Tx, id)
	if errors.Is(err, journal.ErrNotFound) {
		return nil, notFound(id)
	}
	if err != nil {
		return nil, err
	}
	return s.at(ctx, call, head), nil
}

func (s *Service) at(ctx context.Context, call *ops.Call, head *journal.Head) *Run {
	call.RunID = head.State.ID
	by := engine.Actor{Name: call.Caller.Name, Channel: call.Channel}
	r := &Run{service: s, call: call, head: head, ctx: ctx}
	r.Turn = s.journal.Turn(ctx, call.Tx, head, call.Now, by, r.redact)
	return r
}

// Hash returns the hash of the run's last entry, which covers all the others.
func (r *Run) Hash() string { return r.head.Hash }

// Bundle returns what the run is pinned to.
func (r *Run) Bundle(ctx context.Context) (*workflows.Bundle, error) {
	return r.service.Workflows.Bundle(ctx, r.call.Tx, r.State.Start.Bundle)
}

// Save stages what the turn changed, if anything. A Run is saved at most once.
func (r *Run) Save(ctx context.Context) error {
	if err := r.listen(ctx); err != nil {
		return err
	}
	if err := r.KeepPlace(ctx); err != nil {
		return err
	}
	if len(r.Events) == 0 && r.Err() == nil && r.call.Channel == holder {
		return r.postpone(ctx)
	}
	if len(r.Events) == 0 || r.Err() != nil {
		return r.Err()
	}
	s, tx := r.service, r.call.Tx
	outlook := r.State.Outlook(r.Def)
	summary := summarize(r.Turn, outlook)
	var wasOutlook engine.Outlook
	var was Summary
	if r.Seq > 0 {
		wasOutlook = r.head.State.Outlook(r.Def)
		was = summarize(s.at(ctx, r.call, r.head).Turn, wasOutlook)
	}
	if err := r.Err(); err != nil {
		return err
	}
	head, err := s.journal.Append(ctx, tx, r.head, r.Turn)
	if err != nil {
		return err
	}
	before := r.head.State
	r.head = head
	if onlyLeased(was, summary, outlook) {
		summary = was
	}
	if summary != was {
		// The entry's condition covers the row: only postpone can be writing it too, and that gives way.
		summary.Seq, summary.UpdatedAt = r.Seq, r.At
		Summaries.Overwrite(tx, &summary)
	}
	for _, o := range s.Observers {
		if err := o.Observe(ctx, r.call, Change{Run: r, Before: before, Was: was, Now: summary}); err != nil {
			return err
		}
	}
	tx.After(func(ctx context.Context) {
		s.watchers.notify(r.State.ID)
		if outlook.Work != 0 && outlook.Work != wasOutlook.Work {
			s.wakeAt(ctx, r.State.ID, outlook.Work, r.At)
		}
	})
	return nil
}

const sendTimeout = 3 * time.Second

// wakeAt asks for a worker at the given time. The sweep makes up for a wake-up
// that fails or is too far off, and alone looks after leases, which seldom run out.
func (s *Service) wakeAt(ctx context.Context, runID string, at, now stamp.Time) {
	var delay time.Duration
	if at > now {
		delay = max(0, at.Sub(s.Clock()))
	}
	if delay > queue.MaxDelay {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if err := s.Queue.Send(ctx, queue.Message{RunID: runID}, delay); err != nil {
		ops.Logger(ctx).WarnContext(ctx, "a wake-up was not sent; the sweep will send it", "run_id", runID, "error", err)
	}
}
