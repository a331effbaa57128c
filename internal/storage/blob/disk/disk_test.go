package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/blob/blobtest"
	"github.com/stepwell/stepwell/internal/storage/blob/disk"
)

func TestContract(t *testing.T) { blobtest.Run(t, disk.New(filepath.Join(t.TempDir(), "blobs"))) }

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "blobs")
	if err := disk.New(dir).Put(t.Context(), "a/b", nil); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]os.FileMode{".": 0o700, "a": 0o700, "a/b": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestLinksDoNotLeadOut(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(outside, "file"), nil, 0o600), os.Symlink(outside, filepath.Join(dir, "link"))); err != nil {
		t.Fatal(err)
	}
	s := disk.New(dir)
	_, err := blob.Read(t.Context(), s, "link/file")
	if err == nil || s.Put(t.Context(), "link/new", nil) == nil || s.Delete(t.Context(), "link/file") == nil {
		t.Error("a link was followed")
	}
}
