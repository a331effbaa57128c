package simulation

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

// memory is a store whose indexes change only when they are told to catch up.
type memory struct {
	store.Backend // Nil: the simulation uses nothing but the methods below.

	mu         sync.Mutex
	partitions map[partition][]store.Item
	// behind holds the index changes that queries do not see yet, oldest first.
	behind []func()
	lags   bool
}

type partition struct {
	index store.Index
	pk    string
}

func newMemory() *memory { return &memory{partitions: map[partition][]store.Item{}} }

func TestTheSimulatedStoreKeepsTheContract(t *testing.T) {
	storetest.Run(t, newMemory(), true)
}

func (m *memory) find(p partition, sk string) (int, bool) {
	return slices.BinarySearchFunc(m.partitions[p], sk, func(it store.Item, sk string) int { return strings.Compare(it.SortKey(p.index), sk) })
}

func (m *memory) get(key store.Key) (store.Item, bool) {
	p := partition{pk: key.PK}
	if i, ok := m.find(p, key.SK); ok {
		return m.partitions[p][i], true
	}
	return store.Item{}, false
}

// set replaces what is at key in an index; a nil item removes it.
func (m *memory) set(index store.Index, key store.Key, item *store.Item) {
	p := partition{index, key.PK}
	i, ok := m.find(p, key.SK)
	if ok {
		m.partitions[p] = slices.Delete(m.partitions[p], i, i+1)
	}
	if item != nil && key != (store.Key{}) {
		m.partitions[p] = slices.Insert(m.partitions[p], i, *item)
	}
}

func (m *memory) Get(ctx context.Context, key store.Key) (store.Item, error) {
	items, err := m.GetMany(ctx, []store.Key{key})
	if err != nil || len(items) == 0 {
		return store.Item{}, errors.Join(err, store.ErrNotFound)
	}
	return items[0], nil
}

func (m *memory) GetMany(_ context.Context, keys []store.Key) (items []store.Item, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		if item, ok := m.get(key); ok {
			items = append(items, item)
		}
	}
	return items, nil
}

func (m *memory) Query(_ context.Context, q store.Query) (items []store.Item, _ error) {
	if ok, err := store.CheckQuery(q); !ok {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	walk := slices.All[[]store.Item]
	if q.Descending {
		walk = slices.Backward[[]store.Item]
	}
	for _, item := range walk(m.partitions[partition{q.Index, q.PK}]) {
		if sk := item.SortKey(q.Index); sk > q.After && (q.Before == "" || sk < q.Before) && len(items) < q.Limit {
			items = append(items, item)
		}
	}
	return items, nil
}

func (m *memory) Commit(ctx context.Context, writes []store.Write) error {
	if err := errors.Join(store.CheckWrites(writes), ctx.Err()); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range writes {
		if old, ok := m.get(w.Item.Key); w.If.Absent && ok || w.If.Rev != "" && old.Rev != w.If.Rev {
			return store.ErrConflict
		}
	}
	for _, w := range writes {
		if w.Action == store.Check {
			continue
		}
		old, _ := m.get(w.Item.Key)
		item := &w.Item
		if w.Action == store.Delete {
			item = nil
		}
		m.set(store.Table, w.Item.Key, item)
		m.behind = append(m.behind, func() {
			for i := range old.Indexes {
				m.set(store.Index(i+1), old.Indexes[i], nil)
				m.set(store.Index(i+1), w.Item.Indexes[i], item)
			}
		})
	}
	if !m.lags {
		m.catchUp(len(m.behind))
	}
	return nil
}

func (m *memory) catchUp(n int) {
	for _, change := range m.behind[:n] {
		change()
	}
	m.behind = m.behind[n:]
}

// blobs is a blob store in memory.
type blobs struct {
	blob.Store // Nil, as in memory.
	data       sync.Map
}

func (b *blobs) Put(_ context.Context, key string, data []byte) error {
	b.data.Store(key, data)
	return nil
}

func (b *blobs) Open(_ context.Context, key string) (io.ReadCloser, int64, error) {
	data, ok := b.data.Load(key)
	if !ok {
		return nil, 0, blob.ErrNotFound
	}
	return io.NopCloser(bytes.NewReader(data.([]byte))), int64(len(data.([]byte))), nil
}

func (b *blobs) Delete(_ context.Context, key string) error {
	b.data.Delete(key)
	return nil
}

// keys holds the key that encrypts secrets, apart from the store.
type keys struct{ key string }

func (k *keys) Load(context.Context) (string, bool, error) { return k.key, k.key != "", nil }

func (k *keys) Create(_ context.Context, key string) (created bool, _ error) {
	if created = k.key == ""; created {
		k.key = key
	}
	return created, nil
}

func (*keys) String() string { return "memory" }
