package jsonx

import "sync/atomic"

// Tree is a checked value that remembers where its parts are, so that reading one part of a
// large value again does not cost the size of the others. It is safe for concurrent use.
type Tree struct {
	Raw   Raw
	parts atomic.Pointer[parts]
}

type parts struct {
	values []Tree
	// places is nil for a list.
	places map[string]int
}

// smallTree is the size up to which reading a value again is cheaper than remembering it.
const smallTree = 512

// NewTree returns nil for a value that is absent.
func NewTree(raw Raw) *Tree {
	if len(raw) == 0 {
		return nil
	}
	return &Tree{Raw: raw}
}

// Large reports whether t remembers its parts.
func (t *Tree) Large() bool { return t != nil && len(t.Raw) > smallTree }

// Member returns the value of one name in an object, or nil.
func (t *Tree) Member(name string) *Tree {
	if !t.Large() {
		return NewTree(Member(t.Raw, name))
	}
	p := t.split()
	if i, ok := p.places[name]; ok {
		return &p.values[i]
	}
	return nil
}

// Elements returns a list's values, and nothing for any other value.
func (t *Tree) Elements() []Tree {
	if t == nil || t.Raw.Kind() != '[' {
		return nil
	}
	return t.split().values
}

func (t *Tree) split() *parts {
	if p := t.parts.Load(); p != nil {
		return p
	}
	p, values := new(parts), Elements(t.Raw)
	if t.Raw.Kind() == '{' {
		p.places = map[string]int{}
		for name, value := range Members(t.Raw) {
			p.places[name], values = len(values), append(values, value)
		}
	}
	p.values = make([]Tree, len(values))
	for i, value := range values {
		p.values[i].Raw = value
	}
	if t.Large() {
		t.parts.Store(p)
	}
	return p
}

// List writes the elements as one list.
func List(elements []Tree) Raw {
	list := Raw{'['}
	for i := range elements {
		list = append(AppendComma(list), elements[i].Raw...)
	}
	return append(list, ']')
}
