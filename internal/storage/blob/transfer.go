package blob

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"
)

// ErrMismatch reports bytes that are not the ones a Sum promised.
var ErrMismatch = errors.New("blob: the bytes do not match their size and digest")

// Sum identifies bytes before they arrive.
type Sum struct {
	Size   int64
	SHA256 [sha256.Size]byte
}

// Signer is a Store that clients reach by themselves, through signed links. blob/s3 is one.
type Signer interface {
	Store
	// OpenAt returns the blob's bytes from an offset inside it.
	OpenAt(ctx context.Context, key string, offset int64) (io.ReadCloser, error)
	// SignGet returns a link that serves the blob with the given Content-Type and Content-Disposition.
	SignGet(ctx context.Context, key, contentType, disposition string, life time.Duration) (url string, err error)
	// SignPut returns a link for a PUT with exactly the given headers. It takes
	// only the bytes of want, and only while the key is free.
	SignPut(ctx context.Context, key string, want Sum, life time.Duration) (url string, headers map[string]string, err error)
}

// Folder is a Store on this machine, whose readers can seek. blob/disk is one.
//
// Bytes on their way to a key wait in that key's inbox, so a blob is never seen in part.
type Folder interface {
	Store
	// Path is where the blob's file is.
	Path(key string) string
	// Receive streams r to the key. Unless r holds the bytes of want, it stores nothing and returns ErrMismatch.
	Receive(ctx context.Context, key string, r io.Reader, want Sum) error
	// Invite returns a path in the key's inbox, for another program to write.
	Invite(key string) (path string, err error)
	// Collect receives the invited file if it has reached want's size, and drops it if it does not match.
	Collect(ctx context.Context, key string, want Sum) error
	// ClearInbox removes the key's inbox with all that it holds.
	ClearInbox(key string) error
}
