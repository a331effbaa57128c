package journal

import (
	"context"
	"iter"

	"github.com/stepwell/stepwell/internal/storage/store"
)

const verifyPage = 200

// Verify rereads a whole run from the store: every link of its chain, every
// value stored apart and every checkpoint. It returns the last head that it
// could confirm, with a *Broken error if there is more that it could not.
//
// witness, unless empty, is a head hash that was kept elsewhere. It must be one
// of the chain's links, not always the last: even an ended run can gain entries.
func (j *Journal) Verify(ctx context.Context, tx *store.Tx, id, witness string) (*Head, error) {
	return j.stored(ctx, tx, id).verify(Records(ctx, tx, id, 0, verifyPage), witness)
}

func (s source) verify(records iter.Seq2[*Record, error], witness string) (*Head, error) {
	var head *Head
	var first firstFold
	checked, witnessed := map[string]bool{}, witness == ""
	for r, err := range records {
		if err != nil && r != nil && r.Raw != nil {
			// What this binary does not know is a newer release's only if the chain covers it.
			previous := s.runID
			if head != nil {
				previous = head.Hash
			}
			if link(previous, r.Raw) != r.Hash {
				err = unlinked(r)
			}
		}
		if err == nil && head == nil {
			head, err = s.origin(r)
		}
		if err != nil {
			return head, err
		}
		next, err := head.after(r)
		if err != nil {
			return head, err
		}
		for _, v := range r.Entry.ValuesApart() {
			if checked[v.SHA256] {
				continue
			}
			if _, err := s.value(v); err != nil {
				return head, err
			}
			checked[v.SHA256] = true
		}
		if err := s.verifyCheckpoint(r, next, &first); err != nil {
			return head, err
		}
		head, witnessed = next, witnessed || next.Hash == witness
	}
	switch {
	case head == nil:
		return nil, ErrNotFound
	case !witnessed:
		return head, broken("no entry has the hash %.64s: the record was rewritten or cut short, or is another run's", witness)
	}
	return head, nil
}
