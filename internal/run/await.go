package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
)

const (
	// MaxWait is the longest that a call waits for a run.
	MaxWait = 20 * time.Second
	// replyTime is kept back from a request's deadline to build the reply.
	replyTime = 2 * time.Second

	firstPoll = 25 * time.Millisecond
	lastPoll  = 500 * time.Millisecond
)

// Await rereads a run until done says so or the limit passes, and returns it as
// it then stands. Commits in this process wake it at once; others' it polls for.
func (s *Service) Await(ctx context.Context, call *ops.Call, id string, limit time.Duration, done func(*Run) bool) (*Run, error) {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)-replyTime)
	}
	if call.NoWait {
		limit = 0
	}
	changed, stop := s.watchers.watch(id)
	defer stop()
	until := time.Now().Add(min(limit, MaxWait))
	for poll := firstPoll; ; poll = min(poll*3/2, lastPoll) {
		call.Now = s.Clock()
		r, err := s.Open(ctx, call, id)
		left := time.Until(until)
		if err != nil || left <= 0 || done(r) {
			return r, err
		}
		select {
		case <-changed:
		case <-time.After(min(poll, left)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// watchers are the calls in this process that wait for a run to change.
type watchers struct {
	mu    sync.Mutex
	byRun map[string][]chan struct{}
}

func (w *watchers) watch(id string) (changed <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byRun == nil {
		w.byRun = map[string][]chan struct{}{}
	}
	w.byRun[id] = append(w.byRun[id], c)
	return c, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.byRun[id] = slices.DeleteFunc(w.byRun[id], func(other chan struct{}) bool { return other == c }); len(w.byRun[id]) == 0 {
			delete(w.byRun, id)
		}
	}
}

func (w *watchers) notify(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.byRun[id] {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
