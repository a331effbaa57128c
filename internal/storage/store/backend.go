// Package store is the one storage port, and the transactions and typed
// collections that every noun builds on it.
//
// The port is DynamoDB's data model cut down to what Stepwell needs: items
// under a partition and a sort key, four general indexes, ordered range queries
// and an atomic commit of conditional writes. There is no scan. DynamoDB's
// limits hold on every back end, so what works on SQLite works on AWS.
package store

import (
	"context"
	"errors"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Key addresses an item in the table or in an index. Keys compare as bytes.
type Key struct{ PK, SK string }

// Index says where a query looks.
type Index int

// Reads of the table are strongly consistent. The indexes lag, so they only
// nominate candidates. Nouns share them, each under its own partition keys.
const (
	Table Index = iota
	Index1
	Index2
	Index3
	Index4
)

// IndexKeys places an item in the indexes: element 0 is Index1, and a zero Key
// leaves the item out. A sort key must be unique in its partition (end it with
// the item's id), because paging resumes after the last sort key seen.
type IndexKeys [4]Key

// Item is one stored record.
type Item struct {
	Key
	Data []byte
	// Rev is the id of the commit that wrote the item.
	Rev     string
	Indexes IndexKeys
	// ExpiresAt lets the back end delete the item some time later; zero keeps it.
	// Until then it is read as usual, so readers check their own expiry.
	// It may come back rounded up to a whole second.
	ExpiresAt stamp.Time
}

// Action is what a Write does.
type Action int

// Check changes nothing: it only adds its condition to the commit.
const (
	Put Action = iota
	Delete
	Check
)

// Condition is what must hold of the stored item. The zero value always holds.
type Condition struct {
	Absent bool
	Rev    string
}

// Write is one part of a commit.
type Write struct {
	Action Action
	Item   Item
	If     Condition
}

// Query reads one partition in sort-key order.
type Query struct {
	Index Index
	PK    string
	// After and Before are exclusive bounds on the sort key; empty means open.
	After, Before string
	Descending    bool
	// Limit is required. Fewer items come back only at the end of the range.
	Limit int
	// CountOnly says that only the number of items matters, so an index may return zero Items.
	CountOnly bool
}

var (
	// ErrNotFound reports that no item has the key.
	ErrNotFound = errors.New("store: not found")
	// ErrConflict reports a commit that lost a race, and so wrote nothing.
	ErrConflict = errors.New("store: conflict")
)

// Backend is implemented by store/dynamo and store/sqlite; storetest is its contract.
type Backend interface {
	Get(ctx context.Context, key Key) (Item, error)
	// GetMany returns the items that exist, in the order of keys.
	GetMany(ctx context.Context, keys []Key) ([]Item, error)
	Query(ctx context.Context, q Query) ([]Item, error)
	// Commit applies all writes or none, and returns once they are durable.
	Commit(ctx context.Context, writes []Write) error
}
