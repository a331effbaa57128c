package storetest

import (
	"context"
	"sync"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Usage is what a series of calls would cost on DynamoDB.
type Usage struct {
	// Gets counts Get and GetMany. Puts counts commits of one put or delete,
	// and Transactions all others.
	Gets, Queries, Puts, Transactions int
	ItemsRead                         int
	// ReadUnits has halves, because reading an index costs half as much.
	ReadUnits  float64
	WriteUnits int
}

// Meter is a back end that counts what goes through it.
type Meter struct {
	backend store.Backend
	mu      sync.Mutex
	usage   Usage
}

// NewMeter wraps b.
func NewMeter(b store.Backend) *Meter { return &Meter{backend: b} }

// Take returns the usage since the last Take.
func (m *Meter) Take() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := m.usage
	m.usage = Usage{}
	return usage
}

// Get implements store.Backend.
func (m *Meter) Get(ctx context.Context, key store.Key) (store.Item, error) {
	item, err := m.backend.Get(ctx, key)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Gets++
	m.usage.ReadUnits += readUnits(item.Size())
	if err == nil {
		m.usage.ItemsRead++
	}
	return item, err
}

// GetMany implements store.Backend.
func (m *Meter) GetMany(ctx context.Context, keys []store.Key) ([]store.Item, error) {
	items, err := m.backend.GetMany(ctx, keys)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Gets += (len(keys) + 99) / 100
	m.usage.ItemsRead += len(items)
	m.usage.ReadUnits += float64(len(keys) - len(items))
	for i := range items {
		m.usage.ReadUnits += readUnits(items[i].Size())
	}
	return items, err
}

// Query implements store.Backend.
func (m *Meter) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	items, err := m.backend.Query(ctx, q)
	size := 0
	for i := range items {
		size += items[i].Size()
	}
	units := readUnits(size)
	if q.Index != store.Table {
		units /= 2
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Queries++
	m.usage.ItemsRead += len(items)
	m.usage.ReadUnits += units
	return items, err
}

// Commit implements store.Backend. It first reads what the writes replace,
// uncounted, so units are exact unless commits race for one item.
func (m *Meter) Commit(ctx context.Context, writes []store.Write) error {
	if len(writes) == 0 {
		return nil
	}
	table, indexes := 0, 0
	for _, w := range writes {
		before, _ := m.backend.Get(ctx, w.Item.Key) // An absent item is the zero Item.
		after := w.Item
		switch w.Action {
		case store.Delete:
			after = store.Item{}
		case store.Check:
			after = before
		case store.Put:
		}
		table += max(writeUnits(&before), writeUnits(&after))
		if w.Action != store.Check {
			indexes += indexUnits(&before, &after)
		}
	}
	err := m.backend.Commit(ctx, writes)
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(writes) == 1 && writes[0].Action != store.Check {
		m.usage.Puts++
	} else {
		m.usage.Transactions++
		table *= 2 // Indexes follow after the transaction, at the plain price.
	}
	m.usage.WriteUnits += table // A failed condition is billed too.
	if err == nil {
		m.usage.WriteUnits += indexes
	}
	return err
}

// indexUnits prices indexes that project whole items: moving an item is a delete and a put.
func indexUnits(before, after *store.Item) int {
	units := 0
	for i, from := range before.Indexes {
		to := after.Indexes[i]
		if from == to && from != (store.Key{}) {
			units += max(writeUnits(before), writeUnits(after))
			continue
		}
		if from != (store.Key{}) {
			units += writeUnits(before)
		}
		if to != (store.Key{}) {
			units += writeUnits(after)
		}
	}
	return units
}

func readUnits(size int) float64 { return float64(max(1, (size+4095)/4096)) }

func writeUnits(item *store.Item) int { return (item.Size() + 1023) / 1024 }
