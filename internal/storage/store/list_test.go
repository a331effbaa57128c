package store_test

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

type note struct {
	N int `json:"n"`
}

func noteID(n *note) string { return fmt.Sprintf("%02d?/", n.N) }

var notes = store.Collection[note]{
	Name: "notes", ID: noteID,
	Indexes: func(n *note) store.IndexKeys { return store.IndexKeys{{PK: "notes", SK: "i" + noteID(n)}} },
}

func fill(t *testing.T, c store.Collection[note], count int) *store.DB {
	t.Helper()
	db := storetest.Open(t)
	tx := db.Begin()
	for n := range count {
		c.Create(tx, &note{n})
	}
	must(t, tx.Commit(t.Context()))
	return db
}

func TestCollection(t *testing.T) {
	spread := notes
	spread.Spread = true
	for _, c := range []store.Collection[note]{notes, spread} {
		db := fill(t, c, 3)
		tx := db.Begin()
		c.Delete(tx, "01?/")
		must(t, tx.Commit(t.Context()))
		if n, err := c.Get(t.Context(), db.Begin(), "01?/"); n != nil || err != nil {
			t.Errorf("deleted record: got %v, %v", n, err)
		}
		got, err := c.GetMany(t.Context(), db.Begin(), []string{"02?/", "01?/", "", "00?/"})
		if err != nil || len(got) != 2 || got[0].N != 2 || got[1].N != 0 {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestPagesCoverTheRangeOnce(t *testing.T) {
	const count = 24
	db := fill(t, notes, count)
	meter := storetest.NewMeter(db.Backend)
	db.Backend = meter
	for _, q := range []store.Query{{}, {Descending: true}, {Index: store.Index1}, {Index: store.Index1, Descending: true}} {
		for _, q.Limit = range []int{1, 4, 5, count, 100} {
			for _, f := range []struct{ every, window int }{{1, 0}, {5, 1000}, {5, 3}, {2, 1}, {7, 8}} {
				l := store.Listing[note]{Query: q, Window: f.window}
				if f.every > 1 {
					l.Keep = func(n *note) bool { return n.N%f.every == 0 }
				}
				var got, want []int
				for n, err := range notes.All(t.Context(), db.Begin(), q) {
					must(t, err)
					if n.N%f.every == 0 {
						want = append(want, n.N)
					}
				}
				for more := true; more; more = l.Cursor != "" {
					meter.Take()
					page, err := notes.List(t.Context(), db.Begin(), l)
					must(t, err)
					for _, n := range page.Items {
						got = append(got, n.N)
					}
					l.Cursor = page.NextCursor
					if len(page.Items) > q.Limit || page.Partial != (len(page.Items) < q.Limit && l.Cursor != "") ||
						len(page.Items) == 0 && (f.window == 0 || f.window > count) || url.QueryEscape(l.Cursor) != l.Cursor {
						t.Fatalf("%+v %+v: page %+v", q, f, page)
					}
					if read := meter.Take().ItemsRead; l.Keep == nil && read > q.Limit+1 || l.Keep != nil && read > f.window+1 {
						t.Fatalf("%+v %+v: read %d items", q, f, read)
					}
				}
				if !slices.Equal(got, want) || len(got) != (count+f.every-1)/f.every {
					t.Errorf("%+v %+v: got %v, want %v", q, f, got, want)
				}
			}
		}
	}
}

func TestBadCursors(t *testing.T) {
	db := fill(t, notes, 3)
	page, err := notes.List(t.Context(), db.Begin(), store.Listing[note]{Query: store.Query{Limit: 1}})
	must(t, err)
	for _, l := range []store.Listing[note]{
		{Cursor: "!"}, {Cursor: "AAAA"}, {Cursor: "nonsense"}, {Cursor: page.NextCursor[1:]},
		{Cursor: page.NextCursor, Query: store.Query{PK: "other"}},
		{Cursor: page.NextCursor, Query: store.Query{Descending: true}},
	} {
		if _, err := notes.List(t.Context(), db.Begin(), l); fault.As(err) == nil || fault.As(err).Code != "invalid" {
			t.Errorf("%+v: got %v", l, err)
		}
	}
}
