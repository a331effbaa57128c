package sqlite

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	columns = "pk, sk, rev, expires, p1, s1, p2, s2, p3, s3, p4, s4, data"
	getSQL  = "SELECT " + columns + " FROM items WHERE pk = ? AND sk = ?"
	// afterAll sorts after every key, as UTF-8 never holds this byte.
	afterAll = "\xff"
)

// Get implements store.Backend.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Item, error) {
	items, err := s.GetMany(ctx, []store.Key{key})
	if err != nil {
		return store.Item{}, err
	}
	if len(items) == 0 {
		return store.Item{}, store.ErrNotFound
	}
	return items[0], nil
}

// GetMany implements store.Backend.
func (s *Store) GetMany(ctx context.Context, keys []store.Key) ([]store.Item, error) {
	var items []store.Item
	err := s.read(ctx, func(c *conn) error {
		for _, key := range keys {
			err := c.query(getSQL, func(row []driver.Value) bool {
				items = append(items, decode(row))
				return false
			}, key.PK, key.SK)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return items, err
}

// Query implements store.Backend.
func (s *Store) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if ok, err := store.CheckQuery(q); !ok {
		return nil, err
	}
	if q.Before == "" {
		q.Before = afterAll
	}
	q.CountOnly = q.CountOnly && q.Index != store.Table
	var items []store.Item
	found := 0
	err := s.read(ctx, func(c *conn) error {
		return c.query(c.rangeSQL(q), func(row []driver.Value) bool {
			if !q.CountOnly {
				items = append(items, decode(row))
			}
			found++
			return found < q.Limit
		}, q.PK, q.After, q.Before)
	})
	if q.CountOnly {
		items = make([]store.Item, found)
	}
	return items, err
}

// rangeSQL has no LIMIT: rows stream from the index, and SQLite would compile
// the statement again whenever that parameter is bound.
func (c *conn) rangeSQL(q store.Query) string {
	shape := store.Query{Index: q.Index, Descending: q.Descending, CountOnly: q.CountOnly}
	sql := c.ranges[shape]
	if sql == "" {
		selected, pk, sk, order := columns, "pk", "sk", "ASC"
		if q.CountOnly {
			selected = "NULL" // The index alone answers, and no row is read.
		}
		if q.Descending {
			order = "DESC"
		}
		if q.Index != store.Table {
			pk, sk = fmt.Sprint("p", q.Index), fmt.Sprint("s", q.Index)
		}
		sql = fmt.Sprintf("SELECT %s FROM items WHERE %s = ? AND %[3]s > ? AND %[3]s < ? ORDER BY %[3]s %s", selected, pk, sk, order)
		c.ranges[shape] = sql
	}
	return sql
}

// read lends fn a connection, opening one only when all are in use.
func (s *Store) read(ctx context.Context, fn func(*conn) error) (err error) {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.open.RUnlock()
	s.slots <- struct{}{}
	defer func() { <-s.slots }()

	var c *conn
	s.mu.Lock()
	if n := len(s.idle); n > 0 {
		c, s.idle = s.idle[n-1], s.idle[:n-1]
	}
	s.mu.Unlock()
	if c == nil {
		if c, err = connect(s.dsn); err != nil {
			return explain(err)
		}
	}
	err = fn(c)
	s.mu.Lock()
	s.idle = append(s.idle, c)
	s.mu.Unlock()
	return explain(err)
}

// decode reads a row of columns. NULL becomes the zero value.
func decode(row []driver.Value) store.Item {
	text := func(i int) string {
		s, _ := row[i].(string)
		return s
	}
	expires, _ := row[3].(int64)
	item := store.Item{Key: store.Key{PK: text(0), SK: text(1)}, Rev: text(2), ExpiresAt: stamp.Time(expires)}
	for i := range item.Indexes {
		item.Indexes[i] = store.Key{PK: text(4 + 2*i), SK: text(5 + 2*i)}
	}
	item.Data, _ = row[12].([]byte)
	return item
}
