package store

import (
	"context"
	"errors"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

// Erase deletes the items in a range of the table, in commits of its own, and then every
// blob that their partition ever spilled to. So no item outside the range may be large.
//
// first, unless nil, removes what only the item leads to. It runs before the item
// goes, and may run again, so an Erase that was cut short can be repeated.
func (db *DB) Erase(ctx context.Context, q Query, first func(*Item) error) error {
	return db.EraseWith(ctx, q, first, (*Tx).Delete)
}

// EraseWith is Erase, with remove to stage what becomes of each key.
func (db *DB) EraseWith(ctx context.Context, q Query, first func(*Item) error, remove func(*Tx, Key)) error {
	q.Limit = MaxWrites
	for {
		items, err := db.Backend.Query(ctx, q)
		if err != nil {
			return err
		}
		tx := db.Begin()
		for _, item := range items {
			if err := db.release(ctx, item, first); err != nil {
				return err
			}
			remove(tx, item.Key)
		}
		if err := tx.Commit(ctx); err != nil {
			return err
		}
		if len(items) < q.Limit {
			return db.Blobs.DeleteFolder(ctx, folderOf(q.PK))
		}
		q = q.past(items[len(items)-1].SK)
	}
}

func (db *DB) release(ctx context.Context, item Item, first func(*Item) error) (err error) {
	spilled := item.Spilled()
	if first != nil {
		item.Data, err = db.resolve(ctx, &item)
		if errors.Is(err, blob.ErrNotFound) {
			return nil // An earlier Erase got this far.
		}
		if err == nil {
			err = first(&item)
		}
	}
	if err != nil || spilled == "" {
		return err
	}
	return db.Blobs.Delete(ctx, spilled)
}

// Erase is DB.Erase for one record of a Spread collection.
func (c Collection[T]) Erase(ctx context.Context, db *DB, id string) error {
	if !c.Spread {
		panic("store: Erase of one record would take all of " + c.Name)
	}
	return db.Erase(ctx, Query{PK: c.Key(id).PK}, nil)
}
