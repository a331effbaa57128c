package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

func key(sk string) store.Key { return store.Key{PK: "p", SK: sk} }

func item(sk, data string) store.Item { return store.Item{Key: key(sk), Data: []byte(data)} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func overwrite(t *testing.T, db *store.DB, it store.Item) {
	t.Helper()
	tx := db.Begin()
	tx.Overwrite(it)
	must(t, tx.Commit(t.Context()))
}

func TestConditions(t *testing.T) {
	db, ctx := storetest.Open(t), t.Context()
	mine := item("a", "mine")
	mine.Indexes[0] = key("a")
	get := func(tx *store.Tx) { _, _ = tx.Get(ctx, mine.Key) }
	getMany := func(tx *store.Tx) { _, _ = tx.GetMany(ctx, []store.Key{key("none"), mine.Key}) }
	query := func(tx *store.Tx) { _, _ = tx.Query(ctx, store.Query{PK: "p", Limit: 9}) }
	index := func(tx *store.Tx) { _, _ = tx.Query(ctx, store.Query{Index: store.Index1, PK: "p", Limit: 9}) }
	put := func(tx *store.Tx) { tx.Put(mine) }
	create := func(tx *store.Tx) { tx.Create(mine) }
	force := func(tx *store.Tx) { tx.Overwrite(mine) }
	remove := func(tx *store.Tx) { tx.Delete(mine.Key) }
	guard := func(tx *store.Tx) { tx.Guard(mine.Key) }
	other := func(tx *store.Tx) { tx.Overwrite(item("b", "")) }
	rival := func(*store.Tx) { overwrite(t, db, mine) }
	type steps = []func(*store.Tx)
	for name, c := range map[string]struct {
		steps    steps
		conflict bool
	}{
		"put after get":            {steps{get, put}, false},
		"put after batch get":      {steps{getMany, put}, false},
		"put after query":          {steps{query, put}, false},
		"put after index query":    {steps{index, put}, true},
		"put unread":               {steps{put}, true},
		"put stale":                {steps{get, rival, put}, true},
		"the first read counts":    {steps{get, rival, get, put}, true},
		"create existing":          {steps{get, create}, true},
		"overwrite stale":          {steps{get, rival, force}, false},
		"restaging keeps its test": {steps{get, put, rival, force}, true},
		"delete unread":            {steps{rival, remove}, false},
		"delete stale":             {steps{get, rival, remove}, true},
		"guard":                    {steps{get, guard, other}, false},
		"guard stale":              {steps{get, rival, guard, other}, true},
		"guard on an overwrite":    {steps{get, rival, force, guard}, true},
		"guard alone":              {steps{get, rival, guard}, false},
	} {
		overwrite(t, db, mine)
		tx, ran := db.Begin(), false
		tx.After(func(context.Context) { ran = true })
		for _, step := range c.steps {
			step(tx)
		}
		if err := tx.Commit(ctx); errors.Is(err, store.ErrConflict) != c.conflict || ran == c.conflict {
			t.Errorf("%s: got %v; After ran: %t", name, err, ran)
		}
	}
}

func TestReadsSeeStagedWrites(t *testing.T) {
	db := storetest.Open(t)
	overwrite(t, db, item("kept", "1"))
	overwrite(t, db, item("gone", "2"))
	tx := db.Begin()
	tx.Delete(key("gone"))
	tx.Create(item("new", "3"))
	tx.Put(item("new", "4"))
	items, err := tx.GetMany(t.Context(), []store.Key{key("new"), key("gone"), key("none"), key("kept")})
	if err != nil || len(items) != 2 || string(items[0].Data)+string(items[1].Data) != "41" || tx.Len() != 2 {
		t.Errorf("got %v, %v with %d writes", items, err, tx.Len())
	}
	if _, err := tx.Get(t.Context(), key("gone")); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("deleted item: %v", err)
	}
}

func TestAfterOutlivesTheCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	tx, got := storetest.Open(t).Begin(), ""
	tx.After(func(context.Context) { cancel(); got += "first " })
	tx.After(func(ctx context.Context) { got += fmt.Sprint(ctx.Err()) })
	must(t, tx.Commit(ctx))
	if got != "first <nil>" {
		t.Errorf("got %q", got)
	}
}

func TestLostReply(t *testing.T) {
	timeout := errors.New("timeout")
	for _, reply := range []error{timeout, store.ErrConflict} {
		db := storetest.Open(t)
		lossy := store.New(&storetest.Faulty{Backend: db.Backend, After: func([]store.Write) error {
			overwrite(t, db, item("summary", "newer"))
			return reply
		}}, db.Blobs)
		tx := lossy.Begin()
		tx.Overwrite(item("summary", "mine"))
		tx.Create(item("entry", "mine"))
		must(t, tx.Commit(t.Context()))

		lossy.Backend = &storetest.Faulty{Backend: db.Backend, Before: func([]store.Write) error { return reply }}
		tx = lossy.Begin()
		tx.Create(item("entry", "mine"))
		if err := tx.Commit(t.Context()); !errors.Is(err, reply) {
			t.Errorf("a commit that never arrived: got %v, want %v", err, reply)
		}
	}
}

func TestRacingUpdatesAllGetThrough(t *testing.T) {
	db := storetest.Open(t)
	overwrite(t, db, item("a", ""))
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			if err := db.Update(t.Context(), func(tx *store.Tx) error {
				it, err := tx.Get(t.Context(), key("a"))
				it.Data = append(it.Data, '+')
				tx.Put(it)
				return err
			}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if it, err := db.Begin().Get(t.Context(), key("a")); err != nil || len(it.Data) != 100 {
		t.Errorf("got %d updates, %v", len(it.Data), err)
	}
}

func TestUpdateGivesUpAsBusy(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	attempts := 0
	err := storetest.Open(t).Update(ctx, func(*store.Tx) error {
		if attempts++; attempts == 3 {
			cancel()
		}
		return store.ErrConflict
	})
	if f := fault.As(err); f == nil || f.Code != "busy" || f.Status != 409 || !f.Retryable || attempts != 3 {
		t.Errorf("got %v after %d attempts", err, attempts)
	}
}

func TestLargeData(t *testing.T) {
	db, ctx := storetest.Open(t), t.Context()
	large := strings.Repeat("x", 1<<20)
	overwrite(t, db, item("large", large))
	pointer, err := db.Backend.Get(ctx, key("large"))
	must(t, err)
	overwrite(t, db, item("lookalike", string(pointer.Data)))

	queried, err := db.Begin().Query(ctx, store.Query{PK: "p", Limit: 9})
	must(t, err)
	got, err := db.Begin().GetMany(ctx, []store.Key{key("large"), key("lookalike")})
	must(t, err)
	for _, items := range [][]store.Item{queried, got} {
		if string(items[0].Data) != large || !bytes.Equal(items[1].Data, pointer.Data) {
			t.Error("the data changed")
		}
	}

	must(t, db.Blobs.Put(ctx, pointer.Spilled(), []byte("altered")))
	if _, err := db.Begin().Get(ctx, key("large")); err == nil || !strings.Contains(err.Error(), "hash") {
		t.Errorf("altered blob: got %v", err)
	}
}

func TestCheckFormat(t *testing.T) {
	db := storetest.Open(t)
	must(t, db.CheckFormat(t.Context()))
	must(t, db.CheckFormat(t.Context()))
	tx := db.Begin()
	it, err := tx.Get(t.Context(), store.Key{PK: "meta", SK: "format"})
	must(t, err)
	it.Data = fmt.Appendf(nil, `{"version":%d}`, store.Format+1)
	tx.Put(it)
	must(t, tx.Commit(t.Context()))
	if err := db.CheckFormat(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade Stepwell") {
		t.Errorf("got %v", err)
	}
}
