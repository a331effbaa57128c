// Package blob is the port for bytes that are too large for the store.
package blob

import (
	"context"
	"errors"
	"io"
)

// ErrNotFound reports that no blob has the key.
var ErrNotFound = errors.New("blob: not found")

// Store is implemented by blob/s3 and blob/disk; blobtest is its contract.
// Keys are slash-separated relative paths.
type Store interface {
	// Put stores data whole or not at all, and returns once it is durable.
	Put(ctx context.Context, key string, data []byte) error
	// Open returns the blob's bytes and their number.
	Open(ctx context.Context, key string) (io.ReadCloser, int64, error)
	// Delete succeeds when the blob is already gone.
	Delete(ctx context.Context, key string) error
	// DeleteFolder deletes every blob whose key starts with folder and a slash. It can be repeated.
	DeleteFolder(ctx context.Context, folder string) error
}

// Read returns a whole blob.
func Read(ctx context.Context, s Store, key string) ([]byte, error) {
	r, size, err := s.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(r, data)
	return data, err
}
