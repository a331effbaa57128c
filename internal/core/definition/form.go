package definition

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

const (
	// MaxFormBytes bounds a form, and the values that fill it in.
	MaxFormBytes  = 64 << 10
	maxFormFields = 100
)

// ParseForm is ParseSchema for a form.
func ParseForm(raw jsonx.Raw) (*Schema, error) {
	form, err := ParseSchema(raw)
	if err != nil {
		return nil, err
	}
	return form, form.checkFlat()
}

// checkFlat refuses a schema that cannot be shown as one input for each field, which is all that MCP clients can show.
func (s *Schema) checkFlat() error {
	root := gjson.ParseBytes(s.raw)
	fields := descend(root, "properties").Map()
	switch kind := descend(root, "type"); {
	case kind.Exists() && kind.Str != "object", len(fields) == 0:
		return errors.New("it must be a schema of type object, with its fields under properties")
	case len(fields) > maxFormFields, len(s.raw) > MaxFormBytes:
		return fmt.Errorf("it may have %d fields, and take %d KiB", maxFormFields, MaxFormBytes>>10)
	}
	for name, field := range descend(root, "properties").ForEach {
		if !isFlat(field) {
			return fmt.Errorf("the field %q must have the type string, number, integer or boolean, or be an enum of texts, or an array of such an enum", shorten.Marked(name.Str, 80))
		}
	}
	for _, name := range descend(root, "required").Array() {
		if !fields[name.Str].Exists() {
			return fmt.Errorf("it requires %q, which is not under properties", shorten.Marked(name.Str, 80))
		}
	}
	return nil
}

func isFlat(field value) bool {
	switch kind := descend(field, "type"); {
	case !kind.Exists():
		return textEnum(field) != nil
	case kind.Str == "array":
		return textEnum(descend(field, "items")) != nil
	default:
		return slices.Contains([]string{"string", "number", "integer", "boolean"}, kind.Str)
	}
}

// FillIn returns a form's values, which may be nil, with its defaults, and how they break it.
func (s *Schema) FillIn(values jsonx.Raw) (jsonx.Raw, []Violation) {
	if values == nil {
		values = jsonx.Raw("{}")
	}
	switch {
	case values.Kind() != '{':
		return values, uncheckable(errors.New("it is not a JSON object"))
	case len(values) > MaxFormBytes:
		return values, uncheckable(fmt.Errorf("it takes more than %d KiB", MaxFormBytes>>10))
	}
	if violations := s.Validate(values); len(violations) > 0 {
		return values, violations
	}
	return s.Fill(values)
}

// DefaultLacksValues reports whether expiry would go ahead without values that the form requires.
func (g *Gate) DefaultLacksValues() bool {
	if g.Form == nil || g.OnExpiry != ExpirySettleDefault || !g.Proceeds(g.DefaultChoice) {
		return false
	}
	_, violations := g.Form.FillIn(nil)
	return len(violations) > 0
}

// Author returns the step that makes a step's output, which a bare step only passes on. It is nil for the run's params.
func (d *Definition) Author(step *Step) *Step {
	for step.Kind == Auto && !step.Calls() && step.ForEach == nil && len(step.Needs) <= 1 {
		if len(step.Needs) == 0 {
			return nil
		}
		step = d.Steps[step.Needs[0]]
	}
	return step
}
