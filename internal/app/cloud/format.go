package cloud

import (
	"context"
	"sync/atomic"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// checkOnFirstUse checks the store's format before the first request to it, and
// again until a check passes. So a cold start sends nothing, a caller without a
// token learns nothing, and one failed check does not spoil the process.
func checkOnFirstUse(db *store.DB) *store.DB {
	return &store.DB{Backend: &checked{db: db}, Blobs: db.Blobs, Rewinds: db.Rewinds}
}

type checked struct {
	db     *store.DB
	passed atomic.Bool
}

func (c *checked) check(ctx context.Context) error {
	if c.passed.Load() {
		return nil
	}
	if err := c.db.CheckFormat(ctx); err != nil {
		return err
	}
	c.passed.Store(true)
	return nil
}

func (c *checked) Get(ctx context.Context, key store.Key) (store.Item, error) {
	if err := c.check(ctx); err != nil {
		return store.Item{}, err
	}
	return c.db.Backend.Get(ctx, key)
}

func (c *checked) GetMany(ctx context.Context, keys []store.Key) ([]store.Item, error) {
	if err := c.check(ctx); err != nil {
		return nil, err
	}
	return c.db.Backend.GetMany(ctx, keys)
}

func (c *checked) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if err := c.check(ctx); err != nil {
		return nil, err
	}
	return c.db.Backend.Query(ctx, q)
}

func (c *checked) Commit(ctx context.Context, writes []store.Write) error {
	if err := c.check(ctx); err != nil {
		return err
	}
	return c.db.Commit(ctx, writes)
}
