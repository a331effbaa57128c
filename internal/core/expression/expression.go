// Package expression evaluates the language of expr-lang/expr over users' JSON.
//
// It takes only the library's lexer and its table of operators. The library's own machine
// rounds numbers, forgets key order, lets integers wrap and reads a missing field as nil; here
// what is passed on stays as it was sent, and each of the others is an error. Its parser imports
// that machine, whose reflection makes the linker keep every method of every type in a binary.
//
// An evaluation depends on nothing but its Env, and its work and memory are bounded.
package expression

import (
	"fmt"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// MaxResultBytes is the most that an expression may give.
const MaxResultBytes = 16 << 20

const (
	maxSourceBytes = 8 << 10
	// maxWork counts operations, and bytesPerWork is how much text counts as one.
	maxWork      = 20_000_000
	bytesPerWork = 8
	// maxMemory counts all that is built, whether it is kept or not.
	maxMemory    = 64 << 20
	elementBytes = 32
	maxDepth     = 200
)

// Expression is parsed once, and safe for concurrent use.
type Expression struct {
	// Reads lists what it takes from its Env.
	Reads []Read
	// Timed says that it calls now().
	Timed bool

	root term
	// variables counts its lets.
	variables int
}

// Read is a path from a root, as far as its keys are written out.
type Read struct {
	Path []string
	// Offset counts the characters before it in the source.
	Offset int
	// Optional says that ?. or ?? provides for a missing value.
	Optional bool
}

// Env gives an expression its values.
type Env interface {
	// Read returns the value at the first keys of Reads[i].Path, or nil, and how many keys that took.
	Read(i int) (value *jsonx.Tree, keys int)
	Now() time.Time
}

// Error is a fault in an expression or in the values that it met.
type Error struct {
	Message string
	// Offset counts the characters before a fault that Parse has found.
	Offset int
}

func (e *Error) Error() string { return e.Message }

// refuse abandons the parse, and fail the evaluation too. catch turns that into an error.
func refuse(offset int, format string, args ...any) {
	panic(&Error{Message: fmt.Sprintf(format, args...), Offset: offset})
}

func fail(format string, args ...any) { refuse(0, format, args...) }

func catch(err **Error) {
	if p := recover(); p != nil {
		e, ok := p.(*Error)
		if !ok {
			panic(p)
		}
		*err = e
	}
}

// Parse checks an expression's syntax, its functions and their numbers of arguments. Roots are the caller's to check.
func Parse(source string) (_ *Expression, err *Error) {
	defer catch(&err)
	if len(source) > maxSourceBytes {
		fail("it is longer than %d KiB", maxSourceBytes>>10)
	}
	c := newCompiler()
	c.root = c.compile(parse(source))
	return c.Expression, nil
}

// Evaluate returns the expression's value.
func (x *Expression) Evaluate(env Env) (_ jsonx.Raw, err *Error) {
	defer catch(&err)
	m := &machine{env: env, variables: make([]value, x.variables), roots: make([]root, len(x.Reads))}
	return m.encode(nil, x.root(m), 0), nil
}

// machine is the state of one evaluation.
type machine struct {
	env          Env
	work, memory int
	variables    []value
	// roots and lists keep what a predicate would otherwise fetch or decode for each element.
	roots []root
	lists map[*jsonx.Tree][]value
	// element, index and total are #, #index and #acc.
	element, total value
	index          int
}

type root struct {
	found
	keys int
}

func (m *machine) spend(work int) {
	if m.work += work; m.work > maxWork {
		fail("it takes more than %d operations; do this work in a handler", maxWork)
	}
}

func (m *machine) scan(bytes int) { m.spend(1 + bytes/bytesPerWork) }

// reserve is called before the bytes are allocated.
func (m *machine) reserve(bytes int) {
	if m.memory += bytes; m.memory > maxMemory {
		fail("it builds more than %d MiB of values; do this work in a handler", maxMemory>>20)
	}
	m.scan(bytes)
}

// reserveEach reserves count times size bytes, whose product may not fit an int.
func (m *machine) reserveEach(count, size int) {
	m.reserve(min(count, maxMemory+1) * min(size, maxMemory+1))
}

func (m *machine) descend(depth int) {
	if m.spend(1); depth > maxDepth {
		fail("a value is nested more than %d deep", maxDepth)
	}
}
