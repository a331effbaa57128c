package journal

import (
	"weak"

	"github.com/stepwell/stepwell/internal/engine"
	"github.com/stepwell/stepwell/internal/jsonx"
	"github.com/stepwell/stepwell/internal/memory"
	"github.com/stepwell/stepwell/internal/workflow"
)

const (
	cachedHeadBytes  = 24 << 20
	cachedValueBytes = 16 << 20
)

func newValues() *memory.Cache[jsonx.Raw] {
	return memory.NewCache(cachedValueBytes, func(raw jsonx.Raw) int { return cap(raw) })
}

// heads caches each run's latest head. A definition may be far larger than a
// state, and has a cache of its own, so a head does not keep it alive.
type heads struct{ *memory.Cache[cachedHead] }

type cachedHead struct {
	def   weak.Pointer[workflow.Definition]
	state *engine.State
	hash  string
	size  int
}

func newHeads() heads {
	return heads{memory.NewCache(cachedHeadBytes, func(c cachedHead) int { return c.size })}
}

func (h heads) Get(id string) (*Head, bool) {
	c, _ := h.Cache.Get(id)
	if def := c.def.Value(); def != nil {
		return &Head{Def: def, State: c.state, Hash: c.hash}, true
	}
	return nil, false
}

func (h heads) Add(id string, head *Head) {
	// The start may hold its params inline, and a step has its attempts and its error.
	const startBytes, stepBytes = 2 * engine.InlineLimit, 1 << 10
	s := head.State
	size := startBytes + s.Inline + stepBytes*(len(s.Steps)+len(s.Open)+len(s.Closed))
	h.Cache.Add(id, cachedHead{weak.Make(head.Def), s, head.Hash, size})
}
