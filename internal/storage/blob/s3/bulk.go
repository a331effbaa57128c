package s3

import (
	"context"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

const (
	partBytes = 16 << 20
	// maxParts is S3's limit for one object.
	maxParts = 10_000
)

// Scan visits every object's key, for a backup.
func (s *Store) Scan(ctx context.Context, visit func(key string) error) error {
	return s.list(ctx, nil, visit)
}

// DeleteFolder implements blob.Store.
func (s *Store) DeleteFolder(ctx context.Context, folder string) error {
	if err := blob.CheckKey(folder); err != nil {
		return err
	}
	return s.list(ctx, aws.String(folder+"/"), func(key string) error { return s.Delete(ctx, key) })
}

func (s *Store) list(ctx context.Context, prefix *string, visit func(key string) error) error {
	pages := s3.NewListObjectsV2Paginator(s.client(), &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("s3: %w", err)
		}
		for _, object := range page.Contents {
			if err := visit(aws.ToString(object.Key)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Import is Put for a blob of any size, for a restore.
func (s *Store) Import(ctx context.Context, key string, data *io.SectionReader) error {
	err := blob.CheckKey(key)
	if err != nil {
		return err
	}
	if data.Size() > partBytes {
		err = s.putParts(ctx, key, data)
	} else {
		_, err = s.client().PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: &key, Body: data})
	}
	if err != nil {
		return fmt.Errorf("s3: %w", err)
	}
	return nil
}

func (s *Store) putParts(ctx context.Context, key string, data *io.SectionReader) (err error) {
	const algorithm = types.ChecksumAlgorithmCrc32
	upload, err := s.client().CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &s.bucket, Key: &key, ChecksumAlgorithm: algorithm})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil { // Parts that are left behind are charged for.
			_, _ = s.client().AbortMultipartUpload(context.WithoutCancel(ctx), &s3.AbortMultipartUploadInput{Bucket: &s.bucket, Key: &key, UploadId: upload.UploadId})
		}
	}()
	var parts []types.CompletedPart
	size := max(partBytes, data.Size()/maxParts+1)
	for offset := int64(0); offset < data.Size(); offset += size {
		number := aws.Int32(int32(len(parts) + 1))
		part, err := s.client().UploadPart(ctx, &s3.UploadPartInput{
			Bucket: &s.bucket, Key: &key, UploadId: upload.UploadId, PartNumber: number, ChecksumAlgorithm: algorithm,
			Body: io.NewSectionReader(data, offset, min(size, data.Size()-offset)),
		})
		if err != nil {
			return err
		}
		parts = append(parts, types.CompletedPart{PartNumber: number, ETag: part.ETag, ChecksumCRC32: part.ChecksumCRC32})
	}
	_, err = s.client().CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: &s.bucket, Key: &key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return err
}
