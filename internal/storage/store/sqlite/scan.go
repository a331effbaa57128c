package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Scan visits every item, for a backup. One statement reads them all, so they
// are those of one moment, and writers do not wait.
func (s *Store) Scan(ctx context.Context, visit func(store.Item) error) error {
	var stopped error
	err := s.read(ctx, func(c *conn) error {
		return c.query("SELECT "+columns+" FROM items", func(row []driver.Value) bool {
			stopped = cmp.Or(visit(decode(row)), ctx.Err())
			return stopped == nil
		})
	})
	return cmp.Or(stopped, err)
}
