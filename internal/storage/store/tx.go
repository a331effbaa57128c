package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"
	"time"
)

const readBackTimeout = 3 * time.Second

// Tx is an optimistic transaction: reads go to the back end at once, and writes
// wait for Commit. Only keys that are written or guarded are checked then.
// A Tx is for one goroutine and one Commit.
type Tx struct {
	db *DB
	// reads is a log and not a map, because most are never looked up. The first
	// entry for a key counts: a decision may rest on it.
	reads  []read
	writes []Write
	// created is the key of the first Create.
	created Key
	after   []func(context.Context)
	lost    []func(context.Context)
}

// read is what a key held; an empty rev means nothing.
type read struct {
	key Key
	rev string
	// blob is where its data had spilled to, if anywhere.
	blob string
}

// DB returns the database that tx belongs to.
func (tx *Tx) DB() *DB { return tx.db }

// Len is the number of staged writes and guards, of which a commit takes MaxWrites.
func (tx *Tx) Len() int { return len(tx.writes) }

// Get returns the item as tx would leave it, or ErrNotFound.
func (tx *Tx) Get(ctx context.Context, key Key) (Item, error) {
	if w := tx.changed(key); w != nil {
		if w.Action == Delete {
			return Item{}, ErrNotFound
		}
		return w.Item, nil
	}
	var one [1]Item
	_, err := tx.fetch(ctx, Table, func() (_ []Item, err error) {
		one[0], err = tx.db.Backend.Get(ctx, key)
		return one[:], err
	})
	if errors.Is(err, ErrNotFound) {
		tx.reads = append(tx.reads, read{key: key})
	}
	if err != nil {
		return Item{}, err
	}
	return one[0], nil
}

// GetMany is Get for several keys. It returns the items that exist, in the order of keys.
func (tx *Tx) GetMany(ctx context.Context, keys []Key) ([]Item, error) {
	unchanged := slices.DeleteFunc(slices.Clone(keys), func(k Key) bool { return tx.changed(k) != nil })
	stored, err := tx.fetch(ctx, Table, func() ([]Item, error) { return tx.db.Backend.GetMany(ctx, unchanged) })
	if err != nil {
		return nil, err
	}
	items := make([]Item, 0, len(keys))
	for _, key := range keys {
		switch w := tx.changed(key); {
		case w != nil:
			if w.Action == Put {
				items = append(items, w.Item)
			}
		case len(stored) > 0 && stored[0].Key == key:
			items, stored = append(items, stored[0]), stored[1:]
		default:
			tx.reads = append(tx.reads, read{key: key})
		}
	}
	return items, nil
}

// Query reads committed items; it does not see staged writes. Items from the
// table count as read. Items from an index may be stale and do not: Get one
// before changing it.
func (tx *Tx) Query(ctx context.Context, q Query) ([]Item, error) {
	return tx.fetch(ctx, q.Index, func() ([]Item, error) { return tx.db.Backend.Query(ctx, q) })
}

func (tx *Tx) noteRead(item *Item) {
	tx.reads = append(tx.reads, read{item.Key, item.Rev, item.Spilled()})
}

// Put stages item, on condition that its key holds what tx read, or nothing if tx never read it.
func (tx *Tx) Put(item Item) {
	cond, _ := tx.asRead(item.Key)
	tx.stage(Write{Action: Put, Item: item, If: cond})
}

// Create stages item, on condition that its key is free.
func (tx *Tx) Create(item Item) {
	if tx.created == (Key{}) {
		tx.created = item.Key
	}
	tx.stage(Write{Action: Put, Item: item, If: Condition{Absent: true}})
}

// Overwrite stages item, whatever its key holds.
func (tx *Tx) Overwrite(item Item) { tx.stage(Write{Action: Put, Item: item}) }

// Delete stages a removal: if tx read the key, on condition that it is unchanged.
func (tx *Tx) Delete(key Key) {
	w := Write{Action: Delete, Item: Item{Key: key}}
	if cond, ok := tx.asRead(key); ok {
		w.If = cond
	}
	tx.stage(w)
}

// Guard adds Put's condition to the commit, without a write.
func (tx *Tx) Guard(key Key) {
	cond, _ := tx.asRead(key)
	if w := tx.staged(key); w == nil {
		tx.stage(Write{Action: Check, Item: Item{Key: key}, If: cond})
	} else if w.If == (Condition{}) {
		w.If = cond
	}
}

// After runs fn once Commit has succeeded, in the order given, with a context
// that the caller's going away does not cancel.
func (tx *Tx) After(fn func(context.Context)) { tx.after = append(tx.after, fn) }

// IfLost runs fn, as After would, when Commit returns ErrConflict.
func (tx *Tx) IfLost(fn func(context.Context)) { tx.lost = append(tx.lost, fn) }

// Commit applies the staged writes, all or none, and returns ErrConflict when a
// condition fails. With nothing to change it sends no request, guards or not.
func (tx *Tx) Commit(ctx context.Context) error {
	if slices.ContainsFunc(tx.writes, func(w Write) bool { return w.Action != Check }) {
		if err := tx.send(ctx); err != nil {
			return err
		}
	}
	after := tx.after
	*tx = Tx{db: tx.db}
	for _, fn := range after {
		fn(context.WithoutCancel(ctx))
	}
	return nil
}

func (tx *Tx) send(ctx context.Context) error {
	rev := newRev()
	for i := range tx.writes {
		if w := &tx.writes[i]; w.Action == Put {
			w.Item.Rev = rev
		}
	}
	writes, err := tx.spill(ctx)
	if err != nil {
		return err
	}
	err = tx.db.Commit(ctx, writes)
	ctx = context.WithoutCancel(ctx)
	if err == nil || tx.landed(ctx, rev) {
		tx.dropReplaced(ctx)
		return nil
	}
	if errors.Is(err, ErrConflict) {
		tx.db.dropUnused(ctx, writes)
		for _, fn := range tx.lost {
			fn(ctx)
		}
	}
	return err
}

// landed recognises a commit whose reply was lost. That can also look like a
// conflict: the client sends the request again, and it collides with itself.
// A created item is the best witness, being the least likely to be replaced since.
func (tx *Tx) landed(ctx context.Context, rev string) bool {
	witness := tx.staged(tx.created)
	if witness == nil || witness.Action != Put {
		i := slices.IndexFunc(tx.writes, func(w Write) bool { return w.Action == Put })
		if i < 0 {
			return false
		}
		witness = &tx.writes[i]
	}
	ctx, cancel := context.WithTimeout(ctx, readBackTimeout)
	defer cancel()
	item, err := tx.db.Backend.Get(ctx, witness.Item.Key)
	return err == nil && item.Rev == rev
}

// stage keeps an earlier write's condition, which is about the stored item.
func (tx *Tx) stage(w Write) {
	if earlier := tx.staged(w.Item.Key); earlier != nil {
		earlier.Action, earlier.Item = w.Action, w.Item
		return
	}
	tx.writes = append(tx.writes, w)
}

func (tx *Tx) staged(key Key) *Write {
	for i := range tx.writes {
		if tx.writes[i].Item.Key == key {
			return &tx.writes[i]
		}
	}
	return nil
}

func (tx *Tx) changed(key Key) *Write {
	if w := tx.staged(key); w != nil && w.Action != Check {
		return w
	}
	return nil
}

// asRead returns the condition that key is as tx first read it, and whether it did.
func (tx *Tx) asRead(key Key) (Condition, bool) {
	for _, r := range tx.reads {
		if r.key == key {
			return Condition{Absent: r.rev == "", Rev: r.rev}, true
		}
	}
	return Condition{Absent: true}, false
}

// newRev is short because every item stores one, and it need only differ from
// the other revisions of the same item.
func newRev() string {
	var b [9]byte
	_, _ = rand.Read(b[:]) // It never fails.
	return base64.RawURLEncoding.EncodeToString(b[:])
}
