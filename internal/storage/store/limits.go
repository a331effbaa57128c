package store

import (
	"fmt"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/fault"
)

// DynamoDB's limits, which every back end enforces.
const (
	MaxWrites      = 100
	MaxCommitBytes = 4 << 20
	MaxItemBytes   = 400 << 10
	MaxPKBytes     = 2048
	MaxSKBytes     = 1024
)

// Valid reports whether an item can have this key. Reading any other finds nothing.
func (k Key) Valid() bool { return validPart(k.PK, MaxPKBytes) && validPart(k.SK, MaxSKBytes) }

func validPart(s string, limit int) bool { return s != "" && len(s) <= limit && utf8.ValidString(s) }

// SortKey is the item's place in the table or in an index.
func (it *Item) SortKey(index Index) string {
	if index == Table {
		return it.SK
	}
	return it.Indexes[index-Index1].SK
}

// Size is the item's size as DynamoDB counts it, with store/dynamo's attribute names.
func (it *Item) Size() int {
	n := len("pk") + len(it.PK) + len("sk") + len(it.SK) + len("r") + len(it.Rev)
	if len(it.Data) > 0 {
		n += len("d") + len(it.Data)
	}
	if it.ExpiresAt != 0 {
		n += len("x") + 6 // A number takes a byte for two digits, and one more.
	}
	for _, k := range it.Indexes {
		if k != (Key{}) {
			n += len("p1") + len(k.PK) + len("s1") + len(k.SK)
		}
	}
	return n
}

// CheckQuery refuses a malformed query, and reports whether any item could match it.
func CheckQuery(q Query) (bool, error) {
	if q.Limit <= 0 || q.Index < Table || q.Index > Index4 {
		return false, fmt.Errorf("store: a query needs a positive limit and a known index, not %d and %d", q.Limit, q.Index)
	}
	return validPart(q.PK, MaxPKBytes) && len(q.After) <= MaxSKBytes && len(q.Before) <= MaxSKBytes &&
		(q.Before == "" || q.After < q.Before), nil
}

// CheckWrites refuses a commit that DynamoDB would refuse. What users' input can cause is a fault.
func CheckWrites(writes []Write) error {
	if len(writes) > MaxWrites {
		return fault.TooLarge("This changes %d records at once, and the limit is %d. Split it into smaller calls.", len(writes), MaxWrites)
	}
	total := 0
	for i := range writes {
		w := &writes[i]
		if err := checkItem(&w.Item); err != nil {
			return err
		}
		if (w.Action == Check && w.If == Condition{}) || (w.If.Absent && w.If.Rev != "") {
			return fmt.Errorf("store: the write to %q has no usable condition", w.Item.Key)
		}
		for j := range i {
			if writes[j].Item.Key == w.Item.Key {
				return fmt.Errorf("store: a commit names %q twice", w.Item.Key)
			}
		}
		total += w.Item.Size()
	}
	if total > MaxCommitBytes {
		return fault.TooLarge("This writes %d bytes at once, and the limit is %d. Split it into smaller calls.", total, MaxCommitBytes)
	}
	return nil
}

func checkItem(it *Item) error {
	valid := it.Valid()
	for _, k := range it.Indexes {
		valid = valid && (k == Key{} || k.Valid())
	}
	if !valid {
		return fault.Invalid("An id or a name is empty, too long or not UTF-8. Use text well under %d bytes.", MaxSKBytes)
	}
	if size := it.Size(); size > MaxItemBytes {
		return fault.TooLarge("A record has %d bytes, and the limit is %d. Send less.", size, MaxItemBytes)
	}
	return nil
}
