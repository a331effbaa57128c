package definition

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Template is text with {{ path | filter: arg }} expressions. Its JSON is its text.
type Template struct {
	text        string
	expressions []expression
}

type expression struct {
	// start and end bound the expression in the template, braces included.
	start, end int
	text       string
	path       valuePath
	calls      []filterCall
}

type filterCall struct {
	name string
	args []string
}

const truncationNote = "\n[cut here: the text is longer than 2 MiB]"

func parseTemplate(text string) *Template {
	t := &Template{text: text}
	for start, end := nextBraces(text, 0); start >= 0; start, end = nextBraces(text, end) {
		e := expression{start: start, end: end, text: strings.TrimSpace(text[start+2 : end-2])}
		if e.text == "" {
			continue
		}
		parts := splitUnquoted(e.text, '|')
		e.path = resourcePath(parts[0])
		for _, part := range parts[1:] {
			e.calls = append(e.calls, parseFilterCall(part))
		}
		t.expressions = append(t.expressions, e)
	}
	return t
}

// nextBraces finds the next {{…}} with no brace inside; start is -1 if there is none.
func nextBraces(text string, from int) (start, end int) {
	for {
		i := strings.Index(text[from:], "{{")
		if i < 0 {
			return -1, -1
		}
		start = from + i
		n := strings.IndexAny(text[start+2:], "{}")
		if n < 0 {
			return -1, -1
		}
		if strings.HasPrefix(text[start+2+n:], "}}") {
			return start, start + n + 4
		}
		from = start + 1
	}
}

func parseFilterCall(text string) filterCall {
	name, args, _ := strings.Cut(text, ":")
	call := filterCall{name: strings.TrimSpace(name)}
	if args == "" {
		return call
	}
	for _, arg := range splitUnquoted(args, ',') {
		if len(arg) >= 2 && isQuote(arg[0]) && arg[len(arg)-1] == arg[0] {
			arg = arg[1 : len(arg)-1]
		}
		call.args = append(call.args, arg)
	}
	return call
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }

// splitUnquoted splits text at each separator outside quotes, and trims the parts.
// A quote straight after a letter is an apostrophe.
func splitUnquoted(text string, separator byte) []string {
	var parts []string
	var quote byte
	start := 0
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case isQuote(c) && (i == 0 || !isWordRune(rune(text[i-1]))):
			quote = c
		case c == separator:
			parts = append(parts, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// String returns the template as written; "" for nil.
func (t *Template) String() string {
	if t == nil {
		return ""
	}
	return t.text
}

// MarshalText implements encoding.TextMarshaler.
func (t *Template) MarshalText() ([]byte, error) { return []byte(t.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Template) UnmarshalText(text []byte) error {
	*t = *parseTemplate(string(text))
	return nil
}

// Render fills in t. It always returns the text, in which unresolved expressions are empty. The
// error is a *fault.Error for the first of them, coded FILTER_UNKNOWN or GATE_MESSAGE_UNRESOLVABLE.
func (d *Definition) Render(t *Template, s Scope, now stamp.Time) (string, error) {
	var first error
	text := t.expand(func(e *expression) string {
		text, err := e.evaluate(d.resolve(e.path, s), now)
		if err == nil {
			return text
		}
		if first == nil {
			first = e.fault(err)
		}
		return ""
	})
	return text, first
}

// fill is Render for a leaf of a map or a setting, in which a gap or a cut would be a wrong value. It gives JSON.
func (t *Template) fill(s Scope) (jsonx.Raw, *fault.Error) {
	var first *fault.Error
	text := t.expand(func(e *expression) string {
		text, err := e.evaluate(e.path.resolve(s), s.Now())
		if err != nil && first == nil {
			first = e.fault(err).Coded(codeFormulaFailed)
		}
		return text
	})
	switch {
	case first != nil:
		return nil, first
	case strings.HasSuffix(text, truncationNote) && len(text) > maxRenderedBytes:
		return nil, fault.Invalid("%s gives more than %d MiB of text", shorten.Marked(t.text, 200), maxRenderedBytes>>20).Coded(codeLimit)
	}
	return jsonx.AppendQuoted(nil, text), nil
}

func (t *Template) paths() (paths []valuePath) {
	if t != nil {
		for _, e := range t.expressions {
			paths = append(paths, e.path)
		}
	}
	return paths
}

// Display fills in a step's display from its own output. Unresolved expressions give nothing.
func (t *Template) Display(output jsonx.Raw, now stamp.Time) string {
	return t.expand(func(e *expression) string {
		text, _ := e.evaluate(lookup(output, strings.Split(e.path.text, ".")), now)
		return text
	})
}

func (d *Definition) resolve(p valuePath, s Scope) value {
	if p.root != rootContext {
		return p.resolve(s)
	}
	name, raw := p.contextName()
	text, ok := d.Context[name]
	switch {
	case !ok:
		return value{}
	case raw || d.ContextWrapper == "none":
		return textValue(text)
	case d.ContextWrapper == "brackets":
		return textValue("[" + name + "]\n" + text + "\n[/" + name + "]")
	}
	return textValue("<" + name + ">\n" + text + "\n</" + name + ">")
}

// expand makes one pass over the template, so what it inserts is never read as a template.
func (t *Template) expand(fill func(*expression) string) string {
	if t == nil || len(t.expressions) == 0 {
		return t.String()
	}
	var out cappedText
	at := 0
	for i := range t.expressions {
		e := &t.expressions[i]
		out.add(t.text[at:e.start])
		out.add(fill(e))
		at = e.end
	}
	out.add(t.text[at:])
	return out.String()
}

type unknownFilterError string

func (e unknownFilterError) Error() string {
	return fmt.Sprintf("there is no filter %q%s", string(e), didYouMean(string(e), filterNames()))
}

func (e *expression) evaluate(v value, now stamp.Time) (string, error) {
	v, err := e.filtered(v, now)
	switch {
	case err != nil:
		return "", err
	case v.Type == gjson.JSON:
		return indentJSON(v.Raw), nil
	}
	return plainText(v), nil
}

func (e *expression) filtered(v value, now stamp.Time) (value, error) {
	for _, call := range e.calls {
		if _, ok := filters()[call.name]; !ok {
			return value{}, unknownFilterError(call.name)
		}
	}
	for _, call := range e.calls {
		var err error
		if v, err = call.apply(v, now); err != nil {
			return value{}, err
		}
	}
	if !v.Exists() || v.Type == gjson.Null && len(e.calls) > 0 {
		return value{}, errors.New("it has no value; correct the path, or add a default filter")
	}
	return v, nil
}

func (e *expression) fault(err error) *fault.Error {
	code := "GATE_MESSAGE_UNRESOLVABLE"
	if errors.As(err, new(unknownFilterError)) {
		code = codeFilter
	}
	return fault.Invalid("cannot fill in {{ %s }}: %v", shorten.Marked(e.text, 200), err).Coded(code)
}

// indentJSON streams, because indenting deep nesting can multiply a value's size by thousands.
func indentJSON(raw string) string {
	var out cappedText
	decoder := jsontext.NewDecoder(strings.NewReader(raw), lenientJSON()...)
	encoder := jsontext.NewEncoder(&out, append(lenientJSON(), jsontext.WithIndent("  "))...)
	for {
		token, err := decoder.ReadToken()
		if err != nil || encoder.WriteToken(token) != nil {
			return strings.TrimSuffix(out.String(), "\n")
		}
	}
}

// lenientJSON reads values that were accepted elsewhere, whatever they hold.
func lenientJSON() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
}

// cappedText builds text up to maxRenderedBytes, and ends it with a note if there was more.
type cappedText struct {
	text strings.Builder
	full bool
}

func (c *cappedText) add(s string) {
	switch room := maxRenderedBytes - c.text.Len(); {
	case c.full:
	case len(s) <= room:
		c.text.WriteString(s)
	default:
		c.text.WriteString(shorten.Bytes(s, room))
		c.text.WriteString(truncationNote)
		c.full = true
	}
}

func (c *cappedText) Write(p []byte) (int, error) {
	if c.add(string(p)); c.full {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func (c *cappedText) String() string { return c.text.String() }
