package expression

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// link is one part of a path: a key, an index, a slice or a method.
type link struct {
	node ast.Node
	// optional says that ?. stands before it.
	optional bool
	// key is set for a key or an index that is written out.
	key string
	// text words it for messages.
	text   string
	follow func(*machine, value) found
}

type found struct {
	value value
	ok    bool
}

// unchain takes a path apart, and returns what it starts from.
func unchain(node ast.Node) (ast.Node, []link) {
	var links []link
	for {
		switch n := node.(type) {
		case *ast.ChainNode:
			node = n.Node
		case *ast.MemberNode:
			links, node = append(links, link{node: n, optional: n.Optional}), n.Node
		case *ast.SliceNode:
			links, node = append(links, link{node: n, optional: n.Optional}), n.Node
		case *ast.CallNode:
			method, ok := n.Callee.(*ast.MemberNode)
			if !ok {
				refuse(n, "there is no function %s", n.Callee)
			}
			links, node = append(links, link{node: n, optional: method.Optional}), method.Node
		default:
			slices.Reverse(links)
			return node, links
		}
	}
}

// path compiles a value and all that is looked up in it. A missing value is an error
// unless covered, or unless ?. stands just before or after it; the whole path is then nil.
func (c *compiler) path(node ast.Node, covered bool) term {
	base, links := unchain(node)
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
func (c *compiler) start(base ast.Node, links []link, covered bool) (text string, _ func(*machine) (found, int)) {
	var t term
	switch n := base.(type) {
	case *ast.IdentifierNode:
		if text, t = n.Value, c.named(n.Value); t == nil {
			return text, c.read(n, links, covered)
		}
	case *ast.PointerNode:
		text, t = "#"+n.Name, c.compile(n)
	case *ast.BuiltinNode:
		text, t = n.Name+"(…)", c.compile(n)
	default:
		text, t = "(…)", c.compile(n)
	}
	return text, func(m *machine) (found, int) { return found{t(m), true}, 0 }
}

func (c *compiler) read(n *ast.IdentifierNode, links []link, covered bool) func(*machine) (found, int) {
	read := Read{Path: []string{n.Value}, Offset: n.Location().From}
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
	switch n := l.node.(type) {
	case *ast.MemberNode:
		l.text = "[…]"
		switch key := n.Property.(type) {
		case *ast.StringNode:
			l.key, l.text = key.Value, "."+key.Value
		case *ast.IntegerNode:
			l.key, l.text = strconv.Itoa(key.Value), "["+strconv.Itoa(key.Value)+"]"
		}
		key := c.compile(n.Property)
		l.follow = func(m *machine, v value) found {
			member, ok := m.member(v, key(m))
			return found{member, ok}
		}
	case *ast.SliceNode:
		from, to := c.bound(n.From, 0), c.bound(n.To, many)
		l.text, l.follow = "[…]", func(m *machine, v value) found { return found{m.slice(v, m.integer(from(m)), m.integer(to(m))), true} }
	case *ast.CallNode:
		name := n.Callee.(*ast.MemberNode).Property.(*ast.StringNode).Value
		f, arguments := lookUp(n, "method", name, methods(), len(n.Arguments)), c.compileAll(n.Arguments)
		l.text, l.follow = "."+name+"(…)", func(m *machine, v value) found { return found{f.call(m, slices.Insert(arguments(m), 0, v)), true} }
	}
}

func (c *compiler) bound(n ast.Node, otherwise int) term {
	if n == nil {
		return constant(whole(otherwise))
	}
	return c.compile(n)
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
		path.WriteString(l.text)
	}
	switch {
	case !held:
		fail("%s has no value; if it may be missing, put ?? and a default after the path", &path)
	case isList(holder) && links[len(links)-1].key == "length":
		fail("%s has no value; count a list with len()", &path)
	}
	fail("%s is missing from %s; if it may be, use ?. or put ?? and a default after the path", &path, m.show(holder))
}
