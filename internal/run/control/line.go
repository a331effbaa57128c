package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// line is what the retries of one run have performed between them. It keeps an
// approval from being spent again by retrying an earlier run of the line.
type line struct {
	// ID is the first run's, and Latest the last retry's.
	ID     string `json:"id"`
	Latest string `json:"latest"`
	// Performed covers the runs before Latest, unless Unknown says that one had not finished.
	Performed []string `json:"performed,omitempty"`
	Unknown   bool     `json:"unknown,omitzero"`
	// Retries are oldest first. Every retry writes the line, so of two that race, the second sees the first.
	Retries []string `json:"retries,omitempty"`
}

var lines = store.Collection[line]{Name: "retry-line", Spread: true, ID: func(l *line) string { return l.ID }}

// lineOf returns old's line, brought up to date with its latest run.
func (s *Service) lineOf(ctx context.Context, call *ops.Call, old *run.Run) (*line, error) {
	id := cmp.Or(old.State.Start.Lineage, old.State.ID)
	l, err := lines.Get(ctx, call.Tx, id)
	if err != nil {
		return nil, err
	}
	if l == nil {
		retries, err := recoverRetries(ctx, call, id, old)
		if len(retries) == 0 {
			return &line{ID: id, Latest: old.State.ID}, err
		}
		l = &line{ID: id, Latest: retries[len(retries)-1], Unknown: len(retries) > 1, Retries: retries}
	}
	latest, err := s.runs.Find(ctx, call, l.Latest)
	if latest == nil || latest.State.End == nil || latest.State.Outlook(latest.Def).Busy {
		l.Unknown = true
		return l, err
	}
	for _, step := range latest.Def.Steps {
		if latest.EverPerformed(step) && !slices.Contains(l.Performed, step.Name) {
			l.Performed = append(l.Performed, step.Name)
		}
	}
	return l, latest.Err()
}

// beside tells what the line's other runs may have performed on old's approvals. The latest run holds its own.
// What their children have performed is not known here.
func (l *line) beside(old *run.Run) func(*definition.Step) bool {
	return func(step *definition.Step) bool {
		return l.Latest != old.State.ID && (l.Unknown || step.Kind == definition.Child || slices.Contains(l.Performed, step.Name))
	}
}
