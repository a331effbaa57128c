package usage_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run/usage"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

// interrupted lets something happen once, just after the next read of a partition.
type interrupted struct {
	store.Backend
	pk string
	by func()
}

func (b *interrupted) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := b.Backend.Query(ctx, q)
	if q.PK == b.pk && b.by != nil {
		by := b.by
		b.by = nil
		by()
	}
	return items, err
}

func use(call *ops.Call, workflow string) {
	usage.Count(call, workflow, engine.Usage{Model: "small", Calls: 1}, engine.Usage{Model: "large", Calls: 2})
}

func TestCommitsThatOverlapDoNotConflict(t *testing.T) {
	h := testkit.New(t)
	calls := []*ops.Call{{Now: h.Runs.Clock(), Tx: h.Backends.DB.Begin()}, {Now: h.Runs.Clock(), Tx: h.Backends.DB.Begin()}}
	for _, call := range calls {
		use(call, "essay")
	}
	for _, call := range calls {
		testkit.Must(t, call.Tx.Commit(t.Context()))
	}
	h.Do(t, "get_usage_summary", nil).Want("usage.calls=6")
}

func TestSumsAreExactWheneverTheSweepComes(t *testing.T) {
	for name, c := range map[string]struct {
		after string
		sweep bool
	}{"between a reader's queries": {"usage#new", false}, "after the rollups are read": {"usage", false}, "during another sweep": {"usage#new", true}} {
		t.Run(name, func(t *testing.T) {
			clock, home, backend := testkit.NewClock(), testkit.WithHome(t.TempDir()), &interrupted{pk: c.after}
			other := testkit.New(t, home, testkit.WithClock(clock))
			h := testkit.New(t, home, testkit.WithClock(clock), testkit.WithBackend(func(b store.Backend) store.Backend {
				backend.Backend = b
				return backend
			}))
			for range 3 {
				clock.Advance(24 * time.Hour)
				h.Update(t, func(call *ops.Call) error {
					for i := range 80 {
						use(call, fmt.Sprint("w", i%40))
					}
					return nil
				})
			}
			want := []string{"usage.calls=720", "usage.byModel.large.calls=480", "byWorkflow.w7.calls=18", "byDay.#.calls=[240,240,240]"}
			h.Do(t, "get_usage_summary", nil).Want(want...)
			backend.by = func() { other.Tick(t) }
			if c.sweep {
				h.Tick(t)
			}
			h.Do(t, "get_usage_summary", nil).Want(want...)
			h.Do(t, "get_usage_summary", `{"days":1}`).Want("usage.calls=240")
			if left, err := h.Backends.DB.Begin().Query(t.Context(), store.Query{PK: "usage#new", Limit: 1}); err != nil || len(left) > 0 {
				t.Errorf("the sweep left %v, %v", left, err)
			}
		})
	}
}
