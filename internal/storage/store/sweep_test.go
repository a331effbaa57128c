package store_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
)

func TestASweepPassesFailedVisitsAndStopsWithItsCandidatesOrContext(t *testing.T) {
	broken, unread := errors.New("broken"), errors.New("unread")
	candidates := func(yield func(int, error) bool) {
		_ = yield(1, nil) && yield(2, nil) && yield(0, unread) && yield(3, nil)
	}
	var seen []int
	visit := func(n int) error {
		seen = append(seen, n)
		return broken
	}
	if err := store.Sweep(t.Context(), candidates, 1, visit); !errors.Is(err, broken) || !errors.Is(err, unread) || !slices.Equal(seen, []int{1, 2}) {
		t.Errorf("visited %v, and got %v", seen, err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := store.Sweep(ended, candidates, 1, visit); !errors.Is(err, context.Canceled) || len(seen) != 2 {
		t.Errorf("after its context ended, visited %v, and got %v", seen[2:], err)
	}
}
