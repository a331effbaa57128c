package views_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

// meeting answers the pool's queries only once all five have been sent.
type meeting struct {
	store.Backend
	mu      sync.Mutex
	waiting int
	full    chan struct{}
}

func (m *meeting) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if q.CountOnly || q.PK == "runners" {
		m.mu.Lock()
		full := m.full
		if m.waiting++; m.waiting == 5 {
			close(full)
			m.waiting, m.full = 0, make(chan struct{})
		}
		m.mu.Unlock()
		select {
		case <-full:
		case <-time.After(20 * time.Second):
			return nil, errors.New("the pool's queries were sent one after another")
		}
	}
	return m.Backend.Query(ctx, q)
}

func TestThePoolTakesOneRoundTrip(t *testing.T) {
	home := testkit.WithHome(t.TempDir())
	h := newHub(t, home)
	h.register("note", reviewed)
	id := h.start("note", `{}`)
	far := testkit.New(t, home, testkit.WithBackend(func(b store.Backend) store.Backend {
		return &meeting{Backend: b, full: make(chan struct{})}
	}))
	far.Do(t, "get_run_status", `{"runId":%q}`, id).Want("pool.running=1", "pool.paused=0")
	far.Do(t, "list_runs", nil).Want("pool.running=1", "pool.paused=0")
}
