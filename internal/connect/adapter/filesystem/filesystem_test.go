package filesystem_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/filesystem"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

const (
	refused    = "ADAPTER_VALIDATION_FAILED: "
	unreadable = "RESOURCE_FETCH_FAILED: "
)

// expect reads each path. A want is part of the output, or a code and part of the message.
func expect(t *testing.T, files filesystem.Files, wants map[string]string) {
	t.Helper()
	for path, want := range wants {
		output, err := filesystem.New(files).Call(t.Context(), adapter.Request{
			Method: adapter.Fetch, Operation: "read", Params: jsonx.Must(map[string]string{"path": path}),
		})
		code, text, isError := strings.Cut(want, ": ")
		if f := fault.As(err); isError && (f == nil || f.Code != code || !strings.Contains(f.Message, text)) ||
			!isError && !strings.Contains(string(output), want) {
			t.Errorf("read %.80q = %.200s, %v; want %s", path, output, err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFolder(t *testing.T) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	for name, text := range map[string]string{
		"outside.txt": "x", "p/both.txt": "root's", "p/root.txt": "é\n<b>\n", "p/flow/both.txt": "flow's",
		"p/.env": "x", "p/.git/config": "x", "p/data/key": "x", "p/binary": "\xff\x00",
		"p/huge": strings.Repeat("x", adapter.MaxReplyBytes+1),
	} {
		must(t, os.MkdirAll(filepath.Dir(at(name)), 0o750))
		must(t, os.WriteFile(at(name), []byte(text), 0o600))
	}
	for name, target := range map[string]string{
		"alias": "p", "p/out": "../outside.txt", "p/up": "..", "p/env": ".env", "p/repo": ".git", "p/store": "data", "p/good": at("p/both.txt"),
	} {
		must(t, os.Symlink(target, at(name)))
	}
	for _, root := range []string{"p", "alias"} {
		expect(t, filesystem.Folder(at(root), at(root+"/flow"), at(root+"/data")), map[string]string{
			"root.txt":                 `{"content":"é\n<b>\n","path":"root.txt","line_count":3,"size_bytes":7}`,
			"both.txt":                 "flow's",
			"../both.txt":              "root's",
			"good":                     "root's",
			at("p/both.txt"):           "root's",
			at("alias/both.txt"):       "root's",
			"absent":                   unreadable + "no such file",
			"../absent":                unreadable + "no such file",
			"binary":                   unreadable + "UTF-8",
			"huge":                     unreadable + "4 MiB",
			"":                         refused + "needs the param path",
			"flow":                     refused + "regular",
			"../../outside.txt":        refused + "outside",
			at("outside.txt"):          refused + "outside",
			at("absent.txt"):           refused + "outside",
			"out":                      refused + "outside",
			"up/outside.txt":           refused + "outside",
			".env":                     refused + "dotfiles",
			".absent":                  refused + "dotfiles",
			"env":                      refused + "dotfiles",
			"repo/config":              refused + "dotfiles",
			"data/key":                 refused + "data folder",
			"store/key":                refused + "data folder",
			strings.Repeat("a/", 3000): refused + "too long",
		})
	}
	expect(t, filesystem.Folder(at("p"), at("p/.git"), ""), map[string]string{"both.txt": "root's", "config": unreadable + "no such file"})
	expect(t, filesystem.Folder("", "", ""), map[string]string{at("outside.txt"): refused + "no project"})
}

type blobs struct {
	blob.Store
	data map[string]string
}

func (b blobs) Open(_ context.Context, key string) (io.ReadCloser, int64, error) {
	text, ok := b.data[key]
	if !ok {
		return nil, 0, blob.ErrNotFound
	}
	return io.NopCloser(bytes.NewBufferString(text)), int64(len(text)), nil
}

func TestBucket(t *testing.T) {
	store := blobs{data: map[string]string{"files/a/b.txt": "hello", "files/.env": "x", "runs/1": "x"}}
	expect(t, filesystem.Bucket(store), map[string]string{
		"a/b.txt":   "hello",
		"./a/b.txt": "hello",
		"absent":    unreadable + "files/",
		"../runs/1": refused + "files/",
		"/runs/1":   refused + "files/",
		"a/../.env": refused + "dotfiles",
	})
}

func TestAByteOrderMarkIsNoPartOfTheTextAndTheDotenvFileIsPrivate(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{"8": "\uFEFFé", "16": "\xff\xfe\xe9\x00", "latin": "\xe9", "keys.env": "x"} {
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	expect(t, filesystem.Folder(root, root, filepath.Join(root, "keys.env")), map[string]string{
		"8": `"content":"é"`, "16": `"content":"é"`, "latin": unreadable + "not UTF-8", "keys.env": refused + "secrets",
	})
}
