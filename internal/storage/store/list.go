package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"math"

	"github.com/stepwell/stepwell/internal/core/fault"
)

const (
	defaultPageSize = 100
	defaultWindow   = 1000
	// maxBatch is the most items that a listing asks the back end for at once.
	maxBatch = 1000
)

// Listing asks for one page of a collection.
type Listing[T any] struct {
	// Query's PK defaults to the collection's name. Its Limit is the page size, 100 by default.
	Query Query
	// Cursor is the NextCursor of the page before, or empty.
	Cursor string
	// Keep filters the records; nil keeps all.
	Keep func(*T) bool
	// Window is the most records that Keep examines for one page, 1,000 by default.
	Window int
}

// Page is one page of a collection.
type Page[T any] struct {
	Items []*T
	// NextCursor is opaque and safe in a URL. It is empty on the last page.
	NextCursor string
	// Partial says that the window ran out before the page was full.
	Partial bool
}

// List returns one page of committed records.
func (c Collection[T]) List(ctx context.Context, tx *Tx, l Listing[T]) (Page[T], error) {
	q := c.withDefaults(l.Query)
	if l.Cursor != "" {
		sk, err := decodeCursor(q, l.Cursor)
		if err != nil {
			return Page[T]{}, err
		}
		q = q.past(sk)
	}
	size, window := q.Limit, q.Limit
	if l.Keep != nil {
		window = cmp.Or(l.Window, defaultWindow)
	}
	// One item beyond the page tells whether there is a next one.
	q.Limit = min(size, window, maxBatch) + 1
	page := Page[T]{Items: []*T{}}
	last := ""
	for item, err := range tx.walk(ctx, q, window) {
		if err != nil {
			return Page[T]{}, err
		}
		if window == 0 {
			page.NextCursor, page.Partial = encodeCursor(q, last), len(page.Items) < size
			break
		}
		window--
		v, err := c.decode(item)
		if err != nil {
			return Page[T]{}, err
		}
		if l.Keep == nil || l.Keep(v) {
			if len(page.Items) == size {
				page.NextCursor = encodeCursor(q, last)
				break
			}
			page.Items = append(page.Items, v)
		}
		last = item.SortKey(q.Index)
	}
	return page, nil
}

// All yields every committed record in q's range, and stops after an error.
// q has a Listing's defaults; its Limit is only the size of the first request.
func (c Collection[T]) All(ctx context.Context, tx *Tx, q Query) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for item, err := range tx.walk(ctx, c.withDefaults(q), math.MaxInt) {
			var v *T
			if err == nil {
				v, err = c.decode(item)
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}

func (c Collection[T]) withDefaults(q Query) Query {
	q.PK = cmp.Or(q.PK, c.Name)
	if q.Limit <= 0 {
		q.Limit = defaultPageSize
	}
	return q
}

// walk yields q's range in requests that double in size, and reads no more than
// one item past the window.
func (tx *Tx) walk(ctx context.Context, q Query, window int) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		for window >= 0 {
			items, err := tx.Query(ctx, q)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range items {
				if !yield(&items[i], nil) {
					return
				}
			}
			if len(items) < q.Limit {
				return
			}
			window -= len(items)
			q = q.past(items[len(items)-1].SortKey(q.Index))
			q.Limit = min(2*q.Limit, window, maxBatch) + 1
		}
	}
}

// past narrows q to what follows sk in its order. It never widens it, so a
// forged cursor reaches nothing that the first page could not.
func (q Query) past(sk string) Query {
	if !q.Descending {
		q.After = max(q.After, sk)
	} else if q.Before == "" || sk < q.Before {
		q.Before = sk
	}
	return q
}

// encodeCursor joins a sort key to a checksum, which catches a cursor that is
// mangled or belongs to another list.
func encodeCursor(q Query, sk string) string {
	sum := crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %t %q %s", q.Index, q.Descending, q.PK, sk))
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32([]byte(sk), sum))
}

func decodeCursor(q Query, cursor string) (string, error) {
	if data, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(data) > crc32.Size {
		if sk := string(data[:len(data)-crc32.Size]); encodeCursor(q, sk) == cursor {
			return sk, nil
		}
	}
	return "", fault.Invalid("The cursor does not belong to this list. Pass the last page's nextCursor with the same filters, or leave it out to start again.")
}
