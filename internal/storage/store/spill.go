package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

// MaxInline is the most data that an item holds itself. A Tx keeps more in a blob.
const MaxInline = 64 << 10

// marker starts the data of an item that points to a blob. Ordinary data that
// happens to start with it goes to a blob too, so it is never mistaken.
const marker = "\x00blob:"

func isPointer(data []byte) bool { return bytes.HasPrefix(data, []byte(marker)) }

func spills(w Write) bool { return len(w.Item.Data) > MaxInline || isPointer(w.Item.Data) }

// SpillFolder holds the blobs that items point to, and no others.
const SpillFolder = "items/"

// folderOf holds a partition's blobs, so that Erase finds those that nothing points to any more.
func folderOf(pk string) string { return SpillFolder + digest.Of([]byte(pk))[:32] }

// Spilled returns the key of the blob that holds the data of an item from a back end, or "".
// A key ends with the digest of the data. Those of format 1 hold nothing else.
func (it *Item) Spilled() string {
	if !isPointer(it.Data) {
		return ""
	}
	return string(it.Data[len(marker):])
}

// spill stores large data and returns writes that point to it. A blob belongs to one
// revision of one item, so it can go with that revision, whatever others write meanwhile.
func (tx *Tx) spill(ctx context.Context) ([]Write, error) {
	if !slices.ContainsFunc(tx.writes, spills) {
		return tx.writes, nil
	}
	writes := slices.Clone(tx.writes)
	for i, w := range writes {
		if !spills(w) {
			continue
		}
		owner := fmt.Sprint(w.Item.Rev, ".", i)
		if tx.db.Rewinds {
			owner = digest.Of([]byte(w.Item.SK))[:16] // Nothing is dropped, so the same data must not be kept twice.
		} else if w.If == (Condition{}) {
			// A large item is likely to replace a large one, whose blob has to be known.
			old, err := tx.db.Backend.Get(ctx, w.Item.Key)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, err
			}
			tx.noteRead(&old)
		}
		key := fmt.Sprintf("%s/%s.%s", folderOf(w.Item.PK), owner, digest.Of(w.Item.Data))
		if err := tx.db.Blobs.Put(ctx, key, w.Item.Data); err != nil {
			return nil, fmt.Errorf("store: write %s: %w", key, err)
		}
		writes[i].Item.Data = []byte(marker + key)
	}
	return writes, nil
}

// dropReplaced deletes the blobs of the items that tx's commit has replaced or deleted.
// The commit stands if that fails, and the blob then stays until its partition is erased.
func (tx *Tx) dropReplaced(ctx context.Context) {
	for _, r := range tx.reads {
		if r.blob != "" && !tx.db.Rewinds && tx.changed(r.key) != nil {
			_ = tx.db.Blobs.Delete(ctx, r.blob)
		}
	}
}

// dropUnused deletes the blobs of a commit that lost. It asks each item first, as a commit can collide with itself.
func (db *DB) dropUnused(ctx context.Context, writes []Write) {
	for _, w := range writes {
		if key := w.Item.Spilled(); key != "" && !db.Rewinds {
			if stored, err := db.Backend.Get(ctx, w.Item.Key); (err == nil || errors.Is(err, ErrNotFound)) && stored.Spilled() != key {
				_ = db.Blobs.Delete(ctx, key)
			}
		}
	}
}

// resolve returns the data of an item from a back end.
func (db *DB) resolve(ctx context.Context, item *Item) ([]byte, error) {
	key := item.Spilled()
	if key == "" {
		return item.Data, nil
	}
	data, err := blob.Read(ctx, db.Blobs, key)
	if err != nil {
		return nil, fmt.Errorf("store: read %s: %w", key, err)
	}
	if !strings.HasSuffix(key, digest.Of(data)) {
		return nil, fmt.Errorf("store: blob %s does not match its hash; restore it from a backup", key)
	}
	return data, nil
}

// fetch returns what ask reads from the back end, with the data in place, and logs it if it is from the table.
// It asks again when a writer has replaced an item, and deleted its blob, in between.
func (tx *Tx) fetch(ctx context.Context, index Index, ask func() ([]Item, error)) ([]Item, error) {
again:
	for attempt := 0; ; attempt++ {
		items, err := ask()
		if err != nil {
			return nil, err
		}
		logged := len(tx.reads)
		for i := range items {
			if index == Table {
				tx.noteRead(&items[i])
			}
			data, err := tx.db.resolve(ctx, &items[i])
			if errors.Is(err, blob.ErrNotFound) && attempt < maxAttempts && tx.db.replaced(ctx, &items[i]) && Backoff(ctx, attempt) == nil {
				tx.reads = tx.reads[:logged]
				continue again
			}
			if err != nil {
				return nil, err
			}
			items[i].Data = data
		}
		return items, nil
	}
}

func (db *DB) replaced(ctx context.Context, item *Item) bool {
	now, err := db.Backend.Get(ctx, item.Key)
	return errors.Is(err, ErrNotFound) || err == nil && now.Spilled() != item.Spilled()
}
