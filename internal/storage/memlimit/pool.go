// Package memlimit bounds the bytes that a process holds, however many calls it serves.
//
// What is Small costs nothing and never waits. Anything larger waits in a Spool
// while it arrives or leaves, so a slow peer holds no memory, and is in memory
// only while it has a Share of a Pool. What is kept for later is in a Cache.
package memlimit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Small is the most that a call may hold without being counted.
	Small = 32 << 10
	// largestShare is all that one call is charged, so that no call fills a pool.
	largestShare = 6 << 20
	recheck      = 20 * time.Millisecond
)

// Pool is a number of bytes that calls take turns to use.
type Pool struct {
	room *semaphore.Weighted
	// overdraft lets one share at a time grow past the pool, so that those which all need more cannot wait for ever.
	overdraft chan struct{}
	wanted    atomic.Int64
}

// NewPool makes a Pool.
func NewPool(size int64) *Pool {
	return &Pool{room: semaphore.NewWeighted(max(size, largestShare)), overdraft: make(chan struct{}, 1)}
}

// Wanted returns the bytes that are waiting for room.
func (p *Pool) Wanted() int64 { return p.wanted.Load() }

// Share is what one call holds of a pool.
type Share struct {
	pool *Pool
	// life bounds its waits. A step's is longer than its timeout, which is for the service alone.
	life context.Context

	mu                sync.Mutex
	held              int64
	overdrawn, closed bool
}

type shareKey struct{}

// Open returns an empty share that waits no longer than ctx lasts, and a context through which Take finds it.
func (p *Pool) Open(ctx context.Context) (context.Context, *Share) {
	s := &Share{pool: p, life: ctx}
	return context.WithValue(ctx, shareKey{}, s), s
}

// Take waits until the share in ctx, if there is one, has room for n more bytes.
func Take(ctx context.Context, n int) error {
	if n <= Small {
		return nil
	}
	if s, ok := ctx.Value(shareKey{}).(*Share); ok {
		return s.take(int64(n))
	}
	return nil
}

func (s *Share) take(n int64) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n = min(n, largestShare-s.held); n == 0 || s.overdrawn || s.closed {
		return nil
	}
	s.pool.wanted.Add(n)
	defer s.pool.wanted.Add(-n)
	if s.held == 0 {
		if err = s.pool.room.Acquire(s.life, n); err == nil {
			s.held = n
		}
		return err
	}
	for !s.pool.room.TryAcquire(n) {
		select {
		case s.pool.overdraft <- struct{}{}:
			s.overdrawn = true
			return nil
		case <-time.After(recheck):
		case <-s.life.Done():
			return s.life.Err()
		}
	}
	s.held += n
	return nil
}

// Try returns a share of n bytes, or nil if there is no room now.
func (p *Pool) Try(n int) *Share {
	s := &Share{pool: p}
	if n > Small {
		if s.held = min(int64(n), largestShare); !p.room.TryAcquire(s.held) {
			return nil
		}
	}
	return s
}

// Close gives everything back. It may be called again.
func (s *Share) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held > 0 {
		s.pool.room.Release(s.held)
	}
	if s.overdrawn {
		<-s.pool.overdraft
	}
	s.held, s.overdrawn, s.closed = 0, false, true
}
