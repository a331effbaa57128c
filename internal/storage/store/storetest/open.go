// Package storetest holds the contract of store.Backend, and stores for other
// packages' tests: a real one, one that counts and one that fails.
package storetest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/blob/disk"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/sqlite" //nolint:depguard // Only tests import this package.
)

// Open returns an empty store on SQLite and a folder, which lasts as long as the test.
func Open(t testing.TB) *store.DB {
	t.Helper()
	dir := t.TempDir()
	backend, err := sqlite.Open(filepath.Join(dir, "stepwell.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := backend.Close(); err != nil {
			t.Error(err)
		}
	})
	return store.New(backend, disk.New(filepath.Join(dir, "blobs")))
}

// Faulty is a back end with hooks around Commit. Either may be nil.
type Faulty struct {
	store.Backend
	// Before's error stops the commit, like a request that never arrived.
	Before func(writes []store.Write) error
	// After's error follows a commit that succeeded, like a lost reply.
	After func(writes []store.Write) error
}

// Commit implements store.Backend.
func (f *Faulty) Commit(ctx context.Context, writes []store.Write) error {
	if f.Before != nil {
		if err := f.Before(writes); err != nil {
			return err
		}
	}
	if err := f.Backend.Commit(ctx, writes); err != nil || f.After == nil {
		return err
	}
	return f.After(writes)
}
