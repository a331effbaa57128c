package definition

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// nodeKind is a node's JSON type, worded for messages.
type nodeKind string

const (
	nullNode    nodeKind = "empty"
	booleanNode nodeKind = "true or false"
	numberNode  nodeKind = "a number"
	textNode    nodeKind = "text"
	listNode    nodeKind = "a list"
	mapNode     nodeKind = "a map"
)

// node is a value in a file, with aliases and merges resolved. Aliases share nodes, so none changes once built.
type node struct {
	position
	kind nodeKind
	// text is a scalar as written; literal is the JSON of any scalar but text.
	text, literal string
	// lineByLine says that the text's lines are the file's, from the line after position.
	lineByLine bool
	// textColumn is where the text starts on position's line, or 0 if it does not.
	textColumn int
	items      []*node
	entries    []entry
	// size estimates the memory of the value written out in full; height is its nesting.
	size, height int
}

// entry is a map's member. Its position is its key's.
type entry struct {
	position
	key   string
	value *node
}

// nodeOverhead makes many empty values count towards maxExpandedBytes too.
const nodeOverhead = 8

func scalarNode(at position, kind nodeKind, text, literal string) *node {
	return &node{position: at, kind: kind, text: text, literal: literal, size: nodeOverhead + len(text)}
}

func (n *node) addItem(item *node) {
	n.items = append(n.items, item)
	n.size, n.height = n.size+item.size, max(n.height, item.height+1)
}

func (n *node) addEntry(e entry) {
	n.entries = append(n.entries, e)
	n.size, n.height = n.size+len(e.key)+e.value.size, max(n.height, e.value.height+1)
}

// find returns a map's entry, whose value is nil if there is none.
func (n *node) find(key string) entry {
	if n != nil {
		if i := slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key }); i >= 0 {
			return n.entries[i]
		}
	}
	return entry{}
}

func (n *node) isScalar() bool { return n.kind != listNode && n.kind != mapNode && n.kind != nullNode }

// json returns the value compactly, with keys in file order; nil for a nil node.
func (n *node) json() jsonx.Raw {
	if n == nil {
		return nil
	}
	return n.appendJSON(nil)
}

func (n *node) appendJSON(dst []byte) []byte {
	switch n.kind {
	case textNode:
		return jsonx.AppendQuoted(dst, n.text)
	case listNode:
		dst = append(dst, '[')
		for _, item := range n.items {
			dst = item.appendJSON(jsonx.AppendComma(dst))
		}
		return append(dst, ']')
	case mapNode:
		dst = append(dst, '{')
		for _, e := range n.entries {
			dst = e.value.appendJSON(jsonx.AppendName(dst, e.key))
		}
		return append(dst, '}')
	default:
		return append(dst, n.literal...)
	}
}
