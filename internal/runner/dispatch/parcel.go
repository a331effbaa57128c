package dispatch

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

const (
	// inlineBytes of a claim, once quoted as a Lambda function's reply quotes its body, stay under that reply's 6 MB.
	inlineBytes = 5 << 20
	// claimBytes is under the most that a runner reads.
	claimBytes = 30 << 20
	parcelLife = 15 * time.Minute
)

// parcelsOf is in the run's own folder, so a purge takes what no report did.
func parcelsOf(ref protocol.Ref) string { return "runs/" + ref.RunID + "/claim-" + ref.ClaimID }

// fit makes a claim small enough for a reply, or says why its task fails.
func (s *Service) fit(ctx context.Context, c *protocol.Claim) (*fault.Error, error) {
	whole := jsonx.Must(c)
	if len(whole) > claimBytes {
		return fault.TooLarge("Task %q has %d bytes of input, and a runner takes %d. Pass large data as an artifact.", c.Task, len(whole), claimBytes), nil
	}
	// Only a hub with a bucket is behind Lambda.
	bucket, ok := s.runs.DB.Blobs.(blob.Signer)
	if !ok || len(jsonx.Must(string(whole))) <= inlineBytes {
		return nil, nil
	}
	sealed, err := c.Pack()
	if err != nil {
		return nil, err
	}
	// A claim may be handed out again, with another key.
	key := parcelsOf(c.Ref) + "/" + rand.Text()
	if err := bucket.Put(ctx, key, sealed); err != nil {
		return nil, err
	}
	c.Parcel.URL, err = bucket.SignGet(ctx, key, "application/octet-stream", "attachment", parcelLife)
	return nil, err
}

func (s *Service) dropParcels(ctx context.Context, ref protocol.Ref) {
	if err := s.runs.DB.Blobs.DeleteFolder(ctx, parcelsOf(ref)); err != nil {
		ops.Logger(ctx).WarnContext(ctx, "a claim's parcel stays until its run is purged", "error", err)
	}
}
