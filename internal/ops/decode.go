package ops

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// CodeInvalidArguments is the code of a call whose arguments do not fit the declaration.
const CodeInvalidArguments = "invalid_arguments"

// MaxDepth is how deep objects and arrays may nest in arguments.
const MaxDepth = 128

// decoder fills an operation's input and collects everything wrong with the arguments.
type decoder struct {
	in  any
	key string
	// path leads to the value being decoded. It becomes text only for a note.
	path               []segment
	problems, warnings notes
	// closed is set inside an object in which nothing may be ignored.
	closed bool
}

// segment is a member's name, or a position in an array when index is not negative.
type segment struct {
	name  string
	index int
}

// decode always yields an input, filled as far as the arguments allow.
func (o *Operation) decode(args jsonx.Raw) *decoder {
	in := reflect.New(o.in)
	d := &decoder{in: in.Interface()}
	if args = bytes.TrimSpace(args); len(args) == 0 || string(args) == "null" {
		args = jsonx.Raw("{}")
	}
	if d.wellFormed(args) {
		d.value(gjson.ParseBytes(args), o.arguments(), rules{}, in.Elem())
	}
	return d
}

// Check validates arguments without a call, and returns them as the operation would
// understand them. It refuses one that Invoke would ignore with a warning. An error is a *fault.Error.
func (o *Operation) Check(args jsonx.Raw) (jsonx.Raw, error) {
	d := o.decode(args)
	for _, warning := range d.warnings.list() {
		d.problem("%s", warning)
	}
	if err := d.err(o.Name); err != nil {
		return nil, err
	}
	understood, err := json.Marshal(d.in, json.OmitZeroStructFields(true))
	if err != nil {
		return nil, fault.Invalid("Invalid arguments for %s: %v.", o.Name, err)
	}
	return understood, nil
}

// Decode reads an object that an argument carries as opaque JSON, by the rules of arguments, and returns its problems.
func Decode[T any](object jsonx.Raw) (*T, []string) {
	d := (&Operation{Spec: Spec{ReadOnly: true}, in: reflect.TypeFor[T]()}).decode(object)
	return d.in.(*T), d.problems.list()
}

// Validate reports what Invoke would refuse in the arguments. An error is a *fault.Error.
func (o *Operation) Validate(args jsonx.Raw) error { return o.decode(args).err(o.Name) }

func (d *decoder) err(operation string) error {
	if d.problems.count == 0 {
		return nil
	}
	problems := d.problems.list()
	return fault.Invalid("Invalid arguments for %s: %s. Correct them and call again.", operation, strings.Join(problems, "; ")).
		Coded(CodeInvalidArguments).
		With(struct {
			Problems []string `json:"problems"`
			Warnings []string `json:"warnings,omitzero"`
		}{problems, d.warnings.list()})
}

// wellFormed checks what gjson takes on trust: syntax, repeated names and depth.
func (d *decoder) wellFormed(data jsonx.Raw) bool {
	lenient := jsontext.AllowInvalidUTF8(true)
	if len(d.path)+bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > MaxDepth || !data.IsValid(lenient) {
		if err := explain(jsontext.NewDecoder(bytes.NewBuffer(data), lenient), MaxDepth-len(d.path)); err != nil {
			d.problem("%v", err)
			return false
		}
	}
	return true
}

// explain reads one value token by token, and says what is wrong with it.
func explain(tokens *jsontext.Decoder, maxDepth int) error {
	for {
		_, err := tokens.ReadToken()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Errorf("must not repeat the key %.60q", syntax.JSONPointer.LastToken())
		}
		switch {
		case err != nil:
			return fmt.Errorf("must be valid JSON (see byte %d)", tokens.InputOffset())
		case tokens.StackDepth() > maxDepth:
			return fmt.Errorf("must not nest more than %d levels deep", MaxDepth)
		case tokens.StackDepth() == 0:
			if _, err := tokens.ReadToken(); !errors.Is(err, io.EOF) {
				return errors.New("must be one JSON value")
			}
			return nil
		}
	}
}

func (d *decoder) value(v gjson.Result, s *shape, r rules, into reflect.Value) {
	// Models often write a nested object as a string of JSON.
	if v.Type == gjson.String && (s.typ == typeObject || s.typ == typeArray) {
		if inner := gjson.Parse(v.Str); typeOf(inner) == s.typ {
			text := strings.TrimSpace(v.Str)
			if !d.wellFormed(jsonx.Raw(text)) {
				return
			}
			v = gjson.Parse(text)
		}
	}
	if got := typeOf(v); s.typ != typeAny && got != s.typ && (s.typ != typeInteger || got != typeNumber) {
		d.problem("must be %s, not %s", withArticle(s.typ), withArticle(got))
		return
	}
	for into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch {
	case s.isStruct:
		outer := d.closed
		d.closed = outer || r.closed
		d.object(v, s, into)
		d.closed = outer
	case s.elem != nil && s.typ == typeArray:
		d.array(v, s, r, into)
	case s.elem != nil:
		d.dictionary(v, s, r, into)
	case into.Type() == reflect.TypeFor[jsonx.Raw]():
		into.SetBytes([]byte(v.Raw))
		d.limits(v, r)
	case s.typ == typeInteger:
		d.integer(v, r, into)
	default:
		d.leaf(v, r, into)
	}
}

func (d *decoder) object(v gjson.Result, s *shape, into reflect.Value) {
	type member struct{ name, raw string }
	given := make([]member, len(s.fields))
	for key, value := range v.ForEach {
		if value.Type == gjson.Null {
			continue
		}
		i, known := s.find(key.Str)
		if !known {
			d.unknown(key.Str, s)
			continue
		}
		m := member{key.Str, value.Raw}
		if earlier := given[i]; earlier.raw != "" {
			ignored := m
			if m.name != s.fields[i].name {
				m = earlier
			} else {
				ignored = earlier
			}
			if ignored.raw != m.raw && d.closed {
				d.problem("has both %.60q and %.60q, which mean the same", m.name, ignored.name)
			} else if ignored.raw != m.raw {
				d.warn(ignored.name, func() string { return fmt.Sprintf("was ignored, because %.60q means the same", m.name) })
			}
		}
		given[i] = m
	}
	for i, f := range s.fields {
		d.enter(segment{f.name, -1})
		switch {
		case given[i].raw != "" && f.index == nil:
			d.value(gjson.Parse(given[i].raw), f.shape, f.rules, reflect.ValueOf(&d.key).Elem())
		case given[i].raw != "":
			d.value(gjson.Parse(given[i].raw), f.shape, f.rules, fieldOf(into, f.index))
		case f.required:
			d.problem("is required")
		}
		d.leave()
	}
}

// fieldOf is FieldByIndex that fills in embedded pointers.
func fieldOf(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}

func (d *decoder) array(v gjson.Result, s *shape, r rules, into reflect.Value) {
	if !d.limits(v, r) {
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	for _, item := range v.ForEach {
		if d.problems.count > maxNotes {
			return
		}
		i := into.Len()
		into.Grow(1)
		into.SetLen(i + 1)
		d.enter(segment{index: i})
		d.value(item, s.elem, rules{enum: r.enum}, into.Index(i))
		d.leave()
	}
}

func (d *decoder) dictionary(v gjson.Result, s *shape, r rules, into reflect.Value) {
	if !d.limits(v, r) {
		return
	}
	t := into.Type()
	into.Set(reflect.MakeMap(t))
	for key, value := range v.ForEach {
		if value.Type == gjson.Null && s.elem.typ != typeAny {
			continue
		}
		item := reflect.New(t.Elem()).Elem()
		d.enter(segment{key.Str, -1})
		d.value(value, s.elem, rules{}, item)
		d.leave()
		into.SetMapIndex(reflect.ValueOf(key.Str).Convert(t.Key()), item)
	}
}

func (d *decoder) integer(v gjson.Result, r rules, into reflect.Value) {
	if v.Num != math.Trunc(v.Num) {
		d.problem("must be a whole number")
		return
	}
	if !d.limits(v, r) {
		return
	}
	n, err := strconv.ParseInt(v.Raw, 10, 64)
	if err != nil && math.Abs(v.Num) < 1<<53 { // Written as 5.0 or 5e3, and exact as a float.
		n, err = int64(v.Num), nil
	}
	switch {
	case err == nil && into.CanInt() && !into.OverflowInt(n):
		into.SetInt(n)
	case err == nil && into.CanUint() && n >= 0 && !into.OverflowUint(uint64(n)):
		into.SetUint(uint64(n))
	default:
		d.problem("is out of range")
	}
}

func (d *decoder) leaf(v gjson.Result, r rules, into reflect.Value) {
	if err := jsonx.Unmarshal([]byte(v.Raw), into.Addr().Interface()); err != nil {
		if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
			err = semantic.Err
		}
		d.problem("is not valid: %.200v", err)
		return
	}
	if r.enum != nil && v.Type == gjson.String && !slices.Contains(r.enum, v.Str) {
		d.problem("must be one of %s, not %.60q", strings.Join(r.enum, ", "), v.Str)
		return
	}
	d.limits(v, r)
}

// limits checks a number's value, a string's length or a container's count.
func (d *decoder) limits(v gjson.Result, r rules) bool {
	if r.min == nil && r.max == nil {
		return true
	}
	size, rule := v.Num, "must be %s %s"
	switch v.Type {
	case gjson.String:
		size, rule = float64(utf8.RuneCountInString(v.Str)), "must have a length of %s %s"
	case gjson.JSON:
		rule = "must have a count of %s %s"
		for range v.ForEach {
			size++
		}
	default:
	}
	switch {
	case r.min != nil && size < *r.min:
		d.problem(rule, "at least", strconv.FormatFloat(*r.min, 'f', -1, 64))
	case r.max != nil && size > *r.max:
		d.problem(rule, "at most", strconv.FormatFloat(*r.max, 'f', -1, 64))
	default:
		return true
	}
	return false
}

func typeOf(v gjson.Result) string {
	switch {
	case v.Type == gjson.String:
		return typeString
	case v.Type == gjson.Number:
		return typeNumber
	case v.IsBool():
		return typeBoolean
	case v.IsArray():
		return typeArray
	case v.IsObject():
		return typeObject
	}
	return "null"
}
