package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// senders is how many blobs are sent at once.
const senders = 8

var errNotEmpty = errors.New("it is not empty; restore into a new data folder or a new stack")

// Restore fills an empty hub, or goes on with an interrupted restore of the same
// archive. It replaces nothing. Until it succeeds, no process can open the store.
func (h *Hub) Restore(ctx context.Context, a *Archive) error {
	if err := h.admit(ctx, a); err != nil {
		return err
	}
	if err := h.db.BeginRestore(ctx, a.SHA256); err != nil {
		return err
	}
	if err := h.fill(ctx, a); err != nil {
		return fmt.Errorf("%w; run the same command again to go on", err)
	}
	return h.db.EndRestore(ctx)
}

func (h *Hub) admit(ctx context.Context, a *Archive) error {
	begun, err := h.db.Restoring(ctx)
	if err == nil && begun == "" {
		err = h.items.Scan(ctx, func(item store.Item) error {
			if item.Key != store.FormatKey() {
				return errNotEmpty
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return h.checkKey(ctx, a)
}

func (h *Hub) checkKey(ctx context.Context, a *Archive) error {
	key, found, err := h.keys.Load(ctx)
	if found && a.keySum != "" && keySum(key) != a.keySum {
		return fmt.Errorf("%s holds another key than the archive's; remove it if no hub needs it", h.keys)
	}
	return err
}

func (h *Hub) fill(ctx context.Context, a *Archive) error {
	if a.key != "" {
		if _, err := h.keys.Create(ctx, a.key); err != nil {
			return err
		}
		// A process that was already running may have made its own first.
		if err := h.checkKey(ctx, a); err != nil {
			return err
		}
	}
	if err := h.fillBlobs(ctx, a); err != nil {
		return err
	}
	// A scheduler that is already running finds its work through the indexes.
	// Filling them last keeps it from driving a run whose journal is not whole.
	if err := h.fillItems(ctx, a, false); err != nil {
		return err
	}
	return h.fillItems(ctx, a, true)
}

func (h *Hub) fillBlobs(ctx context.Context, a *Archive) error {
	stored := map[string]bool{}
	err := h.blobs.Scan(ctx, func(key string) error {
		stored[key] = true
		return nil
	})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(senders)
	listed := a.each(blobsFolder, func(key string, data *io.SectionReader) error {
		if !stored[key] {
			group.Go(func() error { return h.blobs.Import(ctx, key, data) })
		}
		return ctx.Err()
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return listed
}

func (h *Hub) fillItems(ctx context.Context, a *Archive, indexed bool) error {
	return a.each(itemsFolder, func(_ string, data *io.SectionReader) error {
		writes, err := readBatch(data)
		if err != nil {
			return err
		}
		return h.create(ctx, slices.DeleteFunc(writes, func(w store.Write) bool { return (w.Item.Indexes != store.IndexKeys{}) != indexed }))
	})
}

// create commits those of the writes whose items are not there yet.
func (h *Hub) create(ctx context.Context, writes []store.Write) error {
	err := h.db.Backend.Commit(ctx, writes)
	if f := fault.As(err); f != nil && f.Code == "too_large" && len(writes) > 1 {
		// A back end that keeps copies of some items takes fewer of those at once.
		half := len(writes) / 2
		if err := h.create(ctx, writes[:half]); err != nil {
			return err
		}
		return h.create(ctx, writes[half:])
	}
	if !errors.Is(err, store.ErrConflict) {
		return err
	}
	keys := make([]store.Key, len(writes))
	for i, w := range writes {
		keys[i] = w.Item.Key
	}
	stored, err := h.db.Backend.GetMany(ctx, keys)
	if err != nil {
		return err
	}
	return h.db.Backend.Commit(ctx, slices.DeleteFunc(writes, func(w store.Write) bool {
		return slices.ContainsFunc(stored, func(item store.Item) bool { return item.Key == w.Item.Key })
	}))
}

// KeyNote returns what an operator must know about the key once a is restored, if anything.
func (h *Hub) KeyNote(ctx context.Context, a *Archive) (string, error) {
	_, found, err := h.keys.Load(ctx)
	switch {
	case a.Key:
		return "The archive holds the key to the hub's secrets. Guard it as you do them.", nil
	case a.KeyApart && !found:
		return fmt.Sprintf("No secret can be read until the old hub's key is in %s. Put it there, or restore again into an empty store with --key FILE.", h.keys), err
	}
	return "", err
}
