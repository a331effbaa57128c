package definition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Schema is a JSON Schema. Its JSON is the schema as written. A nil Schema accepts everything.
type Schema struct {
	raw       jsonx.Raw
	validator func() (*validator, error)
	skeleton  func() jsonx.Raw
	fields    func() *fields
}

// ParseSchema checks and compiles a schema. The error lists every problem.
func ParseSchema(raw jsonx.Raw) (*Schema, error) {
	s, survey := checkSchema(raw)
	if err := survey.err(); err != nil {
		return nil, err
	}
	return s, nil
}

// checkSchema returns the schema, or nil if the survey holds problems.
func checkSchema(raw jsonx.Raw) (*Schema, *survey) {
	v, survey := compileSchema(raw)
	if v == nil {
		return nil, survey
	}
	s := new(Schema)
	s.set(raw)
	s.validator = func() (*validator, error) { return v, nil }
	return s, survey
}

func (s *Schema) set(raw []byte) {
	s.raw = bytes.Clone(raw)
	s.skeleton = sync.OnceValue(func() jsonx.Raw { return skeletonOf(s.raw) })
	s.fields = sync.OnceValue(func() *fields { return fieldsOf(s.raw) })
	s.validator = sync.OnceValues(func() (*validator, error) {
		v, survey := compileSchema(s.raw)
		return v, survey.err()
	})
}

// MarshalJSON implements json.Marshaler.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.raw, nil }

// UnmarshalJSON takes a schema that has been checked before.
func (s *Schema) UnmarshalJSON(data []byte) error {
	s.set(data)
	return nil
}

// Raw returns the schema as written. The caller must not change it.
func (s *Schema) Raw() jsonx.Raw {
	if s == nil {
		return nil
	}
	return s.raw
}

// Declares reports whether the schema lists a top-level property.
func (s *Schema) Declares(property string) bool {
	return lookup(s.Raw(), []string{"properties", property}).Exists()
}

// Skeleton returns a value to fill in, such as {"level":"<low|high>","notes":[""]}.
// The caller must not change it.
func (s *Schema) Skeleton() jsonx.Raw {
	if s == nil {
		return jsonx.Raw("{}")
	}
	return s.skeleton()
}

// Unfilled reports whether v is the Skeleton, with its placeholders still in it.
func (s *Schema) Unfilled(v jsonx.Raw) bool {
	blank := s.Skeleton()
	if !holdsText(gjson.ParseBytes(blank)) {
		return false
	}
	want, _ := decodeInstance(blank)
	got, err := decodeInstance(v)
	return err == nil && reflect.DeepEqual(got, want)
}

// Validate returns the first 100 ways in which v breaks the schema, ordered by
// their place in v. A value that cannot be checked within the limits is one violation.
func (s *Schema) Validate(v jsonx.Raw) []Violation {
	if s == nil {
		return nil
	}
	validator, err := s.validator()
	if err != nil {
		return uncheckable(fmt.Errorf("the schema is not valid: %w", err))
	}
	instance, err := decodeInstance(v)
	if err != nil {
		return uncheckable(err)
	}
	return violationsOf(validator.validate(instance, len(v)))
}

// decodeInstance reads JSON into the form that the schema library takes, refusing
// the numbers and the nesting that would exhaust it.
func decodeInstance(raw jsonx.Raw) (any, error) {
	return readInstance(jsontext.NewDecoder(bytes.NewBuffer(raw), lenientJSON()...))
}

func readInstance(d *jsontext.Decoder) (any, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, errors.New("it is not JSON")
	}
	if d.StackDepth() > maxValueNesting {
		return nil, fmt.Errorf("it is nested more than %d levels deep", maxValueNesting)
	}
	switch token.Kind() {
	case '{':
		return readInstanceObject(d)
	case '[':
		return readInstanceList(d)
	case '"':
		return token.String(), nil
	case '0':
		number := token.String()
		if !jsonx.Tractable(number) {
			return nil, fmt.Errorf("the number %s has more than %d digits", shorten.Marked(number, 30), jsonx.MaxNumberSize)
		}
		return json.Number(number), nil
	case 'n':
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

func readInstanceObject(d *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, errors.New("it is not JSON")
		}
		name := token.String()
		// Paths read the first of two members, so checking the last would let the first through.
		if _, repeated := object[name]; repeated {
			return nil, fmt.Errorf("the key %q appears twice", shorten.Marked(name, 80))
		}
		if object[name], err = readInstance(d); err != nil {
			return nil, err
		}
	}
	_, err := d.ReadToken()
	return object, err
}

func readInstanceList(d *jsontext.Decoder) (any, error) {
	list := []any{}
	for d.PeekKind() != ']' {
		item, err := readInstance(d)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := d.ReadToken()
	return list, err
}

// instanceJSON undoes decodeInstance. jsonx alone would write a json.Number as text.
func instanceJSON(instance any) jsonx.Raw {
	switch v := instance.(type) {
	case json.Number:
		return jsonx.Raw(v)
	case []any:
		items := make([]jsonx.Raw, len(v))
		for i, item := range v {
			items[i] = instanceJSON(item)
		}
		return jsonx.Must(items)
	case map[string]any:
		members := make(map[string]jsonx.Raw, len(v))
		for name, member := range v {
			members[name] = instanceJSON(member)
		}
		return jsonx.Must(members)
	}
	return jsonx.Must(instance)
}

// pointer writes keys as a JSON Pointer.
func pointer(keys []string) string {
	var p jsontext.Pointer
	for _, key := range keys {
		p = p.AppendToken(key)
	}
	return string(p)
}
