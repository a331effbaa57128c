package boards_test

import (
	"context"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

// written counts the commits that name each key.
type written struct {
	store.Backend
	keys map[store.Key]int
}

func (w *written) Commit(ctx context.Context, writes []store.Write) error {
	for i := range writes {
		w.keys[writes[i].Item.Key]++
	}
	return w.Backend.Commit(ctx, writes)
}

func TestRunsOfTwoItemsShareNoRow(t *testing.T) {
	w := &written{keys: map[store.Key]int{}}
	h := newHub(t, testkit.WithBackend(func(b store.Backend) store.Backend {
		w.Backend = b
		return w
	}))
	var rows []map[store.Key]int
	for _, item := range []string{h.item(""), h.item("")} {
		w.keys = map[store.Key]int{}
		h.answer(h.run("note", item))
		h.get(item).Want("workItem.status=review")
		rows = append(rows, w.keys)
	}
	for key := range rows[0] {
		if rows[1][key] > 0 {
			t.Errorf("both runs' commits name %v", key)
		}
	}
}
