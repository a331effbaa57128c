package run

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/ops"
)

// MaxWait is the longest that a call waits for a run.
const MaxWait = 20 * time.Second

// Await rereads a run until done says so or the limit passes, and returns it as
// it then stands. Commits in this process wake it at once; others' it polls for.
func (s *Service) Await(ctx context.Context, call *ops.Call, id string, limit time.Duration, done func(*Run) bool) (*Run, error) {
	changed, stop := s.watchers.watch(id)
	defer stop()
	var r *Run
	err := call.Poll(ctx, min(limit, MaxWait), changed, func() (_ bool, err error) {
		call.Now = s.Clock()
		r, err = s.Open(ctx, call, id)
		return err == nil && done(r), err
	})
	return r, err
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
