package run

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

// Require refuses an unknown run.
func (s *Service) Require(ctx context.Context, call *ops.Call, id string) error {
	_, err := s.Open(ctx, call, id)
	return err
}

// Note stages a journal entry that holds only the note, and returns the entry's
// time. It saves the run, so call's transaction must not change the run otherwise.
func (s *Service) Note(ctx context.Context, call *ops.Call, id string, note engine.Note) (stamp.Time, error) {
	r, err := s.Open(ctx, call, id)
	if err != nil {
		return 0, err
	}
	r.Note(note)
	return r.At, r.Save(ctx)
}
