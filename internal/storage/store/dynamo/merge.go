package dynamo

import (
	"context"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// merge answers q from all parts at once. Each is asked for little more than
// its share, and again only while it may hold more of the first q.Limit items.
func merge(ctx context.Context, b store.Backend, q store.Query, l layout) ([]store.Item, error) {
	order := func(a, b store.Item) int {
		if q.Descending {
			a, b = b, a
		}
		return strings.Compare(a.SortKey(q.Index), b.SortKey(q.Index))
	}
	// Three standard deviations above the mean, so that one round is usually enough.
	share := q.Limit / l.parts
	open := make([]store.Query, l.parts)
	for part := range open {
		open[part] = q
		open[part].PK, open[part].CountOnly = l.key(q.PK, part), false
		open[part].Limit = min(q.Limit, share+3*int(math.Sqrt(float64(share)))+3)
	}
	var items []store.Item
	for len(open) > 0 && (!q.CountOnly || len(items) < q.Limit) {
		pages, err := queryAll(ctx, b, open)
		if err != nil {
			return nil, err
		}
		items = append(items, slices.Concat(pages...)...)
		slices.SortFunc(items, order)
		items = items[:min(len(items), q.Limit)]

		var again []store.Query
		for i, next := range open {
			if len(pages[i]) < next.Limit {
				continue
			}
			last := pages[i][next.Limit-1]
			ahead, _ := slices.BinarySearchFunc(items, last, order)
			if next.Limit = min(2*next.Limit, q.Limit-ahead-1); next.Limit <= 0 {
				continue
			}
			if q.Descending {
				next.Before = last.SortKey(q.Index)
			} else {
				next.After = last.SortKey(q.Index)
			}
			again = append(again, next)
		}
		open = again
	}
	return items, nil
}

// queryAll fails if any query does: a list without one part would look whole.
func queryAll(ctx context.Context, b store.Backend, queries []store.Query) ([][]store.Item, error) {
	pages := make([][]store.Item, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	for i, q := range queries {
		group.Go(func() (err error) {
			pages[i], err = b.Query(ctx, q)
			return err
		})
	}
	return pages, group.Wait()
}
