package expression

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

func (c *compiler) unary(n *node) term {
	operand := c.compile(n.parts[0])
	switch n.text {
	case "-":
		return func(m *machine) value { return m.arithmetic("*", operand(m), whole(-1)) }
	case "+":
		return func(m *machine) value { return m.number(operand(m)) }
	default:
		return func(m *machine) value { return !m.boolean(operand(m)) }
	}
}

func (c *compiler) binary(n *node) term {
	if n.text == "??" {
		return c.coalesce(n, false)
	}
	left, right := c.compile(n.parts[0]), c.compile(n.parts[1])
	switch n.text {
	case "and", "&&":
		return func(m *machine) value { return m.boolean(left(m)) && m.boolean(right(m)) }
	case "or", "||":
		return func(m *machine) value { return m.boolean(left(m)) || m.boolean(right(m)) }
	case "matches":
		return matches(n, left, right)
	}
	apply := operator(n.text)
	return func(m *machine) value { return apply(m, left(m), right(m)) }
}

// coalesce compiles a ?? b, where ?? covers the path before it. In a ?? b ?? c, the second covers b.
func (c *compiler) coalesce(n *node, covered bool) term {
	if n.kind != binaryNode || n.text != "??" {
		return c.path(n, covered)
	}
	left, right := c.coalesce(n.parts[0], true), c.coalesce(n.parts[1], covered)
	return func(m *machine) value {
		m.spend(1)
		if v := left(m); v != nil {
			return v
		}
		return right(m)
	}
}

func operator(op string) func(m *machine, a, b value) value {
	switch op {
	case "==", "!=":
		return func(m *machine, a, b value) value { return m.equal(a, b, 0) == (op == "==") }
	case "<", ">=":
		return func(m *machine, a, b value) value { return m.compare(a, b) < 0 == (op == "<") }
	case ">", "<=":
		return func(m *machine, a, b value) value { return m.compare(a, b) > 0 == (op == ">") }
	case "in":
		return (*machine).isIn
	case "contains":
		return textTest(strings.Contains)
	case "startsWith":
		return textTest(strings.HasPrefix)
	case "endsWith":
		return textTest(strings.HasSuffix)
	case "..":
		return (*machine).span
	case "^":
		op = "**"
	}
	return func(m *machine, a, b value) value { return m.arithmetic(op, a, b) }
}

func textTest(test func(a, b string) bool) func(*machine, value, value) value {
	return func(m *machine, a, b value) value { return test(m.text(a), m.text(b)) }
}

func (m *machine) isIn(a, b value) value {
	if isObject(b) {
		_, ok := m.member(b, a)
		return ok
	}
	return slices.ContainsFunc(m.list(b), func(element value) bool { return m.equal(a, element, 0) })
}

func (m *machine) span(a, b value) value {
	from, to := m.integer(a), m.integer(b)
	if to < from {
		return []value{}
	}
	list := m.newList(int(min(uint(to-from), maxMemory)) + 1)
	for i := range cap(list) {
		list = append(list, whole(from+i))
	}
	return list
}

func (m *machine) arithmetic(op string, a, b value) value {
	switch a := a.(type) {
	case number:
		if b, ok := b.(number); ok {
			return m.reckon(op, a, b)
		}
	case string:
		if b, ok := b.(string); ok && op == "+" {
			m.reserve(len(a) + len(b))
			return a + b
		}
	}
	v := m.reckonTime(op, a, b)
	if v == nil {
		fail("cannot work out %s %s %s; string(), int() and float() convert a value", m.show(a), op, m.show(b))
	}
	return v
}

const (
	maxPatternBytes = 1000
	maxPatternSteps = 10_000
)

// pattern is a regular expression, and the most steps that it takes for a byte of text.
type pattern struct {
	*regexp.Regexp
	steps int
}

func compilePattern(text string) pattern {
	if len(text) > maxPatternBytes {
		fail("a pattern is longer than %d bytes", maxPatternBytes)
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		fail("%v", err)
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(program.Inst) > maxPatternSteps {
		fail("the pattern %q repeats too much", text)
	}
	return pattern{regexp.MustCompile(text), len(program.Inst)}
}

func matches(n *node, left, right term) term {
	var fixed pattern
	if text, ok := n.parts[1].value.(string); ok {
		fixed = compilePattern(text)
	}
	return func(m *machine) value {
		text, p := m.text(left(m)), fixed
		if p.Regexp == nil {
			p = compilePattern(m.text(right(m)))
			m.spend(200 + 20*p.steps)
		}
		m.scan(len(text) * p.steps)
		return p.MatchString(text)
	}
}
