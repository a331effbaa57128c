package artifacts

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// inspectTime is how long one request or tick searches uploads for secrets. A later one goes on from there.
	inspectTime = 8 * time.Second
	// inspectBytes is the least progress that a search makes once it has begun.
	inspectBytes = 4 << 20
)

func soon() time.Time { return time.Now().Add(inspectTime) }

// inspect searches an upload's bytes for secrets until a time, and moves r.Inspected to where it got.
func (s *Service) inspect(ctx context.Context, tx *store.Tx, r *record, until time.Time) (held []string, err error) {
	redactor, err := s.Secrets.Redactor(ctx, tx)
	if err != nil {
		return nil, err
	}
	if redactor.Idle() || r.SizeBytes == 0 {
		r.Inspected = r.SizeBytes
		return nil, nil
	}
	if time.Now().After(until) {
		return nil, nil
	}
	// A secret may lie across the place where the last search stopped.
	from := max(0, r.Inspected-int64(redactor.Reach()))
	body, err := s.carrier.openAt(ctx, r, from)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content := &timed{from: body, at: from, least: r.Inspected + inspectBytes, until: until}
	held, err = redactor.Scan(content)
	r.Inspected = content.at
	return held, err
}

// timed is a reader that ends early once it is past both a position and a time.
type timed struct {
	from      io.Reader
	at, least int64
	until     time.Time
}

func (t *timed) Read(p []byte) (int, error) {
	if t.at >= t.least && time.Now().After(t.until) {
		return 0, io.EOF
	}
	n, err := t.from.Read(p)
	t.at += int64(n)
	return n, err
}

func (b bucket) openAt(ctx context.Context, r *record, offset int64) (io.ReadCloser, error) {
	return b.blobs.OpenAt(ctx, r.Blob, offset)
}

func (f folder) openAt(ctx context.Context, r *record, offset int64) (io.ReadCloser, error) {
	body, _, err := f.blobs.Open(ctx, r.Blob)
	if err != nil {
		return nil, err
	}
	if _, err := body.(io.Seeker).Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, body.Close())
	}
	return body, nil
}
