package s3

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

var _ blob.Signer = (*Store)(nil)

// SignGet implements blob.Signer. It sends no request.
func (s *Store) SignGet(ctx context.Context, key, contentType, disposition string, life time.Duration) (string, error) {
	signed, err := s3.NewPresignClient(s.client()).PresignGetObject(ctx, &s3.GetObjectInput{
		Bucket: &s.bucket, Key: &key, ResponseContentType: &contentType, ResponseContentDisposition: &disposition,
	}, s3.WithPresignExpires(life))
	if err != nil {
		return "", fmt.Errorf("s3: %w", err)
	}
	return signed.URL, nil
}

// SignPut implements blob.Signer. It sends no request.
func (s *Store) SignPut(ctx context.Context, key string, want blob.Sum, life time.Duration) (string, map[string]string, error) {
	signed, err := s3.NewPresignClient(s.client()).PresignPutObject(ctx, &s3.PutObjectInput{
		Bucket: &s.bucket, Key: &key, ContentLength: &want.Size, IfNoneMatch: new("*"),
		ChecksumSHA256: new(base64.StdEncoding.EncodeToString(want.SHA256[:])),
	}, s3.WithPresignExpires(life), keepHeaders)
	if err != nil {
		return "", nil, fmt.Errorf("s3: %w", err)
	}
	signed.SignedHeader.Del("Host")
	headers := make(map[string]string, len(signed.SignedHeader))
	for name, values := range signed.SignedHeader {
		headers[name] = values[0]
	}
	return signed.URL, headers, nil
}

// keepHeaders keeps the checksum out of the query, where S3 has been seen to
// ignore it: https://github.com/aws/aws-sdk-go-v2/issues/2610.
func keepHeaders(o *s3.PresignOptions) {
	o.Presigner = v4.NewSigner(func(o *v4.SignerOptions) {
		o.DisableHeaderHoisting = true
		o.DisableURIPathEscaping = true // S3 signs a path that is escaped once.
	})
}
