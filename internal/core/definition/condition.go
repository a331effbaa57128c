package definition

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Condition is "path op literal", a path alone, or a formula. Its JSON is its text.
type Condition struct {
	text string
	path valuePath
	// op is empty for a path alone.
	op      string
	literal value
	formula *formula
}

// Result is a condition's outcome and the value behind it.
type Result struct {
	Condition string    `json:"condition"`
	Present   bool      `json:"present"`
	Value     jsonx.Raw `json:"value,omitzero"`
	Passed    bool      `json:"passed"`
	// Err is why a formula could not be decided. It fails the step.
	Err *fault.Error `json:"-"`
}

var operators = [...]string{"==", "!=", ">=", "<=", ">", "<"}

var errCompound = errors.New("a condition holds one comparison; write a list to require several, or an expression in ${{ … }}")

func parseCondition(text string) (*Condition, error) {
	if f := parseFormula(text); f != nil {
		return &Condition{text: text, formula: f}, nil
	}
	left, op, right := cutOperator(text)
	left, right = strings.TrimSpace(left), strings.TrimSpace(right)
	switch {
	case joinsConditions(left):
		return nil, errCompound
	case !isConditionPath(left):
		return nil, errors.New("write a path, such as review.choice, and then optionally == != > >= < or <= and a value")
	}
	c := &Condition{text: text, path: conditionPath(left), op: op}
	if op == "" {
		return c, nil
	}
	var err error
	c.literal, err = parseLiteral(right)
	return c, err
}

func cutOperator(text string) (left, op, right string) {
	for i := range len(text) {
		for _, op := range operators {
			if strings.HasPrefix(text[i:], op) {
				return text[:i], op, text[i+len(op):]
			}
		}
	}
	return text, "", ""
}

func joinsConditions(text string) bool {
	return strings.Contains(text, " and ") || strings.Contains(text, " or ") ||
		strings.Contains(text, "&&") || strings.Contains(text, "||")
}

func isConditionPath(text string) bool {
	rest := strings.TrimPrefix(text, settlementName+".")
	if rest == "" || rest == text && strings.ContainsAny(text[:1], "0123456789.-") {
		return false
	}
	return !strings.ContainsFunc(rest, func(r rune) bool { return !isWordRune(r) && r != '.' && r != '-' })
}

func isWordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func parseLiteral(text string) (value, error) {
	if text == "" {
		return value{}, errors.New("a value must follow the operator")
	}
	if quote := text[:1]; quote == "'" || quote == `"` {
		inside, after, closed := strings.Cut(text[1:], quote)
		switch {
		case closed && after == "":
			return textValue(inside), nil
		case joinsConditions(after):
			return value{}, errCompound
		}
		return value{}, errors.New("the value must end with its closing quote; quotes have no escapes, so put text that holds one kind inside the other")
	}
	if _, op, _ := cutOperator(text); op != "" || joinsConditions(text) {
		return value{}, errCompound
	}
	if text[0] == '=' {
		return value{}, errors.New("the operators are == != > >= < and <=")
	}
	if number, ok := jsonNumber(text); ok {
		return gjson.Parse(number), nil
	}
	if text == "true" || text == "false" || text == "null" {
		return gjson.Parse(text), nil
	}
	return textValue(text), nil
}

func (c *Condition) String() string { return c.text }

// MarshalText implements encoding.TextMarshaler.
func (c *Condition) MarshalText() ([]byte, error) { return []byte(c.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Condition) UnmarshalText(text []byte) error {
	parsed, err := parseCondition(string(text))
	if err != nil {
		return fmt.Errorf("condition %q: %w", text, err)
	}
	*c = *parsed
	return nil
}

// When decides c as a step's when. A missing value passes only "== null".
func (c *Condition) When(s Scope) Result {
	if c.formula != nil {
		return c.formula.decide(s)
	}
	v := c.path.resolve(s)
	if c.asksForNull() {
		return c.result(v, (v.Type == gjson.Null) == (c.op == "=="))
	}
	return c.result(v, c.holds(v))
}

// Precondition decides c as a precondition. A missing value never passes.
func (c *Condition) Precondition(s Scope) Result {
	if c.formula != nil {
		return c.formula.decide(s)
	}
	v := c.stepValue(s)
	return c.result(v, c.holds(v))
}

// Guard decides c as an abort_unless. The error says why it cannot be decided.
func (c *Condition) Guard(s Scope) (Result, error) {
	if c.formula != nil {
		r := c.formula.decide(s)
		if r.Err != nil {
			return r, r.Err
		}
		return r, nil
	}
	v := c.stepValue(s)
	switch {
	case !v.Exists():
		return c.result(v, false), fmt.Errorf("cannot decide %q: %s has no value", c.text, c.path.text)
	case c.orders() && (v.Type != gjson.Number || c.literal.Type != gjson.Number):
		return c.result(v, false), fmt.Errorf("cannot decide %q: %s needs two numbers, and %s is %s",
			c.text, c.op, c.path.text, shorten.Marked(compactJSON(v), 80))
	}
	return c.result(v, c.holds(v)), nil
}

// stepValue resolves the path without run.params, which only a when can read.
func (c *Condition) stepValue(s Scope) value {
	if c.path.root == RootParams {
		return value{}
	}
	return c.path.resolve(s)
}

func (c *Condition) paths() []valuePath {
	if c.formula != nil {
		return c.formula.paths
	}
	return []valuePath{c.path}
}

func (c *Condition) orders() bool { return strings.ContainsAny(c.op, "<>") }

func (c *Condition) asksForNull() bool {
	return c.op != "" && !c.orders() && c.literal.Type == gjson.Null
}

func (c *Condition) result(v value, passed bool) Result {
	r := Result{Condition: c.text, Present: v.Exists(), Passed: passed}
	if r.Present {
		r.Value = jsonx.Raw(v.Raw)
	}
	return r
}

func (c *Condition) holds(v value) bool {
	switch {
	case !v.Exists():
		return false
	case c.op == "":
		return v.Type == gjson.True || v.Type == gjson.JSON || v.Num != 0 || v.Str != ""
	case !c.orders():
		return c.equals(v) == (c.op == "==")
	case v.Type != gjson.Number || c.literal.Type != gjson.Number:
		return false
	}
	order := jsonx.CompareNumbers(v.Raw, c.literal.Raw)
	return order < 0 && c.op[0] == '<' || order > 0 && c.op[0] == '>' || order == 0 && len(c.op) == 2
}

func (c *Condition) equals(v value) bool {
	if c.literal.Type == gjson.Number {
		return v.Type == gjson.Number && jsonx.CompareNumbers(v.Raw, c.literal.Raw) == 0
	}
	return v.Type == c.literal.Type && v.Str == c.literal.Str
}
