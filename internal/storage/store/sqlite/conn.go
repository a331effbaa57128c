package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"modernc.org/sqlite"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// conn is one connection with its prepared statements, for one goroutine at a
// time. It calls the driver directly and without the caller's context:
// statements take microseconds, less than database/sql's bookkeeping and the
// goroutine that would watch for cancellation.
type conn struct {
	raw   driver.Conn
	stmts map[string]statement
	args  []driver.NamedValue
	row   []driver.Value
	// ranges holds the text of range queries, by their shape.
	ranges map[store.Query]string
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func connect(dsn string) (*conn, error) {
	raw, err := new(sqlite.Driver).Open(dsn)
	if err != nil {
		return nil, err
	}
	return &conn{raw: raw, stmts: map[string]statement{}, ranges: map[store.Query]string{}}, nil
}

func (c *conn) close() error {
	var err error
	for _, stmt := range c.stmts {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.raw.Close())
}

// prepare returns the statement for sql, and leaves args in c.args.
func (c *conn) prepare(sql string, args []any) (statement, error) {
	c.args = c.args[:0]
	for i, arg := range args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if stmt, ok := c.stmts[sql]; ok {
		return stmt, nil
	}
	prepared, err := c.raw.Prepare(sql)
	if err != nil {
		return nil, err
	}
	stmt := prepared.(statement)
	c.stmts[sql] = stmt
	return stmt, nil
}

// exec returns the number of rows that sql changed.
func (c *conn) exec(sql string, args ...any) (int64, error) {
	stmt, err := c.prepare(sql, args)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(context.Background(), c.args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// query hands each row to visit until it returns false. The slice is reused; its values are not.
func (c *conn) query(sql string, visit func([]driver.Value) bool, args ...any) error {
	stmt, err := c.prepare(sql, args)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(context.Background(), c.args)
	if err != nil {
		return err
	}
	c.row = append(c.row[:0], make([]driver.Value, len(rows.Columns()))...)
	for {
		if err = rows.Next(c.row); err != nil || !visit(c.row) {
			break
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, rows.Close())
}

// transact runs fn holding the file's write lock, and keeps its changes if it succeeds.
func (c *conn) transact(fn func() error) error {
	if _, err := c.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := fn()
	if err == nil {
		_, err = c.exec("COMMIT")
	}
	if err != nil {
		_, _ = c.exec("ROLLBACK") // It fails when the error has already ended the transaction.
	}
	return err
}
