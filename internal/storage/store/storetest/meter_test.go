package storetest_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

func TestMeter(t *testing.T) {
	m := storetest.NewMeter(storetest.Open(t).Backend)
	put := func(sk string, size int, indexSK string) store.Write {
		w := store.Write{Item: store.Item{Key: store.Key{PK: "p", SK: sk}, Rev: "1", Data: make([]byte, size)}}
		if indexSK != "" {
			w.Item.Indexes[0] = store.Key{PK: "i", SK: indexSK}
		}
		return w
	}
	for _, c := range []struct {
		name   string
		writes []store.Write
		want   storetest.Usage
	}{
		{"exactly 1 KB with names", []store.Write{put("a", 1015, "")}, storetest.Usage{Puts: 1, WriteUnits: 1}},
		{"one byte more", []store.Write{put("a", 1016, "")}, storetest.Usage{Puts: 1, WriteUnits: 2}},
		{"the larger of old and new", []store.Write{put("a", 1, "")}, storetest.Usage{Puts: 1, WriteUnits: 2}},
		{"enters an index", []store.Write{put("a", 1, "x")}, storetest.Usage{Puts: 1, WriteUnits: 2}},
		{"changes in place", []store.Write{put("a", 2, "x")}, storetest.Usage{Puts: 1, WriteUnits: 2}},
		{"moves", []store.Write{put("a", 2, "y")}, storetest.Usage{Puts: 1, WriteUnits: 3}},
		{"transaction", []store.Write{put("a", 3, "y"), put("b", 5000, "")}, storetest.Usage{Transactions: 1, WriteUnits: 13}},
	} {
		if err := m.Commit(t.Context(), c.writes); err != nil {
			t.Fatal(err)
		}
		if got := m.Take(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}

	_, _ = m.Get(t.Context(), store.Key{PK: "p", SK: "missing"})
	_, _ = m.GetMany(t.Context(), []store.Key{{PK: "p", SK: "a"}, {PK: "p", SK: "b"}})
	_, _ = m.Query(t.Context(), store.Query{PK: "p", Limit: 9})
	_, _ = m.Query(t.Context(), store.Query{Index: store.Index1, PK: "i", Limit: 9})
	if got, want := m.Take(), (storetest.Usage{Gets: 2, Queries: 2, ItemsRead: 5, ReadUnits: 1 + 3 + 2 + 0.5}); got != want {
		t.Errorf("reads: got %+v, want %+v", got, want)
	}
}
