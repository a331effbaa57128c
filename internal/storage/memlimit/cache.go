package memlimit

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// entryBytes is about what a cache spends on an entry of its own.
const entryBytes = 256

// Cache keeps the most recently used values that fit in a number of bytes, and
// always the last one added. It is safe for concurrent use.
type Cache[V any] struct {
	mu     sync.Mutex
	values *simplelru.LRU[string, V]
	size   func(V) int
	free   int
}

// NewCache makes a Cache. size estimates a value's bytes, the same each time.
func NewCache[V any](limit int, size func(V) int) *Cache[V] {
	c := &Cache[V]{size: size, free: limit}
	// Only a length below 1 is an error.
	c.values, _ = simplelru.NewLRU(math.MaxInt, func(_ string, v V) { c.free += entryBytes + size(v) })
	return c
}

// Get returns the value at key.
func (c *Cache[V]) Get(key string) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.values.Get(key)
}

// Add sets the value at key.
func (c *Cache[V]) Add(key string, v V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values.Remove(key)
	c.values.Add(key, v)
	for c.free -= entryBytes + c.size(v); c.free < 0 && c.values.Len() > 1; {
		c.values.RemoveOldest()
	}
}

// Remove forgets the value at key.
func (c *Cache[V]) Remove(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values.Remove(key)
}
