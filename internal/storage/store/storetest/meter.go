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

// Partition is a partition key of the table or of an index.
type Partition struct {
	Index store.Index
	PK    string
}

// Load is the units that fall on one partition.
type Load struct{ Read, Write float64 }

// Meter is a back end that counts what goes through it.
type Meter struct {
	backend store.Backend
	mu      sync.Mutex
	usage   Usage
	loads   map[Partition]Load
}

// NewMeter wraps b.
func NewMeter(b store.Backend) *Meter { return &Meter{backend: b, loads: map[Partition]Load{}} }

// Take returns the usage since the last Take.
func (m *Meter) Take() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := m.usage
	m.usage = Usage{}
	return usage
}

// TakeLoads returns the units on each partition since the last TakeLoads.
func (m *Meter) TakeLoads() map[Partition]Load {
	m.mu.Lock()
	defer m.mu.Unlock()
	loads := m.loads
	m.loads = map[Partition]Load{}
	return loads
}

func (m *Meter) read(p Partition, units float64) {
	m.usage.ReadUnits += units
	m.loads[p] = Load{m.loads[p].Read + units, m.loads[p].Write}
}

func (m *Meter) write(p Partition, units int) {
	m.usage.WriteUnits += units
	m.loads[p] = Load{m.loads[p].Read, m.loads[p].Write + float64(units)}
}

// Get implements store.Backend.
func (m *Meter) Get(ctx context.Context, key store.Key) (store.Item, error) {
	item, err := m.backend.Get(ctx, key)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.usage.Gets++
	m.read(Partition{PK: key.PK}, readUnits(item.Size()))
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
	sizes := make(map[store.Key]int, len(items))
	for i := range items {
		sizes[items[i].Key] = items[i].Size()
	}
	for _, key := range keys {
		m.read(Partition{PK: key.PK}, readUnits(sizes[key]))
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
	m.read(Partition{q.Index, q.PK}, units)
	return items, err
}

// Commit implements store.Backend. It first reads what the writes replace,
// uncounted, so units are exact unless commits race for one item.
func (m *Meter) Commit(ctx context.Context, writes []store.Write) error {
	if len(writes) == 0 {
		return nil
	}
	table, indexes := map[Partition]int{}, map[Partition]int{}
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
		table[Partition{PK: w.Item.PK}] += max(writeUnits(&before), writeUnits(&after))
		if w.Action != store.Check {
			addIndexUnits(indexes, &before, &after)
		}
	}
	err := m.backend.Commit(ctx, writes)
	m.mu.Lock()
	defer m.mu.Unlock()
	price := 1
	if len(writes) == 1 && writes[0].Action != store.Check {
		m.usage.Puts++
	} else {
		m.usage.Transactions++
		price = 2 // Indexes follow after the transaction, at the plain price.
	}
	for p, units := range table {
		m.write(p, price*units) // A failed condition is billed too.
	}
	if err == nil {
		for p, units := range indexes {
			m.write(p, units)
		}
	}
	return err
}

// addIndexUnits prices indexes that project whole items: moving an item is a delete and a put.
func addIndexUnits(units map[Partition]int, before, after *store.Item) {
	for i, from := range before.Indexes {
		index, to := store.Index1+store.Index(i), after.Indexes[i]
		if from == to && from != (store.Key{}) {
			units[Partition{index, to.PK}] += max(writeUnits(before), writeUnits(after))
			continue
		}
		if from != (store.Key{}) {
			units[Partition{index, from.PK}] += writeUnits(before)
		}
		if to != (store.Key{}) {
			units[Partition{index, to.PK}] += writeUnits(after)
		}
	}
}

func readUnits(size int) float64 { return float64(max(1, (size+4095)/4096)) }

func writeUnits(item *store.Item) int { return (item.Size() + 1023) / 1024 }
