package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Run checks b against the contract of store.Backend. Racing commits are tried
// only if races is set, as not every emulator is atomic.
func Run(t *testing.T, b store.Backend, races bool) {
	run := func(name string, test func(suite)) {
		t.Run(name, func(t *testing.T) { test(suite{T: t, b: b, pk: rand.Text()}) })
	}
	run("RoundTrip", suite.roundTrip)
	run("Conditions", suite.conditions)
	run("GetMany", suite.getMany)
	run("Ranges", suite.ranges)
	run("LargeRange", suite.largeRange)
	run("IndexesFollowItems", suite.indexesFollowItems)
	run("Limits", suite.limits)
	run("ImpossibleKeys", suite.impossibleKeys)
	if races {
		run("OneWinner", suite.oneWinner)
	}
}

// suite is one test, with a partition of its own.
type suite struct {
	*testing.T
	b  store.Backend
	pk string
}

func (s suite) key(sk string) store.Key { return store.Key{PK: s.pk, SK: sk} }

func (s suite) put(sk, rev string) store.Write {
	return store.Write{Item: store.Item{Key: s.key(sk), Rev: rev}}
}

func (s suite) commit(writes ...store.Write) {
	s.Helper()
	if err := s.b.Commit(s.Context(), writes); err != nil {
		s.Fatal(err)
	}
}

// rev is empty when there is no item.
func (s suite) rev(sk string) string {
	s.Helper()
	item, err := s.b.Get(s.Context(), s.key(sk))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		s.Fatal(err)
	}
	return item.Rev
}

func (s suite) query(q store.Query) []string {
	s.Helper()
	return s.sortKeys(s.b.Query(s.Context(), q))
}

func (s suite) sortKeys(items []store.Item, err error) (sks []string) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
	for _, item := range items {
		sks = append(sks, item.SK)
	}
	return sks
}

func (s suite) equal(what string, got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s suite) roundTrip() {
	full := store.Item{Key: s.key(`é "'<%_\ 😀`), Data: []byte{0, 0xff, '{'}, Rev: "1", ExpiresAt: 4102444800000}
	for i := range full.Indexes {
		full.Indexes[i] = store.Key{PK: fmt.Sprint(s.pk, i), SK: fmt.Sprint("007", i)}
	}
	// The second replaces the first, and must keep nothing of it.
	for _, want := range []store.Item{full, {Key: full.Key, Rev: "2"}} {
		s.commit(store.Write{Item: want})
		got, err := s.b.Get(s.Context(), want.Key)
		s.equal("error", err, nil)
		s.equal("item", got, want)
	}
}

// conditions tries every action with every condition, alone and among other writes.
func (s suite) conditions() {
	n := 0
	for _, stored := range []string{"", "old"} {
		for action, result := range map[store.Action]string{store.Put: "new", store.Delete: "", store.Check: stored} {
			for cond, holds := range map[store.Condition]bool{
				{}: true, {Absent: true}: stored == "", {Rev: "old"}: stored == "old", {Rev: "other"}: false,
			} {
				if action == store.Check && cond == (store.Condition{}) {
					continue
				}
				for _, alone := range []bool{true, false} {
					n++
					sk, what := fmt.Sprint(n), fmt.Sprintf("action %d if %+v on %q, alone %t", action, cond, stored, alone)
					if stored != "" {
						s.commit(s.put(sk, stored))
					}
					w, before, after := s.put(sk, "new"), s.put(sk+"before", "new"), s.put(sk+"after", "new")
					w.Action, w.If, after.If.Absent = action, cond, true
					writes, want := []store.Write{before, w, after}, []string{"new", result, "new"}
					if !holds {
						want = []string{"", stored, ""}
					}
					if alone {
						writes, want = writes[1:2], want[1:2]
					}
					if err := s.b.Commit(s.Context(), writes); holds && err != nil || !holds && !errors.Is(err, store.ErrConflict) {
						s.Errorf("%s: %v", what, err)
					}
					for i, w := range writes {
						s.equal(what, s.rev(w.Item.SK), want[i])
					}
				}
			}
		}
	}
}

func (s suite) getMany() {
	s.commit(s.put("3", "1"), s.put("50", "1"), s.put("120", "1"))
	keys := []store.Key{s.key("50"), s.key("50")}
	for i := 130; i > 0; i-- {
		keys = append(keys, s.key(fmt.Sprint(i)))
	}
	s.equal("found", s.sortKeys(s.b.GetMany(s.Context(), keys)), []string{"50", "50", "120", "50", "3"})
	s.equal("no keys", len(s.sortKeys(s.b.GetMany(s.Context(), nil))), 0)
}

func (s suite) ranges() {
	// In the order of their bytes, which is not that of numbers, letters or UTF-16.
	all := []string{"10", "9", "B", "a", "a#1", "é", "\uff5e", "😀"}
	for _, sk := range slices.Backward(all) {
		w, other := s.put(sk, "1"), s.put(sk, "1")
		w.Item.Indexes[1] = store.Key{PK: s.pk, SK: sk}
		other.Item.PK += "x"
		s.commit(w, other)
	}
	for _, index := range []store.Index{store.Table, store.Index2} {
		for _, bounds := range [][2]string{
			{"", ""}, {"9", ""}, {"", "a"}, {"9", "é"}, {"A", "b"}, {"a", "a\xff"}, {"a", "a#1"}, {"a", "a"}, {"b", "a"},
		} {
			want := slices.DeleteFunc(slices.Clone(all), func(sk string) bool {
				return sk <= bounds[0] || bounds[1] != "" && sk >= bounds[1]
			})
			for _, descending := range []bool{false, true} {
				for _, limit := range []int{1, 2, 100} {
					q := store.Query{Index: index, PK: s.pk, After: bounds[0], Before: bounds[1], Descending: descending, Limit: limit}
					s.equal(fmt.Sprintf("%+v", q), strings.Join(s.query(q), " "), strings.Join(want[:min(limit, len(want))], " "))
				}
				slices.Reverse(want)
			}
		}
	}
}

// largeRange is more than DynamoDB puts in one reply.
func (s suite) largeRange() {
	want := []string{"a", "b", "c", "d", "e"}
	for _, sk := range want {
		w := s.put(sk, "1")
		w.Item.Data = bytes.Repeat([]byte(sk), 280<<10)
		s.commit(w)
	}
	s.equal("range", s.query(store.Query{PK: s.pk, Limit: 10}), want)
}

func (s suite) indexesFollowItems() {
	for index := store.Index1; index <= store.Index4; index++ {
		place := func(sk string, key store.Key) {
			w := s.put(sk, "1")
			w.Item.Indexes[index-store.Index1] = key
			s.commit(w)
		}
		q := store.Query{Index: index, PK: s.pk, Limit: 10}
		place("a", s.key("2"))
		place("b", s.key("1"))
		s.equal("placed", s.query(q), []string{"b", "a"})
		place("b", s.key("3"))
		s.equal("moved", s.query(q), []string{"a", "b"})
		place("a", store.Key{})
		s.equal("left out", s.query(q), []string{"b"})
		s.commit(store.Write{Action: store.Delete, Item: store.Item{Key: s.key("b")}})
		s.equal("deleted", s.query(q), []string(nil))
	}
}

func (s suite) limits() {
	many := func(n, size int) (writes []store.Write) {
		for i := range n {
			w := s.put(fmt.Sprint(i), "1")
			w.Item.Data = make([]byte, size)
			writes = append(writes, w)
		}
		return writes
	}
	halfIndexed := s.put("a", "1")
	halfIndexed.Item.Indexes[0].PK = "p"
	for name, c := range map[string]struct {
		writes []store.Write
		code   string
	}{
		"too many writes":   {many(store.MaxWrites+1, 0), "too_large"},
		"large item":        {many(1, store.MaxItemBytes), "too_large"},
		"large commit":      {many(11, 390<<10), "too_large"},
		"empty key":         {[]store.Write{s.put("", "1")}, "invalid"},
		"long key":          {[]store.Write{s.put(strings.Repeat("k", store.MaxSKBytes+1), "1")}, "invalid"},
		"key is not UTF-8":  {[]store.Write{s.put("\xff", "1")}, "invalid"},
		"half an index key": {[]store.Write{halfIndexed}, "invalid"},
		"one item twice":    {[]store.Write{s.put("a", "1"), s.put("a", "2")}, ""},
	} {
		err := s.b.Commit(s.Context(), c.writes)
		if f := fault.As(err); err == nil || c.code != "" && (f == nil || f.Code != c.code) {
			s.Errorf("%s: got %v, want a refusal with code %q", name, err, c.code)
		}
	}
	s.equal("written", s.query(store.Query{PK: s.pk, Limit: 1}), []string(nil))
	s.commit()
	s.commit(append(many(store.MaxWrites-1, 1), s.put(strings.Repeat("k", store.MaxSKBytes), "1"))...)
	s.equal("at the limits", len(s.query(store.Query{PK: s.pk, Limit: 1000})), store.MaxWrites)
}

func (s suite) impossibleKeys() {
	s.commit(s.put("\ufffd", "1"))
	for _, bad := range []string{"", "\xff", strings.Repeat("k", store.MaxPKBytes+1)} {
		s.equal("Get", s.rev(bad), "")
		s.equal("GetMany", s.sortKeys(s.b.GetMany(s.Context(), []store.Key{s.key(bad), {PK: bad, SK: "a"}})), []string(nil))
		s.equal("Query", s.query(store.Query{PK: bad, Limit: 1}), []string(nil))
	}
	if _, err := s.b.Query(s.Context(), store.Query{PK: s.pk}); err == nil {
		s.Error("a query without a limit succeeded")
	}
}

// oneWinner races commits that share one create. The losers must leave no trace.
func (s suite) oneWinner() {
	var wins atomic.Int32
	var wg sync.WaitGroup
	for i := range 32 {
		wg.Go(func() {
			rev := fmt.Sprint(i)
			lock := s.put("lock", rev)
			lock.If.Absent = true
			if err := s.b.Commit(s.Context(), []store.Write{s.put("own"+rev, rev), lock}); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, store.ErrConflict) {
				s.Error(err)
			}
		})
	}
	wg.Wait()
	s.equal("winners", int(wins.Load()), 1)
	s.equal("items", s.query(store.Query{PK: s.pk, Limit: 100}), []string{"lock", "own" + s.rev("lock")})
}
