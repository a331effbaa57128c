// Package filesystem is the adapter that reads a project's text files. Paths
// come from a run's callers, so each source of files confines them.
package filesystem

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// Files is where the adapter reads: a Folder or a Bucket.
type Files interface {
	// Open returns a file's bytes and their number. A path that is absent or
	// not allowed gives a *fault.Error.
	Open(ctx context.Context, path string) (io.ReadCloser, int64, error)
}

// New returns the adapter. Its one operation is read.
func New(files Files) adapter.Adapter { return reader{files} }

type reader struct{ files Files }

type file struct {
	Content   string `json:"content"`
	Path      string `json:"path"`
	LineCount int    `json:"line_count"`
	SizeBytes int    `json:"size_bytes"`
}

func (reader) ReadOnly(adapter.Request) bool { return true }

func (r reader) Call(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	if req.Method != adapter.Fetch || req.Operation != "read" {
		return nil, adapter.UnknownOperation("filesystem", req, "fetch read")
	}
	var params struct {
		Path string `json:"path"`
	}
	if jsonx.Unmarshal(req.Params, &params) != nil || strings.TrimSpace(params.Path) == "" {
		return nil, adapter.BadParams("filesystem read needs the param path, as text. Check the step's input_map and the run's params.")
	}
	data, err := r.read(ctx, params.Path)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	// The decoder replaces what it cannot read, and does not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if !utf8.Valid(text) || !utf8.Valid(data) && bytes.HasPrefix(data, []byte("\uFEFF")) {
		return nil, unreadable(params.Path, "it is not UTF-8 text. Convert it, or name another file")
	}
	return jsonx.Marshal(file{
		Content:   string(text),
		Path:      params.Path,
		LineCount: bytes.Count(text, []byte("\n")) + 1,
		SizeBytes: len(data),
	})
}

func (r reader) read(ctx context.Context, path string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	body, size, err := r.files.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if size > adapter.MaxReplyBytes {
		return nil, unreadable(path, "it is over the limit of 4 MiB. Name a smaller file")
	}
	return memlimit.ReadAll(ctx, io.LimitReader(body, size))
}

// checkHidden refuses a slash-separated path that passes through a dotfile or a
// dot-folder, where credentials tend to live.
func checkHidden(path, rel string) error {
	if rel != "." && slices.ContainsFunc(strings.Split(rel, "/"), func(part string) bool { return strings.HasPrefix(part, ".") }) {
		return refused(path, "dotfiles and dot-folders are private. Name another file")
	}
	return nil
}

func refused(path, why string) error {
	return adapter.BadParams("The filesystem adapter does not read %.300q: %s.", path, why)
}

func unreadable(path, why string) error {
	return fault.New(http.StatusUnprocessableEntity, "RESOURCE_FETCH_FAILED", "Cannot read %.300q: %s.", path, why)
}
