package definition

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// maxSkeletonReferences bounds a skeleton, which nested references could otherwise double at each level.
const maxSkeletonReferences = 100

type skeleton struct {
	root value
	out  []byte
	// open holds the references being followed, to stop at recursion.
	open     []string
	followed int
	// named writes text in place of the values that could be meant: 0, false, null and [].
	named bool
}

// skeletonOf gives {} in place of a null at the top, because a call's params are always an object.
// Empty text tells a skeleton from an answer, so one that has no text names its other values.
func skeletonOf(schema jsonx.Raw) jsonx.Raw {
	s := skeleton{root: gjson.ParseBytes(schema)}
	if s.write(s.root); string(s.out) == "null" {
		return jsonx.Raw("{}")
	}
	if plain := gjson.ParseBytes(s.out); plain.IsObject() && !holdsText(plain) {
		s = skeleton{root: s.root, named: true}
		s.write(s.root)
	}
	return s.out
}

func holdsText(v value) bool {
	if v.Type != gjson.JSON {
		return v.Type == gjson.String
	}
	for _, part := range v.ForEach {
		if holdsText(part) {
			return true
		}
	}
	return false
}

func (s *skeleton) placeholder(plain, name string) {
	if s.named {
		plain = `"<` + name + `>"`
	}
	s.out = append(s.out, plain...)
}

func (s *skeleton) write(schema value) {
	kind := descend(schema, "type").Str
	if choices := textEnum(schema); choices != nil {
		s.out = jsonx.AppendQuoted(s.out, "<"+strings.Join(choices, "|")+">")
		return
	}
	switch {
	case kind == "object" || kind == "" && descend(schema, "properties").Exists():
		s.object(schema)
	case kind == "array":
		s.out = append(s.out, '[')
		if items := descend(schema, "items"); items.IsObject() {
			s.write(items)
		} else {
			s.placeholder("", "value")
		}
		s.out = append(s.out, ']')
	case kind == "string":
		s.out = append(s.out, `""`...)
	case kind == "number" || kind == "integer":
		s.placeholder("0", kind)
	case kind == "boolean":
		s.placeholder("false", "true|false")
	default:
		s.reference(descend(schema, "$ref").Str)
	}
}

func (s *skeleton) object(schema value) {
	var names []string
	properties := map[string]value{}
	for name, property := range descend(schema, "properties").ForEach {
		names, properties[name.Str] = append(names, name.Str), property
	}
	if required := descend(schema, "required"); required.Exists() {
		names = itemTexts(slices.Collect(itemsOf(required)))
	}
	s.out = append(s.out, '{')
	for _, name := range names {
		s.out = jsonx.AppendName(s.out, name)
		s.write(properties[name])
	}
	s.out = append(s.out, '}')
}

func (s *skeleton) reference(ref string) {
	if !strings.HasPrefix(ref, "#/") || slices.Contains(s.open, ref) || s.followed == maxSkeletonReferences {
		s.placeholder("null", "value")
		return
	}
	s.followed++
	s.open = append(s.open, ref)
	s.write(descend(s.root, slices.Collect(jsontext.Pointer(ref[1:]).Tokens())...))
	s.open = s.open[:len(s.open)-1]
}

// textEnum returns a schema's enum if it holds only text, and otherwise nil.
func textEnum(schema value) []string {
	var choices []string
	for _, item := range descend(schema, "enum").ForEach {
		if item.Type != gjson.String {
			return nil
		}
		choices = append(choices, item.Str)
	}
	return choices
}
