package journal

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Record is an entry as it is stored.
type Record struct {
	// Hash is the hex SHA-256 of the previous hash's text followed by Raw.
	Hash string    `json:"hash"`
	Raw  jsonx.Raw `json:"entry"`
	// Checkpoint is the state after the entry. The hash covers it through seal.
	Checkpoint engine.Value  `json:"checkpoint,omitzero"`
	Entry      *engine.Entry `json:"-"`
	seal       seal
}

// sealedEntry is the JSON of Record.Raw.
type sealedEntry struct {
	*engine.Entry
	Seal seal `json:"checkpoint,omitzero"`
}

// encode is jsonx.Must for a record whose parts have just been encoded, and need not be checked again.
func (r *Record) encode() []byte {
	if !r.Checkpoint.IsZero() {
		return jsonx.Must(r)
	}
	return slices.Concat([]byte(`{"hash":"`+r.Hash+`","entry":`), r.Raw, []byte("}"))
}

func link(previous string, entry []byte) string {
	return digest.Of(append([]byte(previous), entry...))
}

func partition(runID string) string { return "run#" + runID }

func sortKey(seq int64) string {
	digits := strconv.FormatInt(seq, 10)
	return strings.Repeat("0", max(0, 10-len(digits))) + digits
}

func folder(runID string) string { return "runs/" + runID }

func valueKey(runID, hash string) string { return folder(runID) + "/" + hash }

// isRecordOf tells without decoding, which is all that a warm load needs.
func isRecordOf(data []byte, hash string) bool {
	return bytes.HasPrefix(data, []byte(`{"hash":"`+hash+`"`))
}

// decode returns the record along with a refusal of what it does not know, so that its hash can still be checked.
func decode(item *store.Item) (*Record, error) {
	if isTombstone(item) {
		return nil, ErrNotFound
	}
	r := &Record{Entry: new(engine.Entry)}
	entry := sealedEntry{Entry: r.Entry}
	err := jsonx.UnmarshalStored(item.Data, r)
	if err == nil {
		err = jsonx.UnmarshalStored(r.Raw, &entry)
	}
	r.seal = entry.Seal
	if err != nil {
		if newer := store.Newer("journal entry "+item.SK, err); newer != nil {
			return r, newer
		}
		return nil, broken("entry %s cannot be read: %v", item.SK, err)
	}
	return r, nil
}

// Records yields a run's records in order, from the one numbered from, reading page at a time.
func Records(ctx context.Context, tx *store.Tx, runID string, from int64, page int) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		q := store.Query{PK: partition(runID), Limit: page}
		if from > 0 {
			q.After = sortKey(from - 1)
		}
		for {
			items, err := tx.Query(ctx, q)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range items {
				if r, err := decode(&items[i]); !yield(r, err) || err != nil {
					return
				}
			}
			if len(items) < page {
				return
			}
			q.After = items[len(items)-1].SK
		}
	}
}

// Broken reports stored data that is not what was written.
type Broken struct{ Problem string }

func (b *Broken) Error() string { return b.Problem }

func broken(format string, args ...any) error { return &Broken{fmt.Sprintf(format, args...)} }
