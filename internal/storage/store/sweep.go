package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Due finds what is due by now in a partition whose sort keys begin with a time, longest due first.
func Due(index Index, pk string, now stamp.Time) Query {
	return Query{Index: index, PK: pk, Before: (now + 1).String()}
}

// Sweep visits the candidates, width at a time, until they or ctx end. A visit that
// fails holds up no other. Another process may be sweeping too, and an index lags,
// so a visit must check what it is given, or be harmless to repeat.
func Sweep[T any](ctx context.Context, candidates iter.Seq2[T, error], width int, visit func(T) error) (stopped error) {
	var visits errgroup.Group
	visits.SetLimit(width)
	var failed atomic.Int64
	for candidate, err := range candidates {
		if stopped = errors.Join(err, ctx.Err()); stopped != nil {
			break
		}
		visits.Go(func() error {
			err := visit(candidate)
			if err != nil {
				// The likely cause is throttling, so the sweep slows down as errors mount.
				_ = Backoff(ctx, int(failed.Add(1)))
			}
			return err
		})
	}
	if first := visits.Wait(); first != nil {
		return errors.Join(fmt.Errorf("%d of those due failed; the first: %w", failed.Load(), first), stopped)
	}
	return stopped
}
