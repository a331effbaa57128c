package testkit

import (
	"bytes"
	"regexp"
	"sync/atomic"
	"testing"
)

// failure matches what the server logs when it answers 500, or fails a step or a delivery for a cause of its own.
var failure = regexp.MustCompile(`level=ERROR msg="(operation failed|a step failed|a step panicked|a delivery failed|a batch item failed|an artifact's transfer failed)"`)

// watchedLog fails a test whose server fails inside, whichever helper made the
// call and whatever it does with the reply.
type watchedLog struct {
	t        testing.TB
	expected atomic.Bool
}

func (l *watchedLog) Write(line []byte) (int, error) {
	if failure.Match(line) && !l.expected.Load() {
		l.t.Errorf("the server failed inside; if the test means it to, use testkit.WithFailures or Hub.ExpectFailures: %s", bytes.TrimSpace(line))
		return len(line), nil
	}
	return l.t.Output().Write(line)
}

// WithFailures is for a test that breaks the server on purpose. Without it, a 500 fails the test.
func WithFailures() Option { return func(o *options) { o.failures = true } }

// ExpectFailures is WithFailures from now on.
func (h *Hub) ExpectFailures() { h.log.expected.Store(true) }
