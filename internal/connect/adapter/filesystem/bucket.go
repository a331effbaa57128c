package filesystem

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

const (
	bucketPrefix = "files/"
	// maxKeyBytes is S3's limit.
	maxKeyBytes = 1024
)

// Bucket reads the blobs under files/, by paths relative to that prefix.
func Bucket(blobs blob.Store) Files { return bucket{blobs} }

type bucket struct{ blobs blob.Store }

func (b bucket) Open(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	rel := path.Clean(name)
	if !fs.ValidPath(rel) || rel == "." || strings.ContainsAny(rel, "\\\x00") || len(bucketPrefix+rel) > maxKeyBytes {
		return nil, 0, refused(name, "it is not a path inside the bucket's files/ prefix. Upload the file there and give its relative path")
	}
	if err := checkHidden(name, rel); err != nil {
		return nil, 0, err
	}
	body, size, err := b.blobs.Open(ctx, bucketPrefix+rel)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, 0, unreadable(name, "there is no such file. Upload it under the bucket's files/ prefix")
	}
	return body, size, err
}
