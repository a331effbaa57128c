// Package local is the queue inside one process. What it holds is lost when the
// process ends, and the scheduler's sweep makes up for it.
package local

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/storage/queue"
)

// ErrClosed is what Receive returns after Close.
var ErrClosed = errors.New("queue: closed")

// maxBatch is SQS's, and leaves the rest to other receivers.
const maxBatch = 10

// Queue implements queue.Sender and queue.Receiver. It drops a message that is the same as one that is ready.
type Queue struct {
	mu sync.Mutex
	// ready and backlog hold what is due, and held is the set of both.
	ready, backlog []queue.Message
	held           map[queue.Message]bool
	timers         map[*time.Timer]struct{}
	closed         bool
	// wake holds a token whenever a receiver has something to find.
	wake chan struct{}
}

// New returns an empty queue.
func New() *Queue {
	return &Queue{held: map[queue.Message]bool{}, timers: map[*time.Timer]struct{}{}, wake: make(chan struct{}, 1)}
}

// Send implements queue.Sender. It never blocks, and after Close it drops m.
func (q *Queue) Send(_ context.Context, m queue.Message, delay time.Duration) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	if delay <= 0 {
		q.add(m)
		return nil
	}
	var timer *time.Timer
	timer = time.AfterFunc(min(delay, queue.MaxDelay), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.timers, timer)
		q.add(m)
	})
	q.timers[timer] = struct{}{}
	return nil
}

func (q *Queue) add(m queue.Message) {
	if q.closed || q.held[m] {
		return
	}
	if q.held[m] = true; m.Backlog {
		q.backlog = append(q.backlog, m)
	} else {
		q.ready = append(q.ready, m)
	}
	q.signal()
}

// Receive implements queue.Receiver.
func (q *Queue) Receive(ctx context.Context) ([]queue.Message, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-q.wake:
			if batch, err := q.take(); len(batch) > 0 || err != nil {
				return batch, err
			}
		}
	}
}

func (q *Queue) take() ([]queue.Message, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		q.signal()
		return nil, ErrClosed
	}
	// The backlog gets what the others leave of a batch, and one place at least, so that it always moves.
	old := min(len(q.backlog), max(1, maxBatch-len(q.ready)))
	fresh := min(len(q.ready), maxBatch-old)
	batch := slices.Concat(q.backlog[:old], q.ready[:fresh])
	q.backlog, q.ready = q.backlog[old:], q.ready[fresh:]
	for _, m := range batch {
		delete(q.held, m)
	}
	if len(q.held) > 0 {
		q.signal()
	}
	return batch, nil
}

func (q *Queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Close drops what is waiting and ends every Receive.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for timer := range q.timers {
		timer.Stop()
	}
	q.closed, q.ready, q.backlog, q.held, q.timers = true, nil, nil, nil, nil
	q.signal()
}
