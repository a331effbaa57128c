package dynamo

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Spread returns the back end that keeps its items in b as layouts says. A Store has it
// already; around a meter, it shows what each of DynamoDB's partitions is asked for.
func Spread(b store.Backend) store.Backend { return spread{b} }

type spread struct{ parts store.Backend }

// readable is where to read an item: its home, or any of its copies.
func readable(key store.Key) store.Key {
	l := layoutOf(store.Table, key.PK)
	part := l.home(key)
	if l.copied {
		part = rand.N(l.parts)
	}
	return store.Key{PK: l.key(key.PK, part), SK: key.SK}
}

func (s spread) Get(ctx context.Context, key store.Key) (store.Item, error) {
	item, err := s.parts.Get(ctx, readable(key))
	unplace(&item)
	return item, err
}

func (s spread) GetMany(ctx context.Context, keys []store.Key) ([]store.Item, error) {
	// A key that is repeated must not be answered from two copies.
	places, chosen := make([]store.Key, len(keys)), make(map[store.Key]store.Key, len(keys))
	for i, key := range keys {
		if _, ok := chosen[key]; !ok {
			chosen[key] = readable(key)
		}
		places[i] = chosen[key]
	}
	return unplaced(s.parts.GetMany(ctx, places))
}

func (s spread) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if ok, err := store.CheckQuery(q); !ok {
		return nil, err
	}
	l := layoutOf(q.Index, q.PK)
	if l.parts > 1 && !l.copied {
		return unplaced(merge(ctx, s.parts, q, l))
	}
	q.PK = l.key(q.PK, rand.N(max(l.parts, 1)))
	return unplaced(s.parts.Query(ctx, q))
}

// Commit changes all of an item's copies together, so a read of any is consistent, and the first alone
// carries the condition. Copies count towards the limits of a commit.
func (s spread) Commit(ctx context.Context, writes []store.Write) error {
	all := make([]store.Write, 0, len(writes))
	for _, w := range writes {
		l := layoutOf(store.Table, w.Item.PK)
		if l.copied && w.Item.Indexes != (store.IndexKeys{}) {
			return fmt.Errorf("dynamo: %q is copied, so an index would list it more than once", w.Item.Key)
		}
		all = append(all, store.Write{Action: w.Action, Item: placed(w.Item), If: w.If})
		for part := 1; l.copied && w.Action != store.Check && part < l.parts; part++ {
			item := w.Item
			item.PK = l.key(item.PK, part)
			all = append(all, store.Write{Action: w.Action, Item: item})
		}
	}
	return s.parts.Commit(ctx, all)
}

func unplaced(items []store.Item, err error) ([]store.Item, error) {
	for i := range items {
		unplace(&items[i])
	}
	return items, err
}
