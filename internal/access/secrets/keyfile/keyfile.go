// Package keyfile keeps the master key in a file that only its owner may read.
package keyfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// File is the key's path. It implements secrets.KeyStore.
type File string

func (f File) String() string { return "the file " + filepath.Base(string(f)) + " in the data folder" }

// Load implements secrets.KeyStore.
func (f File) Load(context.Context) (string, bool, error) {
	text, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return string(text), err == nil, err
}

// Create implements secrets.KeyStore. It links a finished file into place: unlike
// a rename that never replaces one, and no other process sees half a key.
func (f File) Create(_ context.Context, key string) (bool, error) {
	dir := filepath.Dir(string(f))
	draft, err := os.CreateTemp(dir, ".key-*")
	if err != nil {
		return false, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(key + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return false, err
	}
	switch err := os.Link(draft.Name(), string(f)); {
	case errors.Is(err, fs.ErrExist):
		return false, nil
	case err != nil:
		return false, err
	}
	// The key's name must be on the disk before anything that it encrypts is.
	folder, err := os.Open(dir)
	if err != nil {
		return false, err
	}
	return true, errors.Join(folder.Sync(), folder.Close())
}
