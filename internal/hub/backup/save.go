package backup

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets/keyfile"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// batchBytes ends a batch of items early enough that it fits one commit.
const batchBytes = store.MaxCommitBytes - store.MaxItemBytes

// Save writes the hub to a new file that only its owner may read. The file appears whole or not at all.
func (h *Hub) Save(ctx context.Context, path string) (Contents, error) {
	if _, err := os.Lstat(path); err == nil {
		return Contents{}, fmt.Errorf("%s exists; remove it or name another file", path)
	}
	m, err := h.describe(ctx)
	if err != nil {
		return Contents{}, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".stepwell-backup-*")
	if err != nil {
		return Contents{}, err
	}
	defer os.Remove(draft.Name())
	contents, err := h.write(ctx, draft, m)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return Contents{}, err
	}
	return contents, os.Rename(draft.Name(), path)
}

// SaveKey writes the hub's key to a file that only its owner may read, if the hub has one.
// A file that holds the same key is left as it is, and any other is refused.
func (h *Hub) SaveKey(ctx context.Context, path string) error {
	key, found, err := h.keys.Load(ctx)
	if !found {
		return err
	}
	file := keyfile.File(path)
	if _, err := file.Create(ctx, strings.TrimSpace(key)); err != nil {
		return err
	}
	saved, _, err := file.Load(ctx)
	if err == nil && keySum(saved) != keySum(key) {
		return fmt.Errorf("%s exists, and does not hold this hub's key; name another file", path)
	}
	return err
}

type saver struct {
	*Hub
	Contents
	tar    *tar.Writer
	copied map[string]bool
}

func (h *Hub) write(ctx context.Context, file io.Writer, m manifest) (Contents, error) {
	out, hash := bufio.NewWriterSize(file, 1<<20), sha256.New()
	s := &saver{Hub: h, Contents: Contents{Format: m.Format, KeyApart: m.KeySum != ""}, tar: tar.NewWriter(io.MultiWriter(out, hash)), copied: map[string]bool{}}
	if err := addBytes(s.tar, manifestName, jsonx.Must(manifest{m.Format, stamp.Now(), m.KeySum})); err != nil {
		return Contents{}, err
	}
	// Blobs are stored before the items that need them, so they are read after
	// those. The first pass keeps the blobs that a purge deletes once the items have been read.
	for _, part := range []func(context.Context) error{s.addBlobs, s.addItems, s.addBlobs} {
		if err := part(ctx); err != nil {
			return Contents{}, err
		}
	}
	if now, err := h.describe(ctx); err != nil || now != m {
		return Contents{}, cmp.Or(err, errors.New("its format or its key changed during the backup; run the command again"))
	}
	if err := s.tar.Flush(); err != nil {
		return Contents{}, err
	}
	s.SHA256 = hex.EncodeToString(hash.Sum(nil))
	_, _ = out.Write(trailer(s.SHA256)) // Flush reports the error.
	return s.Contents, out.Flush()
}

func (s *saver) addItems(ctx context.Context) error {
	var batch []record
	size := 0
	flush := func() error {
		text := jsonx.Must(batch)
		batch, size = batch[:0], 0
		return addBytes(s.tar, fmt.Sprintf("%s%d.json", itemsFolder, s.Items), text)
	}
	err := s.items.Scan(ctx, func(item store.Item) error {
		if item.Key == store.FormatKey() {
			return nil
		}
		item, err := s.addSpilled(ctx, item)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(batch) == store.MaxWrites || size > batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		batch, size = append(batch, recordOf(item)), size+item.Size()
		s.Items++
		return nil
	})
	switch {
	case err != nil:
		return err
	case s.Items == 0:
		return errors.New("it is empty; set STEPWELL_HOME, or STEPWELL_TABLE, STEPWELL_BUCKET and STEPWELL_QUEUE_URL, to the hub's")
	}
	return flush()
}

// addSpilled copies the blob that holds an item's data. That goes when the item is replaced,
// so if it has gone the item is taken as it is now, or is store.ErrNotFound.
func (s *saver) addSpilled(ctx context.Context, item store.Item) (store.Item, error) {
	for key := item.Spilled(); key != ""; key = item.Spilled() {
		err := s.addBlob(ctx, key)
		if !errors.Is(err, blob.ErrNotFound) {
			return item, err
		}
		// An item whose blob is lost for good must not keep all the others from being saved.
		if item, err = s.db.Backend.Get(ctx, item.Key); err != nil || item.Spilled() == key {
			return item, err
		}
	}
	return item, nil
}

// addBlobs leaves spilled data to addSpilled, so that none is copied that no item points to.
func (s *saver) addBlobs(ctx context.Context) error {
	return s.blobs.Scan(ctx, func(key string) error {
		if strings.HasPrefix(key, store.SpillFolder) {
			return nil
		}
		if err := s.addBlob(ctx, key); !errors.Is(err, blob.ErrNotFound) {
			return err
		}
		return nil // It was deleted just now, or it is a folder's marker in a bucket.
	})
}

func (s *saver) addBlob(ctx context.Context, key string) error {
	if s.copied[key] {
		return nil
	}
	data, size, err := s.db.Blobs.Open(ctx, key)
	if err != nil {
		return err
	}
	defer data.Close()
	s.copied[key] = true
	s.Blobs++
	return errors.Join(add(s.tar, blobsFolder+key, data, size), ctx.Err())
}

func (h *Hub) describe(ctx context.Context) (m manifest, err error) {
	if m.Format, err = h.db.Version(ctx); err != nil {
		return m, err
	}
	key, found, err := h.keys.Load(ctx)
	if found {
		m.KeySum = keySum(key)
	}
	return m, err
}
