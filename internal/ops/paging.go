package ops

import (
	"cmp"
	"context"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Paging is embedded in the input of every list.
type Paging struct {
	Limit  int    `json:"limit" min:"1"`
	Cursor string `json:"cursor"`
}

// MaxPage is the longest page. A larger limit is cut to it, as nextCursor makes up for that.
const MaxPage = 500

// Paged is embedded in the reply of every list.
type Paged struct {
	NextCursor string `json:"nextCursor,omitzero"`
	// Note says so when a search stopped at the end of its window.
	Note string `json:"note,omitzero"`
}

// List returns one page of q's range, with q.Limit as the default size. keep may be nil.
func List[T any](ctx context.Context, call *Call, c store.Collection[T], q store.Query, p Paging, keep func(*T) bool) ([]*T, Paged, error) {
	q.Limit = min(cmp.Or(p.Limit, q.Limit), MaxPage)
	page, err := c.List(ctx, call.Tx, store.Listing[T]{Query: q, Cursor: p.Cursor, Keep: keep})
	paged := Paged{NextCursor: page.NextCursor}
	if page.Partial {
		paged.Note = "Only part of the records was searched. Pass nextCursor to search on."
	}
	return page.Items, paged, err
}
