// Package sqlite is the store in one file, which several processes may share.
//
// One goroutine writes. It takes every commit that is waiting into one SQLite
// transaction, so that they share a sync to disk, and answers them after it.
// Reads use their own connections, and see only what is durable.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// busyTimeout is how long to wait for another process's lock.
	busyTimeout = 10 * time.Second
	maxReaders  = 4
)

var errClosed = errors.New("sqlite: the store is closed")

// Store implements store.Backend.
type Store struct {
	dsn string
	// older says that the file is of an earlier format, whose binaries are not shut out yet.
	older atomic.Bool

	// open is held for reading by every call, so that Close waits for them.
	open   sync.RWMutex
	closed bool

	// slots bounds the readers. Idle ones are a stack, so the warmest is used next.
	slots chan struct{}
	mu    sync.Mutex
	idle  []*conn

	jobs    chan *job
	stopped chan error
}

// Open opens the file at path, making it and its folder if need be.
func Open(path string) (*Store, error) {
	s, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return s, nil
}

func open(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	// As durable as fsync, without the file's times. Where it is unavailable SQLite keeps fsync.
	_, _ = sqlite.Fdatasync(true)
	options := url.Values{"_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		"synchronous(FULL)",
		"secure_delete(ON)", // What is purged must not stay in free pages.
		"fullfsync(ON)",     // On macOS, fsync alone stops at the drive's cache.
	}}
	s := &Store{
		dsn:     (&url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options.Encode()}).String(),
		slots:   make(chan struct{}, maxReaders),
		jobs:    make(chan *job, maxGroup),
		stopped: make(chan error),
	}
	writer, err := s.connectWriter()
	if err != nil {
		return nil, err
	}
	go s.write(writer)
	return s, nil
}

// creating orders create's close before any connection to the new file: closing
// a descriptor drops all of the process's locks on that file.
var creating sync.Mutex

// create makes the file private. SQLite gives its other files the same mode.
func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

// connectWriter retries because SQLite does not wait for the lock when two
// processes switch a new file to WAL at once.
func (s *Store) connectWriter() (*conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), busyTimeout)
	defer cancel()
	for attempt := 0; ; attempt++ {
		c, err := connect(s.dsn)
		if err == nil {
			var older bool
			if older, err = c.setUp(); err == nil {
				s.older.Store(older)
				return c, nil
			}
			_ = c.close()
		}
		if !isBusy(err) || store.Backoff(ctx, attempt) != nil {
			return nil, err
		}
	}
}

func isBusy(err error) bool { return hasCode(err, sqlite3.SQLITE_BUSY) }

func hasCode(err error, primary int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code()&0xff == primary
}

// enter admits a call, which must then release s.open.
func (s *Store) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.open.RLock()
	if s.closed {
		s.open.RUnlock()
		return errClosed
	}
	return nil
}

// Close waits for the calls in progress; later ones fail.
func (s *Store) Close() error {
	s.open.Lock()
	defer s.open.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	var err error
	for _, c := range s.idle {
		err = errors.Join(err, c.close())
	}
	close(s.jobs)
	return errors.Join(err, <-s.stopped)
}
