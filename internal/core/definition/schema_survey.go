package definition

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// holds says where a keyword keeps subschemas.
type holds int

const (
	holdsNothing holds = iota
	holdsSchemas       // one, or a list
	holdsNamedSchemas
)

type keyword struct {
	holds holds
	// appliesTo is the only type that the keyword constrains, if there is one.
	appliesTo string
	// inPlace says that its subschemas describe the same value as their parent.
	inPlace bool
	// since is the draft that added it, if later than draft-07.
	since int
}

var keywords = sync.OnceValue(func() map[string]keyword {
	table := map[string]keyword{}
	for _, row := range []struct {
		names string
		keyword
	}{
		{`$schema $id $ref $comment title description default examples readOnly writeOnly deprecated
			type nullable enum const format contentEncoding contentMediaType`, keyword{}},
		{"definitions $defs", keyword{holds: holdsNamedSchemas}},
		{"contentSchema", keyword{holds: holdsSchemas}},
		{"allOf anyOf oneOf not if then else", keyword{holds: holdsSchemas, inPlace: true}},
		{"minimum maximum exclusiveMinimum exclusiveMaximum multipleOf", keyword{appliesTo: "number"}},
		{"minLength maxLength pattern", keyword{appliesTo: "string"}},
		{"minItems maxItems uniqueItems", keyword{appliesTo: "array"}},
		{"items additionalItems contains", keyword{holds: holdsSchemas, appliesTo: "array"}},
		{"required minProperties maxProperties", keyword{appliesTo: "object"}},
		{"properties patternProperties", keyword{holds: holdsNamedSchemas, appliesTo: "object"}},
		{"additionalProperties", keyword{holds: holdsSchemas, appliesTo: "object"}},
		{"propertyNames", keyword{holds: holdsSchemas, appliesTo: "object", inPlace: true}},
		{"dependencies", keyword{holds: holdsNamedSchemas, appliesTo: "object", inPlace: true}},
		{"$anchor $recursiveAnchor $recursiveRef minContains maxContains dependentRequired", keyword{since: 2019}},
		{"dependentSchemas", keyword{holds: holdsNamedSchemas, inPlace: true, since: 2019}},
		{"unevaluatedProperties unevaluatedItems", keyword{holds: holdsSchemas, since: 2019}},
		{"$dynamicAnchor $dynamicRef", keyword{since: 2020}},
		{"prefixItems", keyword{holds: holdsSchemas, appliesTo: "array", since: 2020}},
	} {
		for name := range strings.FieldsSeq(row.names) {
			table[name] = row.keyword
		}
	}
	return table
})

// finding is a remark about the part of a schema at a JSON Pointer.
type finding struct {
	at      jsontext.Pointer
	message string
}

func (f finding) String() string {
	if f.at == "" {
		return f.message
	}
	return string(f.at) + ": " + f.message
}

type subschema struct {
	at   jsontext.Pointer
	body map[string]any
}

// reference is a $ref that is a JSON Pointer.
type reference struct{ from, to jsontext.Pointer }

// survey walks a schema for the mistakes that JSON Schema itself lets pass, such as a misspelt keyword.
type survey struct {
	problems, advice []finding
	subschemas       []subschema
	places           map[jsontext.Pointer]bool
	references       []reference
	// id is the root's $id. declared is the draft that $schema names, and needed
	// the earliest that has every keyword used; both are 0 for draft-07.
	id               string
	declared, needed int
	hasReferences    bool
}

func (s *survey) problem(at jsontext.Pointer, format string, args ...any) {
	if len(s.problems) < maxViolations {
		s.problems = append(s.problems, finding{at, fmt.Sprintf(format, args...)})
	}
}

func (s *survey) err() error {
	var all []string
	for _, f := range s.problems {
		all = append(all, f.String())
	}
	if all == nil {
		return nil
	}
	return errors.New(strings.Join(all, "; "))
}

func (s *survey) inspect(root map[string]any) {
	s.id, _ = root["$id"].(string)
	s.id = strings.TrimSuffix(s.id, "#")
	if dialect, ok := root["$schema"]; ok {
		_, name, _ := strings.Cut(strings.TrimSuffix(fmt.Sprint(dialect), "#"), "://json-schema.org/")
		switch name {
		case "draft-07/schema", "schema":
		case "draft/2019-09/schema":
			s.declared = 2019
		case "draft/2020-12/schema":
			s.declared = 2020
		default:
			s.problem("/$schema", "must name draft-07, 2019-09 or 2020-12 at json-schema.org")
		}
	}
	s.places = map[jsontext.Pointer]bool{}
	s.walk("", root, false)
	if len(s.places) > maxSubschemas {
		s.problems = []finding{{"", fmt.Sprintf("has more than %d subschemas", maxSubschemas)}}
		return
	}
	for _, r := range s.references {
		if !s.places[r.to] {
			s.problem(r.from.AppendToken("$ref"), "there is no subschema at #%s", r.to)
		}
	}
	for _, sub := range s.subschemas[1:] {
		if _, ok := sub.body["$id"]; ok && s.hasReferences {
			s.problem(sub.at.AppendToken("$id"), "only the root may have an $id in a schema with a $ref; refer to this part as #%s", sub.at)
		}
	}
}

// walk visits one subschema. typed says that an enclosing schema has given the value's type.
func (s *survey) walk(at jsontext.Pointer, schema any, typed bool) {
	if len(s.places) > maxSubschemas {
		return
	}
	if len(at) > maxPointerBytes {
		s.problem("", "has a path longer than %d bytes", maxPointerBytes)
		return
	}
	s.places[at] = true
	body, ok := schema.(map[string]any)
	if !ok {
		return
	}
	s.subschemas = append(s.subschemas, subschema{at, body})
	typed = typed || body["type"] != nil || body["$ref"] != nil
	advised := typed
	for _, name := range slices.Sorted(maps.Keys(body)) {
		k, known := keywords()[name]
		here := at.AppendToken(name)
		if !known {
			s.unknown(here, name)
			continue
		}
		s.needed = max(s.needed, k.since)
		if k.appliesTo != "" && !advised {
			advised = true
			s.advice = append(s.advice, finding{here, fmt.Sprintf("%s lets every value of another type pass; add type: %s", name, k.appliesTo)})
		}
		s.checkKeyword(here, name, body[name])
		s.walkChildren(here, k, body[name], typed && k.inPlace)
	}
}

func (s *survey) unknown(at jsontext.Pointer, name string) {
	if len(s.problems) < maxViolations {
		s.problem(at, "unknown keyword %q%s", name, didYouMean(name, slices.Collect(maps.Keys(keywords()))))
	}
}

func (s *survey) walkChildren(at jsontext.Pointer, k keyword, v any, typed bool) {
	list, isList := v.([]any)
	switch {
	case k.holds == holdsNamedSchemas:
		named, _ := v.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(named)) {
			s.walk(at.AppendToken(name), named[name], typed)
		}
	case k.holds == holdsSchemas && isList:
		for i, item := range list {
			s.walk(at.AppendToken(strconv.Itoa(i)), item, typed)
		}
	case k.holds == holdsSchemas:
		s.walk(at, v, typed)
	}
}

func (s *survey) checkKeyword(at jsontext.Pointer, name string, v any) {
	list, isList := v.([]any)
	switch name {
	case "enum":
		if isList && len(list) == 0 {
			s.problem(at, "must list at least one value")
		}
	case "type":
		if len(list) > 2 || len(list) == 2 && list[0] != "null" && list[1] != "null" {
			s.advice = append(s.advice, finding{at, "some model providers refuse a list of types; use anyOf"})
		}
	case "$ref", "$dynamicRef", "$recursiveRef":
		s.hasReferences = true
		text, _ := v.(string)
		base, fragment, _ := strings.Cut(text, "#")
		target, err := url.PathUnescape(fragment)
		switch {
		case base != "" && base != s.id || err != nil:
			s.problem(at, "%q must point inside this schema, such as #/definitions/name", text)
		case target == "" || target[0] == '/':
			s.references = append(s.references, reference{at.Parent(), jsontext.Pointer(target)})
		}
	}
}

// draft picks the draft to compile under. Without a later $schema it is the earliest that honours
// everything written: draft-07 would silently ignore later keywords, and any keyword beside a $ref.
func (s *survey) draft() int {
	needed := s.needed
	if s.hasReferences {
		needed = max(needed, 2019)
	}
	return cmp.Or(max(s.declared, needed), 7)
}
