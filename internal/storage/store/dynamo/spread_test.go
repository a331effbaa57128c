package dynamo_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

func commit(t *testing.T, b store.Backend, items ...store.Item) {
	t.Helper()
	for batch := range slices.Chunk(items, store.MaxWrites) {
		var writes []store.Write
		for _, item := range batch {
			writes = append(writes, store.Write{Item: item})
		}
		if err := b.Commit(t.Context(), writes); err != nil {
			t.Fatal(err)
		}
	}
}

// rows are in a spread partition of the table, and of an index.
func rows(n int) (items []store.Item) {
	for i := range n {
		sk := fmt.Sprintf("%04d", i)
		items = append(items, store.Item{Key: store.Key{PK: "approvals", SK: sk}, Rev: "1", Indexes: store.IndexKeys{1: {PK: "runs#review", SK: sk}}})
	}
	return items
}

func sameAnswers(t *testing.T, b store.Backend, items []store.Item, tries int) {
	t.Helper()
	plain, random := storetest.Open(t).Backend, rand.New(rand.NewPCG(1, 2))
	commit(t, plain, items...)
	commit(t, b, items...)
	bound := func() string { return []string{"", "", items[random.IntN(len(items))].SK}[random.IntN(3)] }
	for i := range tries {
		q := store.Query{PK: "approvals", After: bound(), Before: bound(), Descending: random.IntN(2) == 0}
		q.Limit = []int{1, 2, 7, 20, 101, math.MaxInt}[random.IntN(6)]
		if q.CountOnly = i%5 == 0; i%2 == 0 {
			q.Index, q.PK = store.Index2, "runs#review"
		}
		want, wantErr := plain.Query(t.Context(), q)
		got, err := b.Query(t.Context(), q)
		if err != nil || wantErr != nil || len(got) != len(want) {
			t.Fatalf("%+v: got %d items and %v, want %d and %v", q, len(got), err, len(want), wantErr)
		}
		if !q.CountOnly && !slices.EqualFunc(got, want, func(a, b store.Item) bool { return a.Key == b.Key && a.Indexes[1].PK == "runs#review" }) {
			t.Fatalf("%+v: got %v, want %v", q, got, want)
		}
	}
}

func TestASpreadPartitionAnswersAsAWholeOne(t *testing.T) {
	t.Run("even", func(t *testing.T) { sameAnswers(t, dynamo.Spread(storetest.Open(t).Backend), rows(400), 200) })
	t.Run("nearly all in one part", func(t *testing.T) {
		parts := storetest.Open(t).Backend
		commit(t, dynamo.Spread(parts), rows(2000)...)
		items, err := parts.Query(t.Context(), store.Query{PK: "~0approvals", Limit: 2000})
		if err != nil || len(items) < 100 || len(items) > 150 {
			t.Fatalf("one of 16 parts has %d of 2,000 items: %v", len(items), err)
		}
		skewed := slices.DeleteFunc(rows(2000), func(row store.Item) bool {
			return row.SK[2:] != "00" && !slices.ContainsFunc(items, func(item store.Item) bool { return item.SK == row.SK })
		})
		sameAnswers(t, dynamo.Spread(storetest.Open(t).Backend), skewed, 200)
	})
	t.Run("on the emulator", func(t *testing.T) {
		stack := awstest.Start(t)
		sameAnswers(t, dynamo.New(stack.Config, stack.Table), rows(60), 10)
	})
}

func TestAPageReadsLittleMoreThanItself(t *testing.T) {
	meter := storetest.NewMeter(storetest.Open(t).Backend)
	b := dynamo.Spread(meter)
	commit(t, b, rows(2000)...)
	meter.Take()
	page, err := b.Query(t.Context(), store.Query{Index: store.Index2, PK: "runs#review", Descending: true, Limit: 101})
	if usage := meter.Take(); err != nil || len(page) != 101 || usage.Queries != 16 || usage.ItemsRead > 250 {
		t.Errorf("%d rows took %+v: %v", len(page), usage, err)
	}
}

func TestAListFailsWithAnyOfItsParts(t *testing.T) {
	s, _ := scripted(t, `{"Items":[]}`, `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`, `{"Items":[]}`)
	if _, err := s.Query(t.Context(), store.Query{PK: "audit", Limit: 10}); err == nil {
		t.Error("the list left a part out")
	}
}

func TestEveryCopyFollowsACommit(t *testing.T) {
	b, key := dynamo.Spread(storetest.Open(t).Backend), store.Key{PK: "tokens", SK: "a"}
	for _, step := range []struct {
		action    store.Action
		cond      store.Condition
		rev, want string
		err       error
	}{
		{store.Put, store.Condition{Absent: true}, "1", "1", nil},
		{store.Put, store.Condition{Absent: true}, "2", "1", store.ErrConflict},
		{store.Put, store.Condition{Rev: "1"}, "3", "3", nil},
		{store.Check, store.Condition{Rev: "3"}, "", "3", nil},
		{store.Delete, store.Condition{Rev: "1"}, "", "3", store.ErrConflict},
		{store.Delete, store.Condition{Rev: "3"}, "", "", nil},
	} {
		err := b.Commit(t.Context(), []store.Write{{Action: step.action, If: step.cond, Item: store.Item{Key: key, Rev: step.rev}}})
		if !errors.Is(err, step.err) {
			t.Fatalf("%+v: %v", step, err)
		}
		for range 50 {
			item, _ := b.Get(t.Context(), key)
			listed, err := b.Query(t.Context(), store.Query{PK: key.PK, Limit: 10})
			if err != nil || item.Rev != step.want || len(listed) != len(step.want) {
				t.Fatalf("%+v: read %v and listed %v: %v", step, item, listed, err)
			}
		}
	}
}

func TestReadsAndTheScanGiveThePortsKeys(t *testing.T) {
	stack := awstest.Start(t)
	s := dynamo.New(stack.Config, stack.Table)
	want := rows(20)
	for _, pk := range []string{"tokens", "~0tokens", "~", "plain"} {
		want = append(want, store.Item{Key: store.Key{PK: pk, SK: "a"}, Rev: pk})
	}
	commit(t, s, want...)

	var keys []store.Key
	for _, item := range want {
		keys = append(keys, item.Key)
	}
	got, err := s.GetMany(t.Context(), keys)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("GetMany: %v (-want +got):\n%s", err, diff)
	}
	got = nil
	err = s.Scan(t.Context(), func(item store.Item) error { got = append(got, item); return nil })
	byKey := cmpopts.SortSlices(func(a, b store.Item) bool { return a.PK+a.SK < b.PK+b.SK })
	if diff := cmp.Diff(want, got, byKey); err != nil || diff != "" {
		t.Errorf("Scan: %v (-want +got):\n%s", err, diff)
	}
}
