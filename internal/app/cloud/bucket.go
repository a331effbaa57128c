package cloud

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/blob/s3"
)

// bucket signs links for the address by which others reach it. A signature covers the host,
// so a link cannot be rewritten afterwards.
type bucket struct {
	*s3.Store
	links *s3.Store
}

func openBucket(cfg aws.Config, settings app.Settings) bucket {
	own := s3.New(cfg, settings.Bucket)
	if settings.BucketLinkURL == "" {
		return bucket{own, own}
	}
	cfg.BaseEndpoint = &settings.BucketLinkURL
	return bucket{own, s3.New(cfg, settings.Bucket)}
}

func (b bucket) SignGet(ctx context.Context, key, contentType, disposition string, life time.Duration) (string, error) {
	return b.links.SignGet(ctx, key, contentType, disposition, life)
}

func (b bucket) SignPut(ctx context.Context, key string, want blob.Sum, life time.Duration) (string, map[string]string, error) {
	return b.links.SignPut(ctx, key, want, life)
}
