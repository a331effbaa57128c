package expression

import (
	"slices"
	"strings"
)

// link is one part of a path: a key, an index, a slice or a method.
type link struct {
	*node
	// key is set for a key or an index that is written out.
	key string
	// words is how messages show it.
	words  string
	follow func(*machine, value) found
}

type found struct {
	value value
	ok    bool
}

// unchain takes a path apart, and returns what it starts from.
func unchain(n *node) (_ *node, links []link) {
	for ; n.kind == memberNode || n.kind == sliceNode || n.kind == methodNode; n = n.parts[0] {
		links = append(links, link{node: n})
	}
	slices.Reverse(links)
	return n, links
}

// path compiles a value and all that is looked up in it. A missing value is an error
// unless covered, or unless ?. stands just before or after it; the whole path is then nil.
func (c *compiler) path(n *node, covered bool) term {
	base, links := unchain(n)
	for i := range links {
		c.link(&links[i])
	}
	text, start := c.start(base, links, covered)
	return func(m *machine) value {
		at, taken := start(m)
		var holder value
		for i := taken; ; i++ {
			switch optional := i < len(links) && links[i].optional; {
			case !at.ok && (covered || optional || i > 0 && links[i-1].optional), optional && at.value == nil:
				return nil
			case !at.ok:
				m.missing(text, links[:i], holder, i > taken)
			case i == len(links):
				return at.value
			case covered && at.value == nil:
				return nil
			}
			m.spend(1)
			holder, at = at.value, links[i].follow(m, at.value)
		}
	}
}

// start compiles the beginning of a path. The function returns its value, and how many links that has taken.
func (c *compiler) start(base *node, links []link, covered bool) (text string, _ func(*machine) (found, int)) {
	var t term
	switch base.kind {
	case nameNode:
		if text, t = base.text, c.named(base.text); t == nil {
			return text, c.read(base, links, covered)
		}
	case pointerNode:
		text, t = "#"+base.text, c.compile(base)
	case callNode:
		text, t = base.text+"(…)", c.compile(base)
	default:
		text, t = "(…)", c.compile(base)
	}
	return text, func(m *machine) (found, int) { return found{t(m), true}, 0 }
}

func (c *compiler) read(n *node, links []link, covered bool) func(*machine) (found, int) {
	read := Read{Path: []string{n.text}, Offset: n.offset}
	read.Optional = covered || slices.ContainsFunc(links, func(l link) bool { return l.optional })
	for i := 0; i < len(links) && links[i].key != ""; i++ {
		read.Path = append(read.Path, links[i].key)
	}
	i := len(c.Reads)
	c.Reads = append(c.Reads, read)
	return func(m *machine) (found, int) {
		r := &m.roots[i]
		if r.keys == 0 {
			tree, keys := m.env.Read(i)
			if r.keys, r.ok = keys, tree != nil; r.ok {
				r.value = m.decode(tree)
			}
		}
		return r.found, r.keys - 1
	}
}

func (c *compiler) link(l *link) {
	l.words = "[…]"
	switch l.kind {
	case memberNode:
		switch key := l.parts[1].value.(type) {
		case string:
			l.key, l.words = key, "."+key
		case number:
			l.key, l.words = string(key), "["+string(key)+"]"
		}
		key := c.compile(l.parts[1])
		l.follow = func(m *machine, v value) found {
			member, ok := m.member(v, key(m))
			return found{member, ok}
		}
	case sliceNode:
		from, to := c.compile(l.parts[1]), c.compile(l.parts[2])
		l.follow = func(m *machine, v value) found { return found{m.slice(v, m.integer(from(m)), m.integer(to(m))), true} }
	default:
		f, arguments := lookUp(l.node, "method", l.text, methods(), len(l.parts)-1), c.compileAll(l.parts[1:])
		l.words = "." + l.text + "(…)"
		l.follow = func(m *machine, v value) found { return found{f.call(m, slices.Insert(arguments(m), 0, v)), true} }
	}
}

// slice counts text in characters.
func (m *machine) slice(v value, from, to int) value {
	if _, isText := v.(string); isText {
		text := m.text(v)
		m.reserveEach(len(text), 5)
		return string(between([]rune(text), from, to))
	}
	return between(m.list(v), from, to)
}

func between[T any](all []T, from, to int) []T {
	place := func(i int) int {
		if i < 0 {
			i += len(all)
		}
		return min(max(i, 0), len(all))
	}
	return slices.Clip(all[min(place(from), place(to)):place(to)])
}

// missing fails for the last of the links, which holder lacks if there is one.
func (m *machine) missing(start string, links []link, holder value, held bool) {
	var path strings.Builder
	path.WriteString(start)
	for _, l := range links {
		path.WriteString(l.words)
	}
	switch {
	case !held:
		fail("%s has no value; if it may be missing, put ?? and a default after the path", &path)
	case isList(holder) && links[len(links)-1].key == "length":
		fail("%s has no value; count a list with len()", &path)
	}
	fail("%s is missing from %s; if it may be, use ?. or put ?? and a default after the path", &path, m.show(holder))
}
