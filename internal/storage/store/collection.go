package store

import (
	"context"
	"errors"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Collection stores one type of record as JSON. Its writes have the conditions
// of the Tx methods of the same names.
type Collection[T any] struct {
	// Name is the partition that holds the records, in the order of their ids.
	Name string
	ID   func(*T) string
	// Indexes and ExpiresAt may be nil.
	Indexes   func(*T) IndexKeys
	ExpiresAt func(*T) stamp.Time
	// Spread gives each record its own partition. That lifts the limit on the
	// rate of writes, but the records can then be listed only through an index.
	Spread bool
}

// Key is where the record with this id is stored.
func (c Collection[T]) Key(id string) Key {
	if c.Spread {
		return Key{PK: c.Name + "#" + id, SK: "-"}
	}
	return Key{PK: c.Name, SK: id}
}

// Get returns the record, or nil when there is none.
func (c Collection[T]) Get(ctx context.Context, tx *Tx, id string) (*T, error) {
	item, err := tx.Get(ctx, c.Key(id))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return c.decode(&item)
}

// GetMany returns the records that exist, in the order of ids.
func (c Collection[T]) GetMany(ctx context.Context, tx *Tx, ids []string) ([]*T, error) {
	keys := make([]Key, len(ids))
	for i, id := range ids {
		keys[i] = c.Key(id)
	}
	items, err := tx.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	records := make([]*T, len(items))
	for i := range items {
		if records[i], err = c.decode(&items[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Put stages v in place of what tx read, or as a new record if tx never read it.
func (c Collection[T]) Put(tx *Tx, v *T) { tx.Put(c.encode(v)) }

// Create stages v as a new record.
func (c Collection[T]) Create(tx *Tx, v *T) { tx.Create(c.encode(v)) }

// Overwrite stages v, whatever is stored.
func (c Collection[T]) Overwrite(tx *Tx, v *T) { tx.Overwrite(c.encode(v)) }

// Delete stages the record's removal.
func (c Collection[T]) Delete(tx *Tx, id string) { tx.Delete(c.Key(id)) }

// Guard lets tx commit only if the record is as tx read it.
func (c Collection[T]) Guard(tx *Tx, id string) { tx.Guard(c.Key(id)) }

func (c Collection[T]) encode(v *T) Item {
	item := Item{Key: c.Key(c.ID(v)), Data: jsonx.Must(v)}
	if c.Indexes != nil {
		item.Indexes = c.Indexes(v)
	}
	if c.ExpiresAt != nil {
		item.ExpiresAt = c.ExpiresAt(v)
	}
	return item
}

func (c Collection[T]) decode(item *Item) (*T, error) {
	v := new(T)
	if err := Decode(item, v); err != nil {
		return nil, err
	}
	return v, nil
}
