package artifacts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// MaxBytes is the size of the largest artifact.
const MaxBytes = 1 << 30

const (
	// linkLife is how long a link can start a transfer.
	linkLife = 15 * time.Minute
	// transferTime is how long a transfer through this server may take.
	transferTime = 6 * time.Hour
	// An upload gets links for renewFor, so that the last transfer ends well before abandonAfter.
	renewFor     = 12 * time.Hour
	abandonAfter = 24 * time.Hour
	// settledOnRead is how many of a run's newest uploads a read looks at. The scheduler finds the others.
	settledOnRead = 20
)

// uploadsOf lets a read of a run's artifacts find its uploads without an index's lag.
func uploadsOf(runID string) store.Collection[Artifact] {
	return store.Collection[Artifact]{Name: "uploads#" + runID, ID: (*Artifact).place}
}

// expect stages an upload of the given bytes.
func (s *Service) expect(ctx context.Context, call *ops.Call, f File, size int64, sha string) (*Artifact, error) {
	if size > MaxBytes {
		return nil, fault.TooLarge("sizeBytes is %d, and the limit is %d (1 GiB). Split the file.", size, MaxBytes)
	}
	sum, err := hex.DecodeString(sha)
	if err != nil || len(sum) != sha256.Size {
		return nil, fault.Invalid("sha256 must be the file's SHA-256 digest, as 64 hex digits.")
	}
	r, err := describe(call, f)
	if err != nil {
		return nil, err
	}
	if err := s.Runs.Require(ctx, call, r.RunID); err != nil {
		return nil, err
	}
	r.SizeBytes, r.SHA256, r.Blob, r.CheckAt = size, hex.EncodeToString(sum), blobKey(r.RunID, r.ID), call.Now
	records.Create(call.Tx, r)
	uploadsOf(r.RunID).Create(call.Tx, &r.Artifact)
	return &r.Artifact, nil
}

// current returns the record, after making it an artifact if it is an upload whose bytes have arrived.
func (s *Service) current(ctx context.Context, id string, until time.Time) (r *record, err error) {
	err = s.DB.Update(ctx, func(tx *store.Tx) error {
		if r, err = find(ctx, tx, id); err != nil || !r.awaited() {
			return err
		}
		return s.settle(ctx, tx, r, until)
	})
	return r, err
}

// settle stages an upload as an artifact, in its creator's name, if its bytes have arrived and hold no secret.
func (s *Service) settle(ctx context.Context, tx *store.Tx, r *record, until time.Time) error {
	if err := s.carrier.collect(ctx, r); err != nil {
		return err
	}
	body, size, err := s.DB.Blobs.Open(ctx, r.Blob)
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	// Whoever took the bytes has checked their digest.
	if err := body.Close(); err != nil || size != r.SizeBytes {
		return err
	}
	call := &ops.Call{Origin: ops.Origin{Caller: ops.Caller{Name: r.CreatedBy}, Channel: "upload"}, Now: s.Clock(), Tx: tx}
	before := r.Inspected
	switch held, err := s.inspect(ctx, tx, r, until); {
	case err != nil:
		return err
	case len(held) > 0:
		return s.reject(ctx, call, r, held)
	case r.Inspected < r.SizeBytes:
		if r.Inspected > before {
			records.Put(tx, r)
		}
		return nil
	}
	uploadsOf(r.RunID).Delete(tx, r.place())
	tx.After(func(ctx context.Context) {
		if err := s.carrier.tidy(r); err != nil {
			ops.Logger(ctx).WarnContext(ctx, "an upload's leftovers were not removed", "artifact_id", r.ID, "error", err)
		}
	})
	return s.publish(ctx, call, r)
}

// reject deletes bytes that hold secrets: redacted, they would not be the file that was promised.
// The upload stays awaited, because its link may still bring them again.
func (s *Service) reject(ctx context.Context, call *ops.Call, r *record, held []string) error {
	told := r.Held != nil
	r.Held, r.Inspected = held, 0
	records.Put(call.Tx, r)
	if !told {
		if _, err := s.Runs.Note(ctx, call, r.RunID, engine.Note{Type: "artifact.refused", Message: r.Name + ": " + fault.As(r.refusal()).Message}); err != nil {
			return err
		}
	}
	call.Tx.After(func(ctx context.Context) {
		if err := errors.Join(s.DB.Blobs.Delete(ctx, r.Blob), s.carrier.tidy(r)); err != nil {
			ops.Logger(ctx).WarnContext(ctx, "a refused upload was not removed; the next look at it tries again", "artifact_id", r.ID, "error", err)
		}
	})
	return nil
}

// Settle makes artifacts of those of a run's uploads whose bytes have arrived, in
// commits of its own. It costs one query when the run has no upload.
func (s *Service) Settle(ctx context.Context, runID string) error {
	newest := store.Listing[Artifact]{Query: store.Query{Descending: true, Limit: settledOnRead}}
	page, err := uploadsOf(runID).List(ctx, s.DB.Begin(), newest)
	until := soon()
	for i := len(page.Items) - 1; i >= 0 && err == nil; i-- {
		err = s.review(ctx, page.Items[i].ID, until)
	}
	return err
}

// Sweep is the scheduler's duty: it settles the uploads that nobody reads, and drops the abandoned.
func (s *Service) Sweep(ctx context.Context) error {
	due, until := records.All(ctx, s.DB.Begin(), store.Due(store.Index1, dueUploads, s.Clock())), soon()
	return store.Sweep(ctx, due, 1, func(r *record) error { return s.review(ctx, r.ID, until) })
}

// review settles an upload, drops it, or puts off the next look at it.
func (s *Service) review(ctx context.Context, id string, until time.Time) error {
	return s.DB.Update(ctx, func(tx *store.Tx) error {
		r, err := records.Get(ctx, tx, id)
		if err != nil || r == nil || !r.awaited() {
			return err
		}
		// An upload that is being inspected, or waits for its turn at that, stays due.
		if err := s.settle(ctx, tx, r, until); err != nil || !r.awaited() || r.Inspected > 0 || time.Now().After(until) {
			return err
		}
		now, end := s.Clock(), r.CreatedAt.Add(abandonAfter)
		switch age := now.Sub(r.CreatedAt); {
		case now >= end:
			records.Delete(tx, id)
			uploadsOf(r.RunID).Delete(tx, r.place())
			return s.carrier.tidy(r)
		case age > linkLife && r.CheckAt <= now:
			// Ever longer waits keep an abandoned upload from costing a request each tick for a day.
			r.CheckAt = min(now.Add(age/2), end)
			records.Put(tx, r)
		}
		return nil
	})
}
