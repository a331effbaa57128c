package ops

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// schema is the part of JSON Schema that every MCP client and model API accepts:
// no references, no combinators and no boolean schemas. Only a reply's Type is ever a list.
type schema struct {
	Type                 any       `json:"type,omitempty"`
	Format               string    `json:"format,omitzero"`
	Description          string    `json:"description,omitzero"`
	Enum                 []string  `json:"enum,omitzero"`
	Minimum              *float64  `json:"minimum,omitzero"`
	Maximum              *float64  `json:"maximum,omitzero"`
	MinLength            *float64  `json:"minLength,omitzero"`
	MaxLength            *float64  `json:"maxLength,omitzero"`
	MinItems             *float64  `json:"minItems,omitzero"`
	MaxItems             *float64  `json:"maxItems,omitzero"`
	Items                *schema   `json:"items,omitzero"`
	Properties           jsonx.Raw `json:"properties,omitzero"`
	AdditionalProperties *schema   `json:"additionalProperties,omitzero"`
	Required             []string  `json:"required,omitzero"`
}

func schemaOf(s *shape) jsonx.Raw { return jsonx.Must(describe(s, rules{}, nil)) }

// describe builds the schema of s. A struct met again inside itself is any object.
func describe(s *shape, r rules, outer []*shape) *schema {
	out := &schema{Type: s.typ, Format: s.format}
	switch {
	case s.typ == typeString:
		out.Enum, out.MinLength, out.MaxLength = r.enum, r.min, r.max
	case s.typ == typeInteger, s.typ == typeNumber:
		out.Minimum, out.Maximum = r.min, r.max
	case s.typ == typeArray:
		out.Items, out.MinItems, out.MaxItems = &schema{}, r.min, r.max
		if s.elem != nil {
			out.Items = describe(s.elem, rules{enum: r.enum}, outer)
		}
	case s.elem != nil:
		out.AdditionalProperties = describe(s.elem, rules{}, outer)
	case s.isStruct && !slices.Contains(outer, s):
		out.Properties, out.Required = describeFields(s, append(outer, s))
	}
	return out
}

// describeFields keeps the order of declaration, which a map would lose.
func describeFields(s *shape, outer []*shape) (properties jsonx.Raw, required []string) {
	var members []jsonx.Pair
	for _, f := range s.fields {
		if f.unlisted {
			continue
		}
		if f.required {
			required = append(required, f.name)
		}
		property := describe(f.shape, f.rules, outer)
		property.Description = f.doc
		if f.usually != "" {
			property.Type = f.usually
		}
		if f.nullable && f.shape.typ != typeAny {
			property.Type = []string{f.shape.typ, "null"}
		}
		members = append(members, jsonx.Pair{Name: f.name, Value: jsonx.Must(property)})
	}
	return jsonx.Object(members...), required
}
