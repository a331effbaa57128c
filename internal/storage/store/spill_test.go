package store_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/blob/disk"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

func large(letter string) store.Item { return item("large", strings.Repeat(letter, store.MaxInline+1)) }

func TestABlobGoesWithItsRevision(t *testing.T) {
	blobs, ctx := disk.New(t.TempDir()), t.Context()
	db := store.New(storetest.Open(t).Backend, blobs)
	want := func(after string, want int) {
		t.Helper()
		count := 0
		must(t, blobs.Scan(ctx, func(string) error { count++; return nil }))
		if count != want {
			t.Errorf("after %s there are %d blobs, not %d", after, count, want)
		}
	}
	reader := func() *store.Tx {
		tx := db.Begin()
		_, err := tx.Get(ctx, key("large"))
		must(t, err)
		return tx
	}
	for _, letter := range []string{"a", "a", "b"} {
		overwrite(t, db, large(letter))
		want("an overwrite", 1)
	}
	winner, loser := reader(), reader()
	winner.Put(large("c"))
	loser.Put(large("c"))
	must(t, winner.Commit(ctx))
	if err := loser.Commit(ctx); !errors.Is(err, store.ErrConflict) {
		t.Fatal(err)
	}
	want("a race", 1)
	tx := reader()
	tx.Delete(key("large"))
	must(t, tx.Commit(ctx))
	want("a delete", 0)

	overwrite(t, db, large("d"))
	overwrite(t, db, item("large", "small"))
	must(t, db.Erase(ctx, store.Query{PK: "p"}, nil))
	want("an erase", 0)
}

// overtaken lets a writer in just before the first read of a blob.
type overtaken struct {
	blob.Store
	writer func()
}

func (o *overtaken) Open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	o.writer()
	o.writer = func() {}
	return o.Store.Open(ctx, key)
}

func TestAReaderWhoseBlobIsReplacedReadsAgain(t *testing.T) {
	db := storetest.Open(t)
	overwrite(t, db, large("a"))
	tx := store.New(db.Backend, &overtaken{db.Blobs, func() { overwrite(t, db, large("b")) }}).Begin()
	got, err := tx.Get(t.Context(), key("large"))
	must(t, err)
	if got.Data[0] != 'b' {
		t.Errorf("read %.5s", got.Data)
	}
	tx.Put(large("c"))
	must(t, tx.Commit(t.Context()))
}

func TestATableThatIsRewoundFindsItsBlobs(t *testing.T) {
	db, ctx := storetest.Open(t), t.Context()
	db.Rewinds = true
	overwrite(t, db, large("a"))
	earlier, err := db.Backend.Get(ctx, key("large"))
	must(t, err)
	tx := db.Begin()
	_, err = tx.Get(ctx, key("large"))
	must(t, err)
	tx.Put(large("b"))
	must(t, tx.Commit(ctx))
	must(t, db.Backend.Commit(ctx, []store.Write{{Item: earlier}}))
	if got, err := db.Begin().Get(ctx, key("large")); err != nil || got.Data[0] != 'a' {
		t.Errorf("read %.5s: %v", got.Data, err)
	}
}
