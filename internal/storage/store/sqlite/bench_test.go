package sqlite_test

import (
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

// BenchmarkAppend is a run's usual call: look for newer journal entries, then
// append one, three times in four together with an indexed summary.
func BenchmarkAppend(b *testing.B) {
	for _, callers := range []int{1, 16} {
		b.Run(fmt.Sprint(callers, "callers"), func(b *testing.B) {
			db := storetest.Open(b)
			var runs atomic.Int64
			var wg sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range callers {
				wg.Go(func() {
					for n := runs.Add(1); n*4 <= int64(b.N); n = runs.Add(1) {
						if err := appendRun(b, db, n); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "pairs/s")
		})
	}
}

func appendRun(b *testing.B, db *store.DB, n int64) error {
	pk := "run#" + rand.Text()
	order := fmt.Sprintf("%024d#%s", n, pk)
	for seq, status := range []string{"running", "", "waiting", "completed"} {
		tx := db.Begin()
		if _, err := tx.Query(b.Context(), store.Query{PK: pk, After: fmt.Sprint("e", seq), Before: "f", Limit: 33}); err != nil {
			return err
		}
		tx.Create(store.Item{Key: store.Key{PK: pk, SK: fmt.Sprint("e", seq+1)}, Data: make([]byte, 700)})
		if status != "" {
			tx.Overwrite(store.Item{
				Key: store.Key{PK: pk, SK: "summary"}, Data: make([]byte, 400),
				Indexes: store.IndexKeys{{PK: "runs", SK: order}, {PK: "workflow#review", SK: order}, {PK: status, SK: order}},
			})
		}
		if err := tx.Commit(b.Context()); err != nil {
			return err
		}
	}
	return nil
}
