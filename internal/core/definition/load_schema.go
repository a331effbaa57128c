package definition

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

type checkedSchema struct {
	// schema is nil if the key is absent or wrong.
	schema *Schema
	survey *survey
}

// schema checks a schema once, however many aliases share it.
func (l *loader) schema(b block, key string) checkedSchema {
	e := b.node.find(key)
	if e.value == nil {
		return checkedSchema{}
	}
	if checked, ok := l.schemas[e.value]; ok {
		return checked
	}
	schema, survey := checkSchema(e.value.json())
	for _, f := range survey.problems {
		l.fail(e.locate(f.at), codeSchema, "%s%s: %s", b.path(key), f.at, f.message)
	}
	for _, f := range survey.advice[:min(len(survey.advice), maxDiagnostics)] {
		l.warn(e.locate(f.at), "SCHEMA_STRICT_ADVISORY", "%s%s: %s", b.path(key), f.at, f.message)
	}
	_, misfits, _ := schema.fill([]byte("{}"), false)
	for _, at := range misfits {
		l.warn(e.position, codeNoEffect, "%s: the default of %s has no effect, because it does not fit the schema", b.path(key), at)
	}
	l.schemas[e.value] = checkedSchema{schema, survey}
	return l.schemas[e.value]
}

// locate follows a JSON Pointer into the entry's value as far as it goes.
func (e entry) locate(p jsontext.Pointer) position {
	for key := range p.Tokens() {
		if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(e.value.items) {
			e = entry{position: e.value.items[i].position, value: e.value.items[i]}
		} else if next := e.value.find(key); next.value != nil {
			e = next
		} else {
			break
		}
	}
	return e.position
}

// checkStrict refuses a schema that model providers cannot enforce as they generate.
func (l *loader) checkStrict(b block) {
	key := "input_schema"
	if b.has("output_schema") {
		key = "output_schema"
	}
	if !b.has(key) {
		b.refuse("structured_output", codeMissing, "needs input_schema or output_schema")
	}
	if checked := l.schema(b, key); checked.schema != nil {
		for _, f := range checked.survey.strictProblems() {
			l.fail(b.node.find(key).locate(f.at), codeSchema, "%s%s: structured_output: strict %s", b.path(key), f.at, f.message)
		}
	}
}

func (s *survey) strictProblems() []finding {
	const maxOptional, maxOptionalUnions = 24, 16
	var found []finding
	if len(s.subschemas) == 0 || s.subschemas[0].body["type"] != "object" {
		found = append(found, finding{"", "needs type: object at the top"})
	}
	optional, unions := 0, 0
	for _, sub := range s.subschemas {
		if sub.isObject() && sub.body["additionalProperties"] != false {
			found = append(found, finding{sub.at, "needs additionalProperties: false on every object"})
		}
		for _, name := range []string{"minimum", "maximum"} {
			if sub.body[name] != nil {
				found = append(found, finding{sub.at.AppendToken(name), "does not allow " + name})
			}
		}
		o, u := sub.countOptional()
		optional, unions = optional+o, unions+u
	}
	if optional > maxOptional {
		found = append(found, finding{"", fmt.Sprintf("allows %d optional properties, not %d", maxOptional, optional)})
	}
	if unions > maxOptionalUnions {
		found = append(found, finding{"", fmt.Sprintf("allows %d optional properties with several types, not %d", maxOptionalUnions, unions)})
	}
	if s.recursesFrom("", map[jsontext.Pointer]bool{}) {
		found = append(found, finding{"", "does not allow a recursive $ref"})
	}
	return found[:min(len(found), maxViolations)]
}

func (sub subschema) isObject() bool {
	types, _ := sub.body["type"].([]any)
	return sub.body["type"] == "object" || slices.Contains(types, "object") || sub.body["properties"] != nil
}

func (sub subschema) countOptional() (optional, unions int) {
	properties, _ := sub.body["properties"].(map[string]any)
	names, _ := sub.body["required"].([]any)
	required := map[any]bool{}
	for _, name := range names {
		required[name] = true
	}
	for name, property := range properties {
		if required[name] {
			continue
		}
		optional++
		body, _ := property.(map[string]any)
		if types, _ := body["type"].([]any); len(types) > 1 || body["anyOf"] != nil || body["oneOf"] != nil {
			unions++
		}
	}
	return optional, unions
}

// recursesFrom follows the references inside a subschema. open is true for the
// subschemas on the way here, and false for those found free of recursion.
func (s *survey) recursesFrom(at jsontext.Pointer, open map[jsontext.Pointer]bool) bool {
	if onTheWay, seen := open[at]; seen {
		return onTheWay
	}
	open[at] = true
	for _, r := range s.references {
		if at.Contains(r.from) && s.recursesFrom(r.to, open) {
			return true
		}
	}
	open[at] = false
	return false
}
