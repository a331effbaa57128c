package disk

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

var _ blob.Folder = (*Store)(nil)

func inbox(key string) string   { return key + ".inbox" }
func invited(key string) string { return inbox(key) + "/file" }

// Path implements blob.Folder.
func (s *Store) Path(key string) string { return filepath.Join(s.dir, filepath.FromSlash(key)) }

// Receive implements blob.Folder.
func (s *Store) Receive(_ context.Context, key string, r io.Reader, want blob.Sum) error {
	return s.write(key, inbox(key), func(w io.Writer) error {
		hash := sha256.New()
		// One byte more shows that there are too many.
		size, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(r, want.Size+1))
		if err == nil && want != (blob.Sum{Size: size, SHA256: [sha256.Size]byte(hash.Sum(nil))}) {
			return blob.ErrMismatch
		}
		return err
	})
}

// Invite implements blob.Folder.
func (s *Store) Invite(key string) (string, error) {
	root, err := s.prepare(key, inbox(key))
	if err != nil {
		return "", err
	}
	return s.Path(invited(key)), root.Close()
}

// Collect implements blob.Folder. It copies the file, since its writer may still hold it open.
func (s *Store) Collect(ctx context.Context, key string, want blob.Sum) error {
	r, size, err := s.Open(ctx, invited(key))
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if size >= want.Size {
		err = s.Receive(ctx, key, r, want)
	}
	_ = r.Close() // It was only read.
	if errors.Is(err, blob.ErrMismatch) {
		return s.Delete(ctx, invited(key))
	}
	return err
}

// ClearInbox implements blob.Folder.
func (s *Store) ClearInbox(key string) error {
	root, err := os.OpenRoot(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return root.RemoveAll(inbox(key))
}
