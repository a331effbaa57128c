// Package schedules starts runs at set times.
//
// A schedule is two records. Its Definition is what an admin wrote, and seldom
// changes. Its progress is small, has a partition of its own and is all that a
// firing rewrites, so firings share no key of this package but the due index.
// Every change of a Definition also writes the progress, whose condition
// therefore decides each race between firings and edits.
package schedules

import (
	"cmp"
	"context"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Service keeps and fires schedules.
type Service struct {
	// Answered reports whether a workflow's agent steps are answered unasked. It is set once, while wiring.
	Answered func(*workflows.Bundle) bool
	// Unanswerable, set with it, says why no run of a workflow can start for lack of a model.
	Unanswerable func(*workflows.Bundle) error
	runs         *run.Service
}

// New makes a Service.
func New(r *run.Service) *Service { return &Service{runs: r} }

const (
	overlapAllow = "allow"
	overlapSkip  = "skip"
)

// Definition is what a schedule runs, and when. It has Cron or RunAt, never both.
type Definition struct {
	ID          string     `json:"id"`
	Name        string     `json:"name"`
	Description string     `json:"description,omitzero"`
	Workflow    string     `json:"workflow"`
	Cron        string     `json:"cron,omitzero"`
	RunAt       stamp.Time `json:"runAt,omitzero"`
	Timezone    string     `json:"timezone"`
	Input       jsonx.Raw  `json:"input,omitzero"`
	Overlap     string     `json:"overlap"`
	CreatedBy   string     `json:"createdBy"`
	CreatedAt   stamp.Time `json:"createdAt,omitzero"`
	UpdatedAt   stamp.Time `json:"updatedAt,omitzero"`
}

// recurrence returns nil for a one-shot.
func (d *Definition) recurrence(now stamp.Time) (*recurrence, error) {
	zone, err := loadZone(d.Timezone)
	if err != nil || d.Cron == "" {
		return nil, err
	}
	return parseCron(d.Cron, zone, now)
}

// Progress is where a schedule stands. It is enabled while it has a NextRunAt.
type Progress struct {
	NextRunAt stamp.Time `json:"nextRunAt,omitzero"`
	LastRunAt stamp.Time `json:"lastRunAt,omitzero"`
	LastRunID string     `json:"lastRunId,omitzero"`
	// LastStatus is stored only when the last firing started no run; otherwise reads show that run's status.
	LastStatus   string `json:"lastStatus,omitzero"`
	LastGap      *Gap   `json:"lastGap,omitzero"`
	BrokenReason string `json:"brokenReason,omitzero"`
	// Failures counts the errors in a row of the firing at NextRunAt, which waits for RetryAt.
	Failures int        `json:"failures,omitzero"`
	RetryAt  stamp.Time `json:"retryAt,omitzero"`
	// LastError is why the last of those tries failed.
	LastError string `json:"lastError,omitzero"`
}

// Gap is a firing that came late.
type Gap struct {
	DueAt   stamp.Time `json:"dueAt"`
	FiredAt stamp.Time `json:"firedAt"`
	// Missed counts the further times that passed in between, and got no run of their own.
	Missed int `json:"missed"`
}

// The values of Progress.LastStatus that are no run's status.
const (
	statusSkipped   = "skipped_overlap"
	statusReference = "broken_reference"
	statusInput     = "invalid_input"
	statusError     = "error"
)

func (p *Progress) enabled() bool { return p.NextRunAt != 0 }

func (p *Progress) due(now stamp.Time) bool { return p.enabled() && max(p.NextRunAt, p.RetryAt) <= now }

// moveTo sets the next firing, or none for zero, and forgets what was wrong.
func (p *Progress) moveTo(next stamp.Time) {
	p.NextRunAt, p.BrokenReason, p.Failures, p.RetryAt, p.LastError = next, "", 0, 0, ""
}

const reasonRunes = 500

// defect is why a schedule cannot fire until somebody mends it.
type defect struct{ status, reason string }

func (p *Progress) breakWith(d *defect) {
	p.moveTo(0)
	p.LastStatus, p.BrokenReason = d.status, shorten.To(d.reason, reasonRunes)
}

type progress struct {
	ID string `json:"id"`
	Progress
}

// holder is the schedule that was last given a name.
type holder struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

const dueSchedules = "schedules-due"

var (
	definitions = store.Collection[Definition]{
		Name: "schedules", ID: func(d *Definition) string { return d.ID },
		Indexes: func(d *Definition) store.IndexKeys { return store.IndexKeys{{PK: ofWorkflow(d.Workflow), SK: d.ID}} },
	}
	progresses = store.Collection[progress]{
		Name: "schedule", Spread: true, ID: func(p *progress) string { return p.ID },
		Indexes: func(p *progress) (keys store.IndexKeys) {
			if p.enabled() {
				keys[3] = store.Key{PK: dueSchedules, SK: max(p.NextRunAt, p.RetryAt).String() + " " + p.ID}
			}
			return keys
		},
	}
	holders = store.Collection[holder]{Name: "schedule-names", ID: func(h *holder) string { return h.Name }}
)

func ofWorkflow(slug string) string { return "schedules#" + slug }

// schedule is both records, as one transaction read them.
type schedule struct {
	Definition
	Progress
	// noDefinition and noProgress mark a record that cannot be decoded, and is blank here.
	// Such a schedule can still be listed, broken, rewritten and deleted.
	noDefinition, noProgress bool
}

// decode takes each record's data, which is nil for one that is missing.
func decode(id string, definition, state []byte) (*schedule, error) {
	sc, stored := new(schedule), new(progress)
	badDefinition, badProgress := jsonx.UnmarshalStored(definition, &sc.Definition), jsonx.UnmarshalStored(state, stored)
	if err := cmp.Or(store.Newer("schedule "+id, badDefinition), store.Newer("schedule "+id, badProgress)); err != nil {
		return nil, err
	}
	if badDefinition != nil || sc.ID != id {
		sc.Definition, sc.noDefinition = Definition{ID: id}, true
	}
	if sc.Progress = stored.Progress; badProgress != nil {
		sc.Progress, sc.noProgress = Progress{}, true
	}
	return sc, nil
}

// loadMany returns the schedules that exist, in the order of ids. Progress is
// read first, so that its condition also fails on an edit between the two reads.
func loadMany(ctx context.Context, tx *store.Tx, ids []string) (found []*schedule, err error) {
	data := make(map[store.Key][]byte, 2*len(ids))
	for _, keyOf := range []func(string) store.Key{progresses.Key, definitions.Key} {
		keys := make([]store.Key, len(ids))
		for i, id := range ids {
			keys[i] = keyOf(id)
		}
		items, err := tx.GetMany(ctx, keys)
		if err != nil {
			return nil, err
		}
		for i := range items {
			data[items[i].Key] = items[i].Data
		}
	}
	for _, id := range ids {
		if d, p := data[definitions.Key(id)], data[progresses.Key(id)]; d != nil || p != nil {
			sc, err := decode(id, d, p)
			if err != nil {
				return nil, err
			}
			found = append(found, sc)
		}
	}
	return found, nil
}

// load returns nil when there is no such schedule.
func load(ctx context.Context, tx *store.Tx, id string) (*schedule, error) {
	found, err := loadMany(ctx, tx, []string{id})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

func (sc *schedule) putProgress(tx *store.Tx) {
	progresses.Put(tx, &progress{sc.ID, sc.Progress})
	sc.noProgress = false
}
