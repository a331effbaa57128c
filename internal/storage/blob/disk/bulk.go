package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Scan visits every blob's key, for a backup. Files that are still arriving are not blobs.
func (s *Store) Scan(ctx context.Context, visit func(key string) error) error {
	return fs.WalkDir(os.DirFS(s.dir), ".", func(key string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && strings.HasSuffix(key, inbox("")):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), tempPrefix):
			return ctx.Err()
		}
		return visit(key)
	})
}

// Import is Put for a blob of any size, for a restore.
func (s *Store) Import(_ context.Context, key string, data *io.SectionReader) error {
	return s.write(key, path.Dir(key), func(w io.Writer) error {
		_, err := io.CopyN(w, data, data.Size())
		return err
	})
}
