package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"syscall"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// maxGroup bounds how long one group holds the file's write lock.
	maxGroup = 128
	// maxExpired bounds one call of Expire likewise.
	maxExpired = 1000

	insertSQL = "INSERT INTO items (" + columns + ", format) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (pk, sk) DO "
	createSQL = insertSQL + "NOTHING"
	putSQL    = insertSQL + `UPDATE SET rev = excluded.rev, expires = excluded.expires, data = excluded.data,
		p1 = excluded.p1, s1 = excluded.s1, p2 = excluded.p2, s2 = excluded.s2,
		p3 = excluded.p3, s3 = excluded.s3, p4 = excluded.p4, s4 = excluded.s4`
	revSQL    = "SELECT rev FROM items WHERE pk = ? AND sk = ?"
	deleteSQL = "DELETE FROM items WHERE pk = ? AND sk = ?"
	expireSQL = "DELETE FROM items WHERE rowid IN (SELECT rowid FROM items WHERE expires <= ? LIMIT ?)"
)

// job is one caller's part of a group.
type job struct {
	// apply must have changed nothing when it returns store.ErrConflict.
	apply func(*conn) error
	err   error
	done  chan struct{}
}

// Commit implements store.Backend. Once the writer has the commit it waits for
// the outcome even if ctx ends, so its answer is never in doubt.
func (s *Store) Commit(ctx context.Context, writes []store.Write) error {
	if err := store.CheckWrites(writes); err != nil || len(writes) == 0 {
		return err
	}
	if s.older.Load() {
		if err := s.submit(ctx, (*conn).fence); err != nil {
			return err
		}
		s.older.Store(false)
	}
	return s.submit(ctx, func(c *conn) error { return c.apply(writes) })
}

// Expire deletes up to 1,000 items whose time has come.
func (s *Store) Expire(ctx context.Context, now stamp.Time) error {
	return s.submit(ctx, func(c *conn) error {
		_, err := c.exec(expireSQL, int64(now), int64(maxExpired))
		return err
	})
}

func (s *Store) submit(ctx context.Context, apply func(*conn) error) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.open.RUnlock()
	j := &job{apply: apply, done: make(chan struct{})}
	s.jobs <- j
	<-j.done
	return explain(j.err)
}

// write is the writer's goroutine.
func (s *Store) write(c *conn) {
	for first := range s.jobs {
		s.commitGroup(c, []*job{first}, maxGroup)
	}
	s.stopped <- c.close()
}

// commitGroup applies group, and the jobs that arrive meanwhile up to a total
// of limit, in one transaction.
func (s *Store) commitGroup(c *conn, group []*job, limit int) {
	err := c.transact(func() error {
		for i := 0; i < len(group); i++ {
			j := group[i]
			if j.err = j.apply(c); j.err != nil && !errors.Is(j.err, store.ErrConflict) {
				return j.err
			}
			if len(group) < limit && len(s.jobs) > 0 {
				group = append(group, <-s.jobs)
			}
		}
		return nil
	})
	for _, j := range group {
		if err != nil && len(group) > 1 && !isBusy(err) {
			// All were rolled back. Alone, only those at fault fail again.
			s.commitGroup(c, []*job{j}, 1)
			continue
		}
		if err != nil {
			j.err = err
		}
		close(j.done)
	}
}

// apply checks every condition before it changes anything, so a commit that
// loses needs no savepoint to undo it. One create may go first without a
// check, since the insert is its own.
func (c *conn) apply(writes []store.Write) error {
	var create *store.Write
	for i := range writes {
		if w := &writes[i]; create == nil && w.Action == store.Put && w.If.Absent {
			create = w
		} else if err := c.check(w); err != nil {
			return err
		}
	}
	if create != nil {
		if n, err := c.insert(createSQL, &create.Item); err != nil {
			return err
		} else if n == 0 {
			return store.ErrConflict
		}
	}
	for i := range writes {
		var err error
		if w := &writes[i]; w.Action == store.Delete {
			_, err = c.exec(deleteSQL, w.Item.PK, w.Item.SK)
		} else if w.Action == store.Put && w != create {
			_, err = c.insert(putSQL, &w.Item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) check(w *store.Write) error {
	if w.If == (store.Condition{}) {
		return nil
	}
	stored := store.Condition{Absent: true}
	err := c.query(revSQL, func(row []driver.Value) bool {
		stored.Absent = false
		stored.Rev, _ = row[0].(string)
		return false
	}, w.Item.PK, w.Item.SK)
	if err == nil && stored != w.If {
		return store.ErrConflict
	}
	return err
}

// insert binds an item to columns. A zero value becomes NULL, which the partial indexes leave out.
func (c *conn) insert(sql string, item *store.Item) (int64, error) {
	row := [14]any{item.PK, item.SK, item.Rev, 13: int64(store.Format)}
	if item.ExpiresAt != 0 {
		row[3] = int64(item.ExpiresAt)
	}
	for i, key := range item.Indexes {
		if key != (store.Key{}) {
			row[4+2*i], row[5+2*i] = key.PK, key.SK
		}
	}
	if len(item.Data) > 0 {
		row[12] = item.Data
	}
	return c.exec(sql, row[:]...)
}

// explain turns SQLite's errors into the port's.
func explain(err error) error {
	switch {
	case err == nil || errors.Is(err, store.ErrConflict):
		return err
	case isBusy(err):
		return fault.Unavailable("Another process has kept the data file locked for %s. Try again, or stop that process.", busyTimeout).Retry(0)
	case hasCode(err, sqlite3.SQLITE_FULL):
		return fmt.Errorf("sqlite: %w", syscall.ENOSPC)
	default:
		return fmt.Errorf("sqlite: %w", err)
	}
}
