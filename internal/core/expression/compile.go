package expression

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
)

// term is a compiled node.
type term func(*machine) value

// predicate is the value of an argument that is evaluated for each element of a list.
type predicate func(index int, element, total value) value

type compiler struct {
	*Expression
	// terms has each node once. The parser shares nodes, in a < b < c and in a ?: b, so copies could double at each level.
	terms map[ast.Node]term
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
	return &compiler{Expression: new(Expression), terms: map[ast.Node]term{}}
}

func refuse(n ast.Node, format string, args ...any) {
	panic(&Error{Message: fmt.Sprintf(format, args...), Offset: n.Location().From})
}

func constant(v value) term { return func(*machine) value { return v } }

func (c *compiler) compile(n ast.Node) term {
	if c.terms[n] == nil {
		t := c.node(n)
		c.terms[n] = func(m *machine) value {
			m.spend(1)
			return t(m)
		}
	}
	return c.terms[n]
}

func (c *compiler) compileAll(nodes []ast.Node) func(*machine) []value {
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

func (c *compiler) node(node ast.Node) term {
	switch n := node.(type) {
	case *ast.NilNode:
		return constant(nil)
	case *ast.BoolNode:
		return constant(n.Value)
	case *ast.StringNode:
		return constant(n.Value)
	case *ast.IntegerNode:
		return constant(whole(n.Value))
	case *ast.FloatNode:
		return constant(fromFloat(n.Value))
	case *ast.ArrayNode:
		elements := c.compileAll(n.Nodes)
		return func(m *machine) value {
			m.reserveEach(len(n.Nodes), elementBytes)
			return elements(m)
		}
	case *ast.MapNode:
		return c.object(n)
	case *ast.IdentifierNode, *ast.MemberNode, *ast.ChainNode, *ast.SliceNode, *ast.CallNode:
		return c.path(n, false)
	case *ast.PointerNode:
		return c.pointer(n)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		condition, then, otherwise := c.compile(n.Cond), c.compile(n.Exp1), c.compile(n.Exp2)
		return func(m *machine) value {
			if m.boolean(condition(m)) {
				return then(m)
			}
			return otherwise(m)
		}
	case *ast.VariableDeclaratorNode:
		return c.let(n)
	case *ast.BuiltinNode:
		return c.call(n)
	case *ast.PredicateNode:
		return c.predicate(n)
	case *ast.SequenceNode:
		refuse(n, "only a let may come before a semicolon")
	}
	refuse(node, "JSON has no such value")
	return nil
}

func (c *compiler) object(n *ast.MapNode) term {
	var nodes []ast.Node
	for _, pair := range n.Pairs {
		nodes = append(nodes, pair.(*ast.PairNode).Key, pair.(*ast.PairNode).Value)
	}
	parts := c.compileAll(nodes)
	return func(m *machine) value {
		o := new(object)
		m.reserve(8 * elementBytes)
		for pair := range slices.Chunk(parts(m), 2) {
			m.set(o, m.key(pair[0]), pair[1])
		}
		return o
	}
}

func (c *compiler) let(n *ast.VariableDeclaratorNode) term {
	bound, slot := c.compile(n.Value), c.variables
	c.variables++
	c.names = append(c.names, variable{n.Name, slot})
	body := c.compile(n.Expr)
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
	if name == "null" {
		return constant(nil)
	}
	return nil
}

func (c *compiler) pointer(n *ast.PointerNode) term {
	switch {
	case n.Name == "index":
		return func(m *machine) value { return whole(m.index) }
	case n.Name == "acc" && c.reducing:
		return func(m *machine) value { return m.total }
	case n.Name != "":
		refuse(n, "there is no #%s here; a predicate has # and #index, and in reduce also #acc", n.Name)
	}
	return func(m *machine) value { return m.element }
}

func (c *compiler) predicate(n *ast.PredicateNode) term {
	body := c.compile(n.Node)
	return func(m *machine) value {
		return predicate(func(index int, element, total value) value {
			m.index, index, m.element, element, m.total, total = index, m.index, element, m.element, total, m.total
			result := body(m)
			m.index, m.element, m.total = index, element, total
			return result
		})
	}
}

func (c *compiler) call(n *ast.BuiltinNode) term {
	f := lookUp(n, "function", n.Name, functions(), len(n.Arguments))
	c.Timed = c.Timed || n.Name == "now"
	for _, argument := range n.Arguments {
		outer := c.reducing
		if _, ok := argument.(*ast.PredicateNode); ok {
			c.reducing = n.Name == "reduce"
		}
		c.compile(argument)
		c.reducing = outer
	}
	arguments := c.compileAll(n.Arguments)
	return func(m *machine) value { return f.call(m, arguments(m)) }
}

func lookUp(n ast.Node, kind, name string, table map[string]function, arguments int) function {
	f, known := table[name]
	switch {
	case !known:
		refuse(n, "the %s %s is not supported", kind, name)
	case arguments < f.least || arguments > f.most:
		count := strconv.Itoa(f.least)
		if f.most == many {
			count += " or more"
		} else if f.most > f.least {
			count += " to " + strconv.Itoa(f.most)
		}
		refuse(n, "%s is given %d arguments, and takes %s", name, arguments, count)
	}
	return f
}
