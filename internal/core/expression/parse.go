package expression

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
	operators "github.com/expr-lang/expr/parser/operator"
	"github.com/expr-lang/expr/parser/utils"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// node is a part of the syntax tree.
type node struct {
	kind kind
	// text is a name or an operator, and value a literal's.
	text  string
	value value
	parts []*node
	// optional says that ?. stands before a member, a slice or a method.
	optional bool
	// offset counts the characters before it.
	offset int
}

type kind string

// Each kind's comment lists its parts.
const (
	literalNode     kind = "literal"
	nameNode        kind = "name"
	pointerNode     kind = "pointer"
	listNode        kind = "list"        // elements
	objectNode      kind = "object"      // keys and values in turn
	unaryNode       kind = "unary"       // operand
	binaryNode      kind = "binary"      // left, right
	conditionalNode kind = "conditional" // condition, then, else
	letNode         kind = "let"         // value, body
	callNode        kind = "call"        // arguments
	predicateNode   kind = "predicate"   // body
	memberNode      kind = "member"      // holder, key
	sliceNode       kind = "slice"       // holder, from, to
	methodNode      kind = "method"      // receiver, arguments
)

// withPredicate are the functions whose second argument is a predicate.
var withPredicate = []string{"all", "any", "none", "one", "filter", "map", "count", "sum", "find", "findIndex", "findLast", "findLastIndex", "groupBy", "sortBy", "reduce"}

// parser climbs the library's table of precedence over the library's tokens.
type parser struct {
	// tokens are those still to read. The last is the end, which is never taken.
	tokens []lexer.Token
	// predicates counts those that the parser is inside.
	predicates int
}

func parse(source string) *node {
	tokens, err := lexer.Lex(file.NewSource(source))
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		refuse(syntax.From, "%s", syntax.Message)
	} else if err != nil {
		fail("%v", err)
	}
	p := &parser{tokens: append(tokens, lexer.Token{Kind: lexer.EOF})}
	n := p.expression(0)
	if p.take(";"); p.tokens[0].Kind != lexer.EOF {
		p.unexpected()
	}
	return n
}

func (p *parser) next() lexer.Token {
	t := p.tokens[0]
	if t.Kind == lexer.EOF {
		p.unexpected()
	}
	p.tokens = p.tokens[1:]
	return t
}

// at reports whether an operator or a bracket comes next.
func (p *parser) at(marks ...string) bool {
	return p.tokens[0].Is(lexer.Operator, marks...) || p.tokens[0].Is(lexer.Bracket, marks...)
}

func (p *parser) take(mark string) bool {
	found := p.at(mark)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(mark string) {
	if !p.take(mark) {
		p.unexpected()
	}
}

func (p *parser) name() lexer.Token {
	if p.tokens[0].Kind != lexer.Identifier {
		p.unexpected()
	}
	return p.next()
}

func (p *parser) unexpected() {
	t := p.tokens[0]
	switch {
	case t.Kind == lexer.EOF:
		refuse(t.From, "unexpected end")
	case p.at("#", "."):
		refuse(t.From, "unexpected %q; only a predicate, such as the second argument of map, has an element", t.Value)
	}
	refuse(t.From, "unexpected token %.40q", t.Value)
}

func nodeAt(t lexer.Token, k kind, parts ...*node) *node {
	return &node{kind: k, text: t.Value, parts: parts, offset: t.From}
}

func literal(v value) *node { return &node{kind: literalNode, value: v} }

// expression reads as far as operators bind at least as tightly as precedence.
func (p *parser) expression(precedence int) *node {
	switch {
	case precedence == 0 && p.take("let"):
		name := p.name()
		p.expect("=")
		bound := p.expression(0)
		p.expect(";")
		return nodeAt(name, letNode, bound, p.expression(0))
	case precedence == 0 && p.at("if"):
		return p.ifElse()
	}
	n := p.operations(precedence)
	for precedence == 0 && p.at("?") {
		t, then := p.next(), n
		if !p.at(":") {
			then = p.expression(0)
		}
		p.expect(":")
		n = nodeAt(t, conditionalNode, n, then, p.expression(0))
	}
	return n
}

func (p *parser) ifElse() *node {
	n := nodeAt(p.next(), conditionalNode, p.expression(0), p.enclosed("{", "}"))
	if p.expect("else"); p.at("if") {
		n.parts = append(n.parts, p.ifElse())
	} else {
		n.parts = append(n.parts, p.enclosed("{", "}"))
	}
	return n
}

func (p *parser) enclosed(left, right string) *node {
	p.expect(left)
	n := p.expression(0)
	p.expect(right)
	return n
}

func (p *parser) operations(precedence int) *node {
	n := p.operand()
	for last := ""; ; {
		t, negated := p.tokens[0], p.at("not") && operators.AllowedNegateSuffix(p.tokens[1].Value)
		if negated {
			t = p.tokens[1]
		}
		op, binary := operators.Binary[t.Value]
		if !binary || t.Kind != lexer.Operator || op.Precedence < precedence {
			return n
		}
		if p.next(); negated {
			p.next()
		}
		if op.Associativity == operators.Left {
			op.Precedence++
		}
		switch {
		case t.Value == "|":
			n = p.call(p.name(), n)
		case last == "??" && t.Value != "??":
			refuse(t.From, "?? and %s cannot be mixed; put parentheses around one of them", t.Value)
		case operators.IsComparison(t.Value):
			n = p.comparisons(t, n, op.Precedence)
		default:
			n = nodeAt(t, binaryNode, n, p.expression(op.Precedence))
		}
		if last = t.Value; negated {
			n = &node{kind: unaryNode, text: "not", parts: []*node{n}}
		}
	}
}

// comparisons reads a < b < c as a < b && b < c.
func (p *parser) comparisons(t lexer.Token, left *node, precedence int) *node {
	right := p.expression(precedence)
	n := nodeAt(t, binaryNode, left, right)
	for p.at("<", "<=", ">", ">=") {
		t, left = p.next(), right
		right = p.expression(precedence)
		n = &node{kind: binaryNode, text: "&&", parts: []*node{n, nodeAt(t, binaryNode, left, right)}}
	}
	return n
}

func (p *parser) operand() *node {
	n := p.primary()
	for p.at(".", "?.", "[") {
		optional := p.take("?.")
		if p.at("[") {
			n = p.index(n)
		} else {
			if !optional {
				p.next()
			}
			n = p.field(n)
		}
		n.optional = optional
	}
	return n
}

func (p *parser) field(holder *node) *node {
	// A word such as "in" or "matches" may name a field.
	if t := p.tokens[0]; t.Kind != lexer.Identifier && (t.Kind != lexer.Operator || !utils.IsValidIdentifier(t.Value)) {
		refuse(t.From, `a name must follow the dot; write an index as [0], and any other key as ["key"]`)
	}
	name := p.next()
	if !p.take("(") {
		return nodeAt(name, memberNode, holder, literal(name.Value))
	}
	n := nodeAt(name, methodNode, holder)
	p.commas(")", func() { n.parts = append(n.parts, p.expression(0)) })
	return n
}

func (p *parser) index(holder *node) *node {
	t, from, to := p.next(), literal(whole(0)), literal(whole(many))
	if !p.at(":") {
		if from = p.expression(0); p.take("]") {
			return nodeAt(t, memberNode, holder, from)
		}
	}
	if p.expect(":"); !p.at("]") {
		to = p.expression(0)
	}
	p.expect("]")
	return nodeAt(t, sliceNode, holder, from, to)
}

func (p *parser) primary() *node {
	t := p.tokens[0]
	switch op, unary := operators.Unary[t.Value]; {
	case unary && t.Kind == lexer.Operator:
		return nodeAt(p.next(), unaryNode, p.expression(op.Precedence))
	case p.at("("):
		return p.enclosed("(", ")")
	case p.take("["):
		n := nodeAt(t, listNode)
		p.commas("]", func() { n.parts = append(n.parts, p.expression(0)) })
		return n
	case p.take("{"):
		n := nodeAt(t, objectNode)
		p.commas("}", func() { n.parts = append(n.parts, p.key(), p.expression(0)) })
		return n
	case p.predicates > 0 && p.at("#", "."):
		n := &node{kind: pointerNode, offset: t.From}
		if p.take("#") && p.tokens[0].Kind == lexer.Identifier {
			n.text = p.next().Value
		}
		return n
	case t.Kind == lexer.String:
		return literal(p.next().Value)
	case t.Kind == lexer.Number:
		return literal(parseNumber(p.next()))
	}
	switch p.name(); {
	case t.Value == "true" || t.Value == "false":
		return literal(t.Value == "true")
	case t.Value == "nil" || t.Value == "null":
		return literal(nil)
	case p.at("("):
		return p.call(t)
	}
	return nodeAt(t, nameNode)
}

// key reads an object's key and its colon.
func (p *parser) key() (key *node) {
	switch p.tokens[0].Kind {
	case lexer.Identifier, lexer.String, lexer.Number:
		key = literal(p.next().Value)
	default:
		key = p.enclosed("(", ")")
	}
	p.expect(":")
	return key
}

// commas calls read for each element up to the closing bracket. A last comma is allowed.
func (p *parser) commas(closing string, read func()) {
	for !p.take(closing) {
		if read(); !p.at(closing) {
			p.expect(",")
		}
	}
}

// call is given the argument that a pipe supplies, if any.
func (p *parser) call(name lexer.Token, piped ...*node) *node {
	n := nodeAt(name, callNode, piped...)
	p.expect("(")
	p.commas(")", func() {
		if len(n.parts) == 1 && slices.Contains(withPredicate, name.Value) {
			n.parts = append(n.parts, p.predicate())
		} else {
			n.parts = append(n.parts, p.expression(0))
		}
	})
	return n
}

// predicate reads a body, which may stand in braces. Those that start with a key and a colon are an object's.
func (p *parser) predicate() *node {
	p.predicates++
	defer func() { p.predicates-- }()
	if p.at("{") && len(p.tokens) > 2 && !p.tokens[2].Is(lexer.Operator, ":") {
		return &node{kind: predicateNode, parts: []*node{p.enclosed("{", "}")}}
	}
	return &node{kind: predicateNode, parts: []*node{p.expression(0)}}
}

// parseNumber keeps the digits of a number that JSON can hold as it is.
func parseNumber(t lexer.Token) number {
	text := strings.ReplaceAll(t.Value, "_", "")
	if jsonx.Raw(text).IsValid() {
		return number(text)
	}
	if strings.ContainsAny(text, "xXoObB") {
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			return whole(n)
		}
	} else if r, ok := jsonx.Exact(text); ok {
		return fromExact(r)
	}
	refuse(t.From, "%.40s is no number", t.Value)
	return ""
}
