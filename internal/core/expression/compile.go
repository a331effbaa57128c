package expression

import (
	"slices"
	"strconv"
)

// term is a compiled node.
type term func(*machine) value

// predicate is the value of an argument that is evaluated for each element of a list.
type predicate func(index int, element, total value) value

type compiler struct {
	*Expression
	// terms has each node once. The parser shares nodes, in a < b < c and in a ?: b, so copies could double at each level.
	terms map[*node]term
	// names are the lets in force, innermost last.
	names []variable
	// reducing says that the innermost predicate has #acc.
	reducing bool
}

type variable struct {
	name string
	slot int
}

func newCompiler() *compiler {
	return &compiler{Expression: new(Expression), terms: map[*node]term{}}
}

func constant(v value) term { return func(*machine) value { return v } }

func (c *compiler) compile(n *node) term {
	if c.terms[n] == nil {
		t := c.node(n)
		c.terms[n] = func(m *machine) value {
			m.spend(1)
			return t(m)
		}
	}
	return c.terms[n]
}

func (c *compiler) compileAll(nodes []*node) func(*machine) []value {
	terms := make([]term, len(nodes))
	for i, n := range nodes {
		terms[i] = c.compile(n)
	}
	return func(m *machine) []value {
		values := make([]value, len(terms))
		for i, t := range terms {
			values[i] = t(m)
		}
		return values
	}
}

func (c *compiler) node(n *node) term {
	switch n.kind {
	case literalNode:
		return constant(n.value)
	case listNode:
		elements := c.compileAll(n.parts)
		return func(m *machine) value {
			m.reserveEach(len(n.parts), elementBytes)
			return elements(m)
		}
	case objectNode:
		return c.object(n)
	case pointerNode:
		return c.pointer(n)
	case unaryNode:
		return c.unary(n)
	case binaryNode:
		return c.binary(n)
	case conditionalNode:
		condition, then, otherwise := c.compile(n.parts[0]), c.compile(n.parts[1]), c.compile(n.parts[2])
		return func(m *machine) value {
			if m.boolean(condition(m)) {
				return then(m)
			}
			return otherwise(m)
		}
	case letNode:
		return c.let(n)
	case callNode:
		return c.call(n)
	case predicateNode:
		return c.predicate(n)
	default:
		return c.path(n, false)
	}
}

func (c *compiler) object(n *node) term {
	parts := c.compileAll(n.parts)
	return func(m *machine) value {
		o := new(object)
		m.reserve(8 * elementBytes)
		for pair := range slices.Chunk(parts(m), 2) {
			m.set(o, m.key(pair[0]), pair[1])
		}
		return o
	}
}

func (c *compiler) let(n *node) term {
	bound, slot := c.compile(n.parts[0]), c.variables
	c.variables++
	c.names = append(c.names, variable{n.text, slot})
	body := c.compile(n.parts[1])
	c.names = c.names[:len(c.names)-1]
	return func(m *machine) value {
		m.variables[slot] = bound(m)
		return body(m)
	}
}

// named returns the term for a name that is no root, or nil.
func (c *compiler) named(name string) term {
	for _, v := range slices.Backward(c.names) {
		if v.name == name {
			return func(m *machine) value { return m.variables[v.slot] }
		}
	}
	return nil
}

func (c *compiler) pointer(n *node) term {
	switch {
	case n.text == "index":
		return func(m *machine) value { return whole(m.index) }
	case n.text == "acc" && c.reducing:
		return func(m *machine) value { return m.total }
	case n.text != "":
		refuse(n.offset, "there is no #%s here; a predicate has # and #index, and in reduce also #acc", n.text)
	}
	return func(m *machine) value { return m.element }
}

func (c *compiler) predicate(n *node) term {
	body := c.compile(n.parts[0])
	return func(m *machine) value {
		return predicate(func(index int, element, total value) value {
			m.index, index, m.element, element, m.total, total = index, m.index, element, m.element, total, m.total
			result := body(m)
			m.index, m.element, m.total = index, element, total
			return result
		})
	}
}

func (c *compiler) call(n *node) term {
	f := lookUp(n, "function", n.text, functions(), len(n.parts))
	c.Timed = c.Timed || n.text == "now"
	for _, argument := range n.parts {
		outer := c.reducing
		if argument.kind == predicateNode {
			c.reducing = n.text == "reduce"
		}
		c.compile(argument)
		c.reducing = outer
	}
	arguments := c.compileAll(n.parts)
	return func(m *machine) value { return f.call(m, arguments(m)) }
}

func lookUp(n *node, what, name string, table map[string]function, arguments int) function {
	f, known := table[name]
	switch {
	case !known:
		refuse(n.offset, "the %s %s is not supported", what, name)
	case arguments < f.least || arguments > f.most:
		count := strconv.Itoa(f.least)
		if f.most == many {
			count += " or more"
		} else if f.most > f.least {
			count += " to " + strconv.Itoa(f.most)
		}
		refuse(n.offset, "%s is given %d arguments, and takes %s", name, arguments, count)
	}
	return f
}
