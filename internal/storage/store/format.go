package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Format is the version of the stored data that this binary writes. It reads every earlier one.
const Format = 2

// CodeNewer is the code of the refusal of stored data that holds what this binary does not know.
const CodeNewer = "stored_data_newer"

// Newer returns the refusal if err, from jsonx.UnmarshalStored, is about an unknown member, and otherwise nil.
func Newer(what string, err error) error {
	member, unknown := jsonx.UnknownMember(err)
	if !unknown {
		return nil
	}
	return fault.Unavailable("The stored %s has the member %.200q, which this Stepwell does not know. A newer release may have written it: upgrade Stepwell.",
		what, member).Coded(CodeNewer)
}

// Decode reads an item's data into v, and refuses a member that v has no field for.
func Decode(item *Item, v any) error {
	err := jsonx.UnmarshalStored(item.Data, v)
	if err == nil {
		return nil
	}
	return cmp.Or(Newer(fmt.Sprintf("record %.200q", item.PK+"/"+item.SK), err), fmt.Errorf("store: decode %q: %w", item.Key, err))
}

// format is the store's mark.
type format struct {
	Version int `json:"version"`
	// Restoring is the checksum of the archive that is filling the store.
	Restoring string `json:"restoring,omitzero"`
}

const formatID = "format"

var formats = Collection[format]{Name: "meta", ID: func(*format) string { return formatID }}

// CheckFormat marks a new store with Format, and refuses one that a newer binary wrote or that is half restored.
// An older store keeps its mark until the first Commit, so looking at it shuts no older binary out.
func (db *DB) CheckFormat(ctx context.Context) error {
	version, err := db.Version(ctx)
	db.older.Store(err == nil && version < Format)
	return err
}

// Version is CheckFormat's check alone, and returns the store's mark.
func (db *DB) Version(ctx context.Context) (int, error) { return db.mark(ctx, 1) }

// mark returns the store's version, which it first sets to Format if it is below least.
func (db *DB) mark(ctx context.Context, least int) (version int, err error) {
	err = New(db.Backend, db.Blobs).Update(ctx, func(tx *Tx) error {
		stored, err := formats.Get(ctx, tx, formatID)
		switch {
		case err != nil:
			return err
		case stored != nil && stored.Restoring != "":
			return errors.New("a restore into this store has not finished: let it end, or run `stepwell restore` again with the same file")
		case stored == nil || stored.Version < least:
			stored = &format{Version: Format}
			formats.Put(tx, stored)
		}
		version = stored.Version
		return CheckVersion(version)
	})
	return version, err
}

// Commit is the back end's, once the store's mark says that this binary has written to it.
func (db *DB) Commit(ctx context.Context, writes []Write) error {
	if db.older.Load() {
		if _, err := db.mark(ctx, Format); err != nil {
			return err
		}
		db.older.Store(false)
	}
	return db.Backend.Commit(ctx, writes)
}

// FormatKey is the key of the store's mark, the one item that an empty store may hold.
func FormatKey() Key { return formats.Key(formatID) }

// Restoring returns the checksum of the archive whose restore has not finished, if any.
func (db *DB) Restoring(ctx context.Context) (string, error) {
	stored, err := formats.Get(ctx, db.Begin(), formatID)
	if stored == nil {
		return "", err
	}
	return stored.Restoring, CheckVersion(stored.Version)
}

// BeginRestore makes CheckFormat fail until EndRestore. It refuses a store that another archive has begun to fill.
func (db *DB) BeginRestore(ctx context.Context, checksum string) error {
	return db.Update(ctx, func(tx *Tx) error {
		stored, err := formats.Get(ctx, tx, formatID)
		if err != nil {
			return err
		}
		if stored != nil && stored.Restoring != "" && stored.Restoring != checksum {
			return errors.New("it holds part of another archive; finish with that file, or restore into a new data folder or a new stack")
		}
		formats.Put(tx, &format{Version: Format, Restoring: checksum})
		return nil
	})
}

// EndRestore marks the store as whole.
func (db *DB) EndRestore(ctx context.Context) error {
	return db.Update(ctx, func(tx *Tx) error {
		formats.Overwrite(tx, &format{Version: Format})
		return nil
	})
}

// CheckVersion refuses a format version that is newer than Format.
func CheckVersion(version int) error {
	if version > Format {
		return fmt.Errorf("the stored data has format %d, but this Stepwell knows only up to %d: upgrade Stepwell", version, Format)
	}
	return nil
}
