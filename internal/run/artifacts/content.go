package artifacts

import (
	"context"
	"io"
)

// Content opens the bytes of an artifact that OfRun has listed.
func (s *Service) Content(ctx context.Context, id string) (io.ReadCloser, error) {
	r, err := find(ctx, s.DB.Begin(), id)
	if err != nil {
		return nil, err
	}
	content, _, err := s.DB.Blobs.Open(ctx, r.Blob)
	return content, err
}
