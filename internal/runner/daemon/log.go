package daemon

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

const (
	logInterval = time.Second
	// A line is redacted within heldLineBytes and then cut to lineRunes, so no cut splits a secret.
	heldLineBytes = 128 << 10
	lineRunes     = 4000
	// heldBlockBytes is longer than the longest secret in base64.
	heldBlockBytes = 256 << 10
	// batchBytes fits a request even if JSON escapes every byte.
	batchBytes = 128 << 10
	// logBytes is all that a hub would keep.
	logBytes = 1 << 20
)

// liveLog sends an attempt's output to the hub as it comes. A slow hub never holds a command up.
type liveLog struct {
	attempt       *attempt
	closing, done chan struct{}

	mu    sync.Mutex
	lines []string
	size  int
}

func startLog(ctx context.Context, a *attempt) *liveLog {
	l := &liveLog{attempt: a, closing: make(chan struct{}), done: make(chan struct{})}
	go func() {
		defer close(l.done)
		for open := true; open; {
			select {
			case <-time.After(logInterval):
			case <-l.closing:
				open = false
			}
			for batch := l.take(); len(batch) > 0 && ctx.Err() == nil; batch = l.take() {
				if err := a.post(ctx, "events", protocol.LogLines{Ref: a.claim.Ref, Lines: batch}, nil); err != nil {
					a.Log.WarnContext(ctx, "log lines were dropped", "run_id", a.claim.RunID, "error", err)
				}
			}
		}
	}()
	return l
}

// close sends what is left.
func (l *liveLog) close() {
	close(l.closing)
	<-l.done
}

// add redacts text as a whole, and logs its lines.
func (l *liveLog) add(text string) {
	text = strings.ToValidUTF8(l.attempt.redactor.Text(text), "\uFFFD")
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" && l.size <= logBytes {
			line = shorten.To(line, lineRunes)
			l.lines, l.size = append(l.lines, line), l.size+len(line)+1
		}
	}
}

func (l *liveLog) printf(format string, args ...any) { l.add(fmt.Sprintf(format, args...)) }

func (l *liveLog) take() (batch []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for size := 0; n < len(l.lines) && size < batchBytes; n++ {
		size += len(l.lines[n]) + 1
	}
	batch, l.lines = l.lines[:n], l.lines[n:]
	return batch
}

// stream cuts what one goroutine writes into lines.
type stream struct {
	log  *liveLog
	line []byte
	// held is the lines before line, if a secret may go on from them.
	held []byte
}

func (l *liveLog) stream() *stream { return &stream{log: l} }

func (s *stream) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		s.line = append(s.line, part[:min(len(part), heldLineBytes-len(s.line))]...)
		if part[len(part)-1] == '\n' {
			s.endLine()
		}
	}
	return len(p), nil
}

func (s *stream) endLine() {
	line, redactor := bytes.TrimRight(s.line, "\r\n"), s.log.attempt.redactor
	s.held, s.line = append(append(s.held, line...), '\n'), s.line[:0]
	switch {
	case !redactor.Continues(string(line)):
		s.release(len(s.held))
	case len(s.held) > 2*heldBlockBytes:
		// What is whole is redacted before the lines are parted, and what is not lies in the part that stays.
		s.held = []byte(redactor.Text(string(s.held)))
		s.release(bytes.LastIndexByte(s.held[:max(0, len(s.held)-heldBlockBytes)], '\n') + 1)
	}
}

func (s *stream) release(n int) {
	s.log.add(string(s.held[:n]))
	s.held = append(s.held[:0], s.held[n:]...)
}

func (s *stream) flush() {
	s.endLine()
	s.release(len(s.held))
}
