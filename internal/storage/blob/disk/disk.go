// Package disk keeps blobs as private files in a folder.
package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"syscall"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

// tempPrefix starts the name of a file that is being written.
const tempPrefix = ".tmp-"

// Store implements blob.Folder. Neither a key nor a link leads out of its folder.
type Store struct{ dir string }

// New returns the store in dir, which the first Put makes.
func New(dir string) *Store { return &Store{dir: dir} }

// Put implements blob.Store.
func (s *Store) Put(_ context.Context, key string, data []byte) error {
	return s.write(key, path.Dir(key), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// write fills a file in staging, which is key's folder or one below it, and then renames it to key.
func (s *Store) write(key, staging string, fill func(io.Writer) error) error {
	root, err := s.prepare(key, staging)
	if err != nil {
		return err
	}
	defer root.Close()
	temp := path.Join(staging, tempPrefix+rand.Text())
	if err = writeSynced(root, temp, fill); err == nil {
		err = root.Rename(temp, key)
	}
	if err != nil {
		_ = root.Remove(temp)
		return err
	}
	return syncFolders(root, path.Dir(key))
}

// prepare checks key, and opens the store's folder with dir made in it.
func (s *Store) prepare(key, dir string) (*os.Root, error) {
	if err := blob.CheckKey(key); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, err
	}
	if err := root.MkdirAll(dir, 0o700); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

func writeSynced(root *os.Root, name string, fill func(io.Writer) error) error {
	f, err := root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// syncFolders makes durable the names in dir and in the folders above it, any of which may be new.
func syncFolders(root *os.Root, dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a folder.
	}
	for ; ; dir = path.Dir(dir) {
		f, err := root.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil || dir == "." {
			return err
		}
	}
}

// Open implements blob.Store.
func (s *Store) Open(_ context.Context, key string) (io.ReadCloser, int64, error) {
	root, err := s.find(key)
	if err != nil {
		return nil, 0, err
	}
	defer root.Close()
	f, err := root.Open(key)
	if err != nil {
		return nil, 0, asNotFound(err)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

// Delete implements blob.Store.
func (s *Store) Delete(_ context.Context, key string) error {
	root, err := s.find(key)
	if err == nil {
		defer root.Close()
		err = asNotFound(root.Remove(key))
	}
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	return err
}

// DeleteFolder implements blob.Store.
func (s *Store) DeleteFolder(_ context.Context, folder string) error {
	if err := blob.CheckKey(folder); err != nil {
		return err
	}
	root, err := os.OpenRoot(s.dir)
	if err == nil {
		defer root.Close()
		var info fs.FileInfo
		if info, err = root.Lstat(folder); err == nil && info.IsDir() {
			err = root.RemoveAll(folder)
		}
	}
	if errors.Is(asNotFound(err), blob.ErrNotFound) {
		return nil
	}
	return err
}

// find opens the store's folder, if key names a file in it.
func (s *Store) find(key string) (*os.Root, error) {
	if blob.CheckKey(key) != nil {
		return nil, blob.ErrNotFound
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, asNotFound(err)
	}
	info, err := root.Stat(key)
	if err == nil && !info.Mode().IsRegular() {
		err = blob.ErrNotFound
	}
	if err != nil {
		_ = root.Close()
		return nil, asNotFound(err)
	}
	return root, nil
}

func asNotFound(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return blob.ErrNotFound
	}
	return err
}
