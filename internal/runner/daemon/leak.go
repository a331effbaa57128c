package daemon

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// refuseLeaks fails if anything that a push of commit would send holds a secret: a file of any
// commit since the start, a file's name or a message. What a file held at the start is no leak.
func (w *worktree) refuseLeaks(ctx context.Context, commit string) error {
	if w.redactor.Idle() {
		return nil
	}
	var objects bytes.Buffer
	if err := w.gitTo(ctx, w.cwd, "", &objects, "rev-list", "--objects", commit, "--not", w.start, "--"); err != nil {
		return err
	}
	return w.scanObjects(ctx, objects.String(), func(kind, path string, held []string) error {
		what := map[string]string{"commit": "a commit's message", "tree": "a file's name"}[kind]
		if kind == "blob" {
			what = fmt.Sprintf("the file %q", path)
			// A file that is new has no earlier object, and so excuses nothing.
			if earlier, err := w.run(ctx, "rev-parse", "--verify", "--quiet", w.start+":"+path); err == nil {
				err = w.scanObjects(ctx, earlier+"\n", func(_, _ string, before []string) error {
					held = slices.DeleteFunc(held, func(name string) bool { return slices.Contains(before, name) })
					return nil
				})
				if err != nil || len(held) == 0 {
					return err
				}
			}
		}
		return fmt.Errorf("nothing was pushed, because %s holds a secret or a value of the runner's env; keep it out of every commit, for example with .gitignore", what)
	})
}

// scanObjects reads the objects of a list from rev-list, and calls found for each that holds a secret.
func (w *worktree) scanObjects(ctx context.Context, list string, found func(kind, path string, held []string) error) error {
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		to.CloseWithError(w.gitTo(ctx, w.cwd, list, to, "cat-file", "--batch=%(objectsize) %(objecttype) %(rest)"))
	}()
	objects := bufio.NewReader(from)
	for range strings.Lines(list) {
		header, err := objects.ReadString('\n')
		if err != nil {
			return err
		}
		digits, rest, _ := strings.Cut(strings.TrimSuffix(header, "\n"), " ")
		kind, path, _ := strings.Cut(rest, " ")
		size, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file printed %.100q", header)
		}
		// A line break follows each object.
		held, err := w.redactor.Scan(io.LimitReader(objects, size+1))
		if err == nil && len(held) > 0 {
			err = found(kind, path, held)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
