// Package backup moves a whole hub into one archive, and from there into an empty store.
//
// The archive is a tar file. It starts with manifest.json, goes on with blobs/KEY and
// items/N.json, and ends with sha256, the digest of all bytes before it.
// The key to the secrets travels apart, except in archives that the first release wrote, which hold it as secrets.key.
// It is not compressed, so that a blob can be sent, and sent again, straight from the file.
package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	manifestName = "manifest.json"
	keyName      = "secrets.key"
	sumName      = "sha256"
	itemsFolder  = "items/"
	blobsFolder  = "blobs/"
)

// Hub is everything that a hub stores.
type Hub struct {
	db    *store.DB
	items itemScanner
	blobs blobMover
	keys  secrets.KeyStore
}

// The ports leave these methods out, so that no request can list a whole store.
type (
	itemScanner interface {
		Scan(ctx context.Context, visit func(store.Item) error) error
	}
	blobMover interface {
		Scan(ctx context.Context, visit func(key string) error) error
		Import(ctx context.Context, key string, data *io.SectionReader) error
	}
)

// NewHub takes the back ends themselves, with no wrapper around them.
func NewHub(db *store.DB, keys secrets.KeyStore) (*Hub, error) {
	items, scans := db.Backend.(itemScanner)
	blobs, moves := db.Blobs.(blobMover)
	if !scans || !moves {
		return nil, fmt.Errorf("backup: cannot list all of %T and %T", db.Backend, db.Blobs)
	}
	return &Hub{db, items, blobs, keys}, nil
}

// Contents says what an archive holds.
type Contents struct {
	Format int `json:"format"`
	Items  int `json:"items"`
	Blobs  int `json:"blobs"`
	// Key says that the archive holds the secrets' key, and KeyApart that they need one that it does not hold.
	Key      bool   `json:"key"`
	KeyApart bool   `json:"keyApart"`
	SHA256   string `json:"sha256"`
}

// keySum tells a key from others, and gives nothing of it away.
func keySum(key string) string {
	return digest.Of([]byte(strings.ToLower(strings.TrimSpace(key))))
}

type manifest struct {
	Format    int        `json:"stepwellFormat"`
	CreatedAt stamp.Time `json:"createdAt"`
	// KeySum is here, and not in an entry of its own, so that an older release can restore a store of its format.
	KeySum string `json:"keySha256,omitzero"`
}

// record is an item in the archive. It is apart from store.Item, whose fields may be renamed.
type record struct {
	PK        string       `json:"pk"`
	SK        string       `json:"sk"`
	Rev       string       `json:"rev"`
	Indexes   [4][2]string `json:"indexes,omitzero"`
	ExpiresAt stamp.Time   `json:"expiresAt,omitzero"`
	Data      []byte       `json:"data,omitzero"`
}

func recordOf(item store.Item) record {
	r := record{PK: item.PK, SK: item.SK, Rev: item.Rev, ExpiresAt: item.ExpiresAt, Data: item.Data}
	for i, key := range item.Indexes {
		r.Indexes[i] = [2]string{key.PK, key.SK}
	}
	return r
}

func (r record) item() store.Item {
	item := store.Item{Key: store.Key{PK: r.PK, SK: r.SK}, Rev: r.Rev, ExpiresAt: r.ExpiresAt, Data: r.Data}
	for i, key := range r.Indexes {
		item.Indexes[i] = store.Key{PK: key[0], SK: key[1]}
	}
	return item
}

func add(w *tar.Writer, name string, data io.Reader, size int64) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	_, err := io.CopyN(w, data, size)
	return err
}

func addBytes(w *tar.Writer, name string, data []byte) error {
	return add(w, name, bytes.NewReader(data), int64(len(data)))
}

// trailerBytes is the size of a trailer: a header, the digest and tar's two closing blocks.
const trailerBytes = 4 * 512

// trailer is how an archive with this digest ends.
func trailer(digest string) []byte {
	var end bytes.Buffer
	w := tar.NewWriter(&end)
	_ = addBytes(w, sumName, []byte(digest)) // A buffer takes every write.
	_ = w.Close()
	return end.Bytes()
}
