// Package s3 keeps blobs in an S3 bucket.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

// Store implements blob.Signer. Its role needs s3:ListBucket besides the object
// actions: without that, S3 reports a missing key as a refusal.
type Store struct {
	client func() *s3.Client
	bucket string
}

// New returns the store in bucket. It sends no request.
func New(cfg aws.Config, bucket string) *Store {
	return &Store{bucket: bucket, client: sync.OnceValue(func() *s3.Client {
		return s3.NewFromConfig(cfg, func(o *s3.Options) {
			// An emulator has no host name for each bucket.
			o.UsePathStyle = o.BaseEndpoint != nil
			// Files that an operator uploads may have no checksum, which is not worth a log line.
			o.DisableLogOutputChecksumValidationSkipped = true
		})
	})}
}

// Put implements blob.Store.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	if err := blob.CheckKey(key); err != nil {
		return err
	}
	if _, err := s.client().PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: &key, Body: bytes.NewReader(data)}); err != nil {
		return fmt.Errorf("s3: %w", err)
	}
	return nil
}

// Open implements blob.Store.
func (s *Store) Open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	if blob.CheckKey(key) != nil {
		return nil, 0, blob.ErrNotFound
	}
	out, err := s.client().GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, 0, blob.ErrNotFound
	}
	if err != nil {
		return nil, 0, fmt.Errorf("s3: %w", err)
	}
	return out.Body, aws.ToInt64(out.ContentLength), nil
}

// OpenAt implements blob.Signer.
func (s *Store) OpenAt(ctx context.Context, key string, offset int64) (io.ReadCloser, error) {
	out, err := s.client().GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: &key, Range: new(fmt.Sprintf("bytes=%d-", offset))})
	if err != nil {
		return nil, fmt.Errorf("s3: %w", err)
	}
	return out.Body, nil
}

// Delete implements blob.Store.
func (s *Store) Delete(ctx context.Context, key string) error {
	if blob.CheckKey(key) == nil {
		if _, err := s.client().DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &key}); err != nil {
			return fmt.Errorf("s3: %w", err)
		}
	}
	return nil
}
