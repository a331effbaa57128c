package handler

import (
	"cmp"
	"context"
	"io"

	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// Command is a program that reads an Input on standard input and replies on standard output.
type Command struct {
	Argv []string
	Dir  string
	// Env is the whole environment.
	Env []string
}

// Call runs the program once. Its standard error goes to logs, which may be nil.
func (c Command) Call(ctx context.Context, in Input, logs io.Writer) engine.Result {
	var out spooled
	defer out.Close()
	err := process.Run(ctx, process.Spec{Argv: c.Argv, Dir: c.Dir, Env: in.Traceparent.Environ(c.Env), Stdin: jsonx.Must(in), Stdout: &out, Stderr: logs})
	data, unread := out.Bytes(ctx)
	// A program that fails may still say why.
	if unread != nil || err != nil && !HasError(data) {
		return in.Fail("failed: %v.", cmp.Or(unread, err))
	}
	return in.Result(data)
}

// spooled keeps a reply up to one byte past its limit, and drops the rest.
type spooled struct{ memlimit.Spool }

func (s *spooled) Write(p []byte) (int, error) {
	_, err := s.Spool.Write(p[:min(len(p), MaxReplyBytes+1-s.Len())])
	return len(p), err
}

// HasError reports whether data is a reply that holds an error.
func HasError(data []byte) bool {
	var r reply
	return jsonx.Unmarshal(trim(data), &r) == nil && r.Error != nil
}

// Capture is a writer that keeps the first Limit bytes and drops the rest.
type Capture struct {
	Limit int
	Bytes []byte
}

func (c *Capture) Write(p []byte) (int, error) {
	c.Bytes = append(c.Bytes, p[:min(len(p), c.Limit-len(c.Bytes))]...)
	return len(p), nil
}
