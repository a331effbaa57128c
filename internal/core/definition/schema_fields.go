package definition

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// fields is what a schema says of the parts of a value. References make it a graph, which may have cycles.
type fields struct {
	// names are the properties in order, and members their schemas.
	names    []string
	members  map[string]*fields
	required []string
	// items is the schema of every item of a list.
	items *fields
	// keyed says that the value is a map or a tuple, whose keys the schema does not list.
	keyed bool
	// kind is the schema's type, if it has just one.
	kind     string
	fallback value
	// always holds the schemas that apply to the same value, and maybe those that apply on a condition.
	always, maybe []*fields
}

type fieldsReader struct {
	root    value
	targets map[string]*fields
}

func fieldsOf(schema []byte) *fields {
	return fieldsReader{gjson.ParseBytes(schema), map[string]*fields{}}.target("#")
}

func (r fieldsReader) target(ref string) *fields {
	if r.targets[ref] == nil {
		r.targets[ref] = new(fields)
		schema := descend(r.root, slices.Collect(jsontext.Pointer(strings.TrimPrefix(ref, "#")).Tokens())...)
		*r.targets[ref] = *r.read(schema)
	}
	return r.targets[ref]
}

func (r fieldsReader) read(schema value) *fields {
	f := &fields{members: map[string]*fields{}, keyed: !schema.Exists()}
	if !schema.IsObject() {
		return f
	}
	for keyword, v := range schema.ForEach {
		switch keyword.Str {
		case "properties":
			for name, member := range v.ForEach {
				f.names, f.members[name.Str] = append(f.names, name.Str), r.read(member)
			}
		case "required":
			f.required = itemTexts(slices.Collect(itemsOf(v)))
		case "items":
			if v.IsObject() && !descend(schema, "prefixItems").Exists() {
				f.items = r.read(v)
			}
		case "additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames":
			f.keyed = f.keyed || v.IsObject()
		case "type":
			f.kind = v.Str
		case "default":
			f.fallback = v
		case "$ref":
			f.always = append(f.always, r.target(v.Str))
		case "allOf":
			f.always = append(f.always, r.readEach(v)...)
		case "anyOf", "oneOf", "dependencies", "dependentSchemas":
			f.maybe = append(f.maybe, r.readEach(v)...)
		case "if", "then", "else":
			f.maybe = append(f.maybe, r.read(v))
		}
	}
	return f
}

func (r fieldsReader) readEach(schemas value) (all []*fields) {
	for _, schema := range schemas.ForEach {
		all = append(all, r.read(schema))
	}
	return all
}

// applying returns the schemas and all that apply with them, each once.
func applying(schemas []*fields, conditional bool) (all []*fields) {
	seen := map[*fields]bool{nil: true}
	for todo := slices.Clone(schemas); len(todo) > 0; todo = todo[1:] {
		if f := todo[0]; !seen[f] {
			seen[f], all, todo = true, append(all, f), append(todo, f.always...)
			if conditional {
				todo = append(todo, f.maybe...)
			}
		}
	}
	return all
}

// undeclared returns the first of the keys that the schemas have no place for, and the names that they do have there.
// A schema that lists no field, such as {type: object}, has a place for any.
func undeclared(schemas []*fields, keys []string) (key string, declared []string, found bool) {
	for _, key := range keys {
		var next []*fields
		var names []string
		shaped := false
		for _, f := range applying(schemas, true) {
			list := f.kind == "array" || f.items != nil
			switch {
			case f.members[key] != nil:
				next = append(next, f.members[key])
			case list && isDigits(key):
				next = append(next, f.items)
			case f.keyed, list && key == lengthKey, slices.Contains(f.required, key):
				next = append(next, nil)
			}
			names = append(names, f.names...)
			shaped = shaped || len(f.names) > 0 || list || f.kind != "" && f.kind != "object" && f.kind != "null"
		}
		if next == nil {
			return key, names, shaped
		}
		schemas = next
	}
	return "", nil, false
}
