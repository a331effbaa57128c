package sqlite

import (
	"database/sql/driver"
	"fmt"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Rows are appended under a rowid and found through a slim index, which dirties
// fewer pages than keeping them in key order. Data comes last, so that reading
// the other columns never follows its overflow pages.
const schema = `
CREATE TABLE items (
	pk TEXT NOT NULL, sk TEXT NOT NULL, rev TEXT NOT NULL, expires INTEGER,
	p1 TEXT, s1 TEXT, p2 TEXT, s2 TEXT, p3 TEXT, s3 TEXT, p4 TEXT, s4 TEXT,
	format INTEGER, data BLOB
);
CREATE UNIQUE INDEX keys ON items (pk, sk);
CREATE INDEX i1 ON items (p1, s1) WHERE p1 IS NOT NULL;
CREATE INDEX i2 ON items (p2, s2) WHERE p2 IS NOT NULL;
CREATE INDEX i3 ON items (p3, s3) WHERE p3 IS NOT NULL;
CREATE INDEX i4 ON items (p4, s4) WHERE p4 IS NOT NULL;
CREATE INDEX expiry ON items (expires) WHERE expires IS NOT NULL;`

// fenceSQL stops the processes of an earlier format that have the file open already, and so will not look at its
// version again. Every put states its writer's format, except those of format 1, and each change includes a put.
const fenceSQL = `
DROP TRIGGER IF EXISTS fence;
CREATE TRIGGER fence BEFORE INSERT ON items WHEN NEW.format IS NOT %[1]d BEGIN
	SELECT RAISE(ABORT, 'a newer Stepwell has raised this store to format %[1]d: stop this process and upgrade Stepwell');
END;
PRAGMA user_version = %[1]d`

// setUp makes the file ready for this binary, and reports whether it is of an earlier format. Binaries of that format can still use it.
func (c *conn) setUp() (older bool, err error) {
	version, err := c.version()
	if err != nil {
		return false, err
	}
	if _, err := c.exec("PRAGMA journal_mode = WAL"); err != nil || version == store.Format {
		return false, err
	}
	return version > 0, c.transact(func() error {
		// Another process may have been first.
		version, err := c.version()
		if err != nil {
			return err
		}
		if version == 0 {
			_, err := c.exec(fmt.Sprintf("%s PRAGMA user_version = %d", schema, store.Format))
			return err
		}
		found, err := c.number("SELECT count(*) FROM pragma_table_info('items') WHERE name = 'format'")
		if err == nil && found == 0 {
			_, err = c.exec("ALTER TABLE items ADD COLUMN format INTEGER")
		}
		return err
	})
}

// fence raises the file's version, and shuts out the binaries of earlier ones.
func (c *conn) fence() error {
	version, err := c.version()
	if err == nil && version < store.Format {
		_, err = c.exec(fmt.Sprintf(fenceSQL, store.Format))
	}
	return err
}

// version refuses a newer file. It is zero for one that has no schema yet.
func (c *conn) version() (int, error) {
	version, err := c.number("PRAGMA user_version")
	if err != nil {
		return 0, err
	}
	return version, store.CheckVersion(version)
}

func (c *conn) number(sql string) (int, error) {
	var n int64
	err := c.query(sql, func(row []driver.Value) bool {
		n, _ = row[0].(int64)
		return false
	})
	return int(n), err
}
