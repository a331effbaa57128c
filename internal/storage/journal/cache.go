package journal

import (
	"bytes"
	"weak"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

const (
	cachedHeadBytes  = 24 << 20
	cachedValueBytes = 16 << 20
	cachedTreeBytes  = 32 << 20
)

func newValues() *memlimit.Cache[jsonx.Raw] {
	return memlimit.NewCache(cachedValueBytes, func(raw jsonx.Raw) int { return cap(raw) })
}

func newTrees() *memlimit.Cache[*jsonx.Tree] {
	return memlimit.NewCache(cachedTreeBytes, func(tree *jsonx.Tree) int {
		// A tree indexes only the parts that are read, and a comma stands between any two.
		const partBytes = 32
		return cap(tree.Raw) + min(partBytes*bytes.Count(tree.Raw, []byte{','}), cachedTreeBytes/4)
	})
}

// heads caches each run's latest head. A definition may be far larger than a
// state, and has a cache of its own, so a head does not keep it alive.
type heads struct{ *memlimit.Cache[cachedHead] }

type cachedHead struct {
	def   weak.Pointer[definition.Definition]
	state *engine.State
	hash  string
	size  int
}

func newHeads() heads {
	return heads{memlimit.NewCache(cachedHeadBytes, func(c cachedHead) int { return c.size })}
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
	for _, step := range head.Def.Fans {
		if fan := s.Of(step).Fan; fan != nil {
			size += fan.RecentBytes + stepBytes*len(fan.Open)
		}
	}
	h.Cache.Add(id, cachedHead{weak.Make(head.Def), s, head.Hash, size})
}
