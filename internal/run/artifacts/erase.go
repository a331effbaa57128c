package artifacts

import (
	"context"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// EraseRun deletes a purged run's uploads and artifacts, bytes first. It can be repeated.
func (s *Service) EraseRun(ctx context.Context, runID string) error {
	erase := func(item *store.Item) error {
		var listed Artifact
		if err := store.Decode(item, &listed); err != nil {
			return err
		}
		r, err := records.Get(ctx, s.DB.Begin(), listed.ID)
		if r == nil {
			return err
		}
		if r.awaited() {
			if err := s.carrier.tidy(r); err != nil {
				return err
			}
		}
		if err := s.DB.Blobs.Delete(ctx, r.Blob); err != nil {
			return err
		}
		return records.Erase(ctx, s.DB, r.ID)
	}
	if err := s.DB.Erase(ctx, store.Query{PK: uploadsOf(runID).Name}, erase); err != nil {
		return err
	}
	return s.DB.Erase(ctx, store.Query{PK: ofRun(runID).Name}, erase)
}
