package journal

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Search returns the number of the first entry up to last for which reached
// holds, or last+1. Once reached holds, it must hold for every later entry.
// The search steps back from last in doubling strides, so its cost follows the
// distance from the end, where a follower is, and not the length of the run.
func Search(ctx context.Context, tx *store.Tx, runID string, last int64, reached func(*engine.Entry) bool) (int64, error) {
	return Bisect(last, func(seq int64) (bool, error) {
		r, err := record(ctx, tx, runID, seq)
		return err == nil && reached(r.Entry), err
	})
}

// Bisect is Search for a caller that reads the entries itself.
func Bisect(last int64, reached func(seq int64) (bool, error)) (int64, error) {
	low, high := int64(0), last+1
	for stride := int64(1); low < high; stride = min(2*stride, last+1) {
		probe := max(high-stride, (low+high)/2)
		ok, err := reached(probe)
		if err != nil {
			return 0, err
		}
		if ok {
			high = probe
		} else {
			low = probe + 1
		}
	}
	return low, nil
}
