package definition

import (
	"strings"
	"time"
	"unicode/utf8"

	lang "github.com/stepwell/stepwell/internal/core/expression"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

const (
	formulaOpen, formulaClose = "${{", "}}"

	codeFormula = "INVALID_EXPRESSION"
	// codeFormulaFailed is the error of a step in which an expression met a value that it cannot take.
	codeFormulaFailed = "EXPRESSION_FAILED"
)

// formula is a whole value written ${{ … }}, which users know as an expression.
type formula struct {
	text string
	// start counts the characters before the source.
	start int
	// Either parsed or flaw is set. A stored workflow may hold text that the loader would refuse.
	parsed *lang.Expression
	flaw   *lang.Error
	// paths run parallel to parsed.Reads.
	paths []valuePath
}

// parseFormula returns nil for text that is no formula, nor the start of one.
func parseFormula(text string) *formula {
	f := &formula{text: strings.TrimSpace(text)}
	rest, opened := strings.CutPrefix(f.text, formulaOpen)
	source, closed := strings.CutSuffix(rest, formulaClose)
	if start, _ := nextBraces(f.text, 0); !opened || !closed && start == 1 {
		return nil // "${{ price }} each" is a template.
	}
	f.start = utf8.RuneCountInString(text[:strings.Index(text, formulaOpen)]) + len(formulaOpen)
	if !closed {
		f.flaw = &lang.Error{Message: `it does not end with }}; put the whole value in quotes, since YAML cuts a bare one at " #"`}
		return f
	}
	if f.parsed, f.flaw = lang.Parse(source); f.flaw != nil {
		if strings.Contains(source, formulaOpen) {
			f.flaw.Message += "; an expression is a whole value, so join texts with + or write a template, with no $"
		}
		return f
	}
	for _, read := range f.parsed.Reads {
		p := pathOf(read.Path)
		if p.text == string(RootVars) {
			p.root, p.keys = RootVars, nil
		}
		f.paths = append(f.paths, p)
	}
	return f
}

func (f *formula) String() string { return shorten.Marked(f.text, 300) }

func (f *formula) evaluate(s Scope) (jsonx.Raw, *fault.Error) {
	if f.flaw != nil {
		return nil, f.failure(f.flaw.Message)
	}
	result, err := f.parsed.Evaluate(formulaEnv{f, s})
	if err != nil {
		return nil, f.failure(err.Message)
	}
	return result, nil
}

func (f *formula) failure(why string) *fault.Error {
	return fault.Invalid("cannot evaluate %s: %s", f, why).Coded(codeFormulaFailed)
}

// decide evaluates the formula as a condition.
func (f *formula) decide(s Scope) Result {
	result, err := f.evaluate(s)
	if kind := result.Kind(); err == nil && kind != 't' && kind != 'f' {
		err = f.failure("a condition must give true or false, and this gives " + shorten.Marked(string(result), 80))
	}
	if err != nil {
		return Result{Condition: f.text, Err: err}
	}
	return Result{Condition: f.text, Present: true, Value: result, Passed: result.Kind() == 't'}
}

type formulaEnv struct {
	*formula
	scope Scope
}

func (e formulaEnv) Now() time.Time { return e.scope.Now().Std() }

func (e formulaEnv) Read(i int) (*jsonx.Tree, int) {
	p := e.paths[i].under(e.scope.ItemName())
	return p.start(e.scope), max(len(e.parsed.Reads[i].Path)-len(p.keys), 1)
}

// readFormula checks a formula's syntax, and notes what it reads.
func (d *draft) readFormula(key string, n *node, f *formula) {
	if f.flaw != nil {
		d.block.fail(n.placeOf(f.start+f.flaw.Offset), codeFormula, "%s is %s: %s", key, f, f.flaw.Message)
		return
	}
	for i, read := range f.parsed.Reads {
		d.reads = append(d.reads, pathUse{
			valuePath: f.paths[i].under(d.itemName()), at: n.placeOf(f.start + read.Offset), key: key,
			optional: read.Optional, need: byFormula,
		})
	}
}

// placeOf returns where one of a text's characters stands, as nearly as the file's way of writing it allows.
func (n *node) placeOf(characters int) position {
	before := shorten.To(n.text, characters)
	if n.textColumn == 0 || strings.Contains(before, "\n") {
		return expressionPlace(n, strings.Count(before, "\n"))
	}
	return position{n.line, n.textColumn + characters}
}
