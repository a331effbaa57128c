// Package blobtest is the contract of blob.Store.
package blobtest

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

// Run checks s, which must be empty.
func Run(t *testing.T, s blob.Store) {
	absent := func(t *testing.T, key string) {
		t.Helper()
		if _, err := blob.Read(t.Context(), s, key); !errors.Is(err, blob.ErrNotFound) {
			t.Errorf("read %q: got %v, want ErrNotFound", key, err)
		}
		if err := s.Delete(t.Context(), key); err != nil {
			t.Errorf("delete %q: %v", key, err)
		}
	}
	put := func(t *testing.T, key string, data []byte) {
		t.Helper()
		if err := s.Put(t.Context(), key, data); err != nil {
			t.Fatal(err)
		}
		if got, err := blob.Read(t.Context(), s, key); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %q: got %d bytes, %v; want %d", key, len(got), err, len(data))
		}
	}

	t.Run("DeleteFolder", func(t *testing.T) {
		for _, key := range []string{"f/1/a", "f/1/b/c", "f/10/a", "f/2"} {
			put(t, key, []byte(key))
		}
		for _, folder := range []string{"f/1", "f/1", "f/2", "never/made"} {
			if err := s.DeleteFolder(t.Context(), folder); err != nil {
				t.Errorf("delete %q: %v", folder, err)
			}
		}
		if s.DeleteFolder(t.Context(), "") == nil {
			t.Error("the whole store passed for a folder")
		}
		absent(t, "f/1/a")
		absent(t, "f/1/b/c")
		for _, key := range []string{"f/10/a", "f/2"} {
			if _, err := blob.Read(t.Context(), s, key); err != nil {
				t.Errorf("read %q: %v", key, err)
			}
		}
	})

	t.Run("PutReplaceDelete", func(t *testing.T) {
		for _, key := range []string{"plain", "a/b/c", "odd/é 100%+?#.txt"} {
			absent(t, key)
			put(t, key, bytes.Repeat([]byte{0, 0xff, '\n'}, 1<<19))
			put(t, key, []byte("shorter"))
			put(t, key, nil)
			if err := s.Delete(t.Context(), key); err != nil {
				t.Error(err)
			}
			absent(t, key)
		}
	})
	t.Run("PrefixIsNoBlob", func(t *testing.T) {
		put(t, "folder/file", []byte("x"))
		absent(t, "folder")
		absent(t, "folder/file/below")
	})
	if folder, ok := s.(blob.Folder); ok {
		t.Run("Folder", func(t *testing.T) { runFolder(t, folder) })
	}
	if signer, ok := s.(blob.Signer); ok {
		t.Run("Signer", func(t *testing.T) { runSigner(t, signer) })
	}
	t.Run("BadKeys", func(t *testing.T) {
		for _, key := range []string{"", ".", "../up", "a/../b", "/root", "a//b", "a/", `a\b`, "a\x00", "\xff", strings.Repeat("k", 256)} {
			if err := s.Put(t.Context(), key, nil); fault.As(err) == nil {
				t.Errorf("put %q: got %v, want a refusal", key, err)
			}
			absent(t, key)
		}
	})
}
