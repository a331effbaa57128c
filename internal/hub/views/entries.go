package views

import (
	"context"
	"iter"
	"reflect"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/storage/journal"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// wideEntry is how many events make an entry worth keeping: several pages then lie within it.
const wideEntry = 32

var eventBytes = int(reflect.TypeFor[engine.Event]().Size())

// wide holds records by their number and the hash of their run's head, which vouches for every entry before it.
var wide = memlimit.NewCache(16<<20, func(r *journal.Record) int {
	return 3*len(r.Raw) + eventBytes*cap(r.Entry.Events)
})

func (n *narrator) wideKey(seq int64) string { return n.run.Hash() + strconv.FormatInt(seq, 10) }

func (n *narrator) kept(seq int64) *journal.Record {
	if n.run.State.Facts < n.run.State.Seq+wideEntry {
		return nil
	}
	record, _ := wide.Get(n.wideKey(seq))
	return record
}

// entries yields at most limit entries from the one numbered from, and none past the one that the run was opened at.
func (n *narrator) entries(ctx context.Context, from int64, limit int) iter.Seq2[*engine.Entry, error] {
	return func(yield func(*engine.Entry, error) bool) {
		for seq, last := from, min(n.run.State.Seq, from+int64(limit)-1); seq <= last; {
			if record := n.kept(seq); record != nil {
				if seq++; !yield(record.Entry, nil) {
					return
				}
				continue
			}
			end := seq
			for end < last && n.kept(end+1) == nil {
				end++
			}
			for record, err := range journal.Records(ctx, n.call.Tx, n.run.State.ID, seq, int(end-seq+1)) {
				if err != nil {
					yield(nil, err)
					return
				}
				if seq = record.Entry.Seq + 1; len(record.Entry.Events) >= wideEntry {
					wide.Add(n.wideKey(record.Entry.Seq), &journal.Record{Raw: record.Raw, Entry: record.Entry})
				}
				if !yield(record.Entry, nil) {
					return
				}
				if seq > end {
					break
				}
			}
			if seq <= end {
				return // The run has just been purged.
			}
		}
	}
}

// search is journal.Search, through the entries that are kept.
func (n *narrator) search(ctx context.Context, reached func(*engine.Entry) bool) (int64, error) {
	return journal.Bisect(n.run.State.Seq, func(seq int64) (bool, error) {
		for entry, err := range n.entries(ctx, seq, 1) {
			return err == nil && reached(entry), err
		}
		return false, journal.ErrNotFound
	})
}
