package ops

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// The types of JSON Schema.
const (
	typeAny     = ""
	typeString  = "string"
	typeBoolean = "boolean"
	typeInteger = "integer"
	typeNumber  = "number"
	typeArray   = "array"
	typeObject  = "object"
)

// shape is how a Go type looks in JSON. Decoding and schemas both read it, so they cannot disagree.
type shape struct {
	typ, format string
	// isStruct says that fields describes the members, even when there are none.
	isStruct bool
	fields   []*field
	// elem describes a slice's items or a map's values.
	elem *shape
}

// field is a member of a struct, with the rules in its tags.
type field struct {
	name, doc string
	aliases   []string
	// index leads to the Go field. It is nil for the idempotency key, which the registry keeps.
	index    []int
	shape    *shape
	required bool
	unlisted bool
	// usually is the type that the schema gives an argument which takes any.
	usually string
	// nullable marks a reply's member that is written as null when it has no value.
	nullable bool
	rules
}

// rules limit a value. On an array, enum applies to the items.
type rules struct {
	enum     []string
	min, max *float64
	closed   bool
}

func (f *field) argument() Argument {
	arg := Argument{Name: f.name, Doc: f.doc, Aliases: f.aliases, Type: f.shape.typ, Required: f.required}
	if f.shape.typ == typeArray && f.shape.elem != nil {
		arg.Items = f.shape.elem.typ
	}
	for _, member := range f.shape.fields {
		arg.Fields = append(append(arg.Fields, member.name), member.aliases...)
	}
	return arg
}

// find returns the position of the field that name means. Declared names come
// before their other spellings, and those before aliases.
func (s *shape) find(name string) (int, bool) {
	i := slices.IndexFunc(s.fields, func(f *field) bool { return f.name == name })
	if i < 0 {
		spelled := func(known string) bool { return sameWords(known, name) }
		if i = slices.IndexFunc(s.fields, func(f *field) bool { return spelled(f.name) }); i < 0 {
			i = slices.IndexFunc(s.fields, func(f *field) bool { return slices.ContainsFunc(f.aliases, spelled) })
		}
	}
	return i, i >= 0
}

// sameWords reports whether two names differ only in case and underscores.
func sameWords(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, "_"), strings.TrimLeft(b, "_")
		if a == "" || b == "" {
			return a == b
		}
		if !strings.EqualFold(a[:1], b[:1]) {
			return false
		}
		a, b = a[1:], b[1:]
	}
}

// shaper builds shapes. It remembers structs, so a recursive type ends.
type shaper struct {
	// reply describes what encoding writes, where otherwise it is what decoding takes.
	reply bool
	// complete lists the unlisted fields too.
	complete bool
	structs  map[reflect.Type]*shape
}

func argumentShape(t reflect.Type, complete bool) *shape {
	return (&shaper{complete: complete, structs: map[reflect.Type]*shape{}}).tagged(t, "")
}

func replyShape(t reflect.Type) *shape {
	return (&shaper{reply: true, complete: true, structs: map[reflect.Type]*shape{}}).tagged(t, "")
}

// tagged builds the shape of t. The type tag speaks for the innermost value that Go's type leaves open.
func (b *shaper) tagged(t reflect.Type, typeTag string) *shape {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	pointer := reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[jsonx.Raw]() && !b.reply:
		return open(cmp.Or(typeTag, typeObject))
	case t == reflect.TypeFor[stamp.Time]():
		return &shape{typ: typeString, format: "date-time"}
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), pointer.Implements(reflect.TypeFor[json.UnmarshalerFrom]()),
		b.reply && (pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[json.MarshalerTo]())):
		return open(typeTag)
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), t == reflect.TypeFor[[]byte]():
		return &shape{typ: typeString}
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return &shape{typ: typeString}
	case t.Kind() == reflect.Bool:
		return &shape{typ: typeBoolean}
	case zero.CanInt(), zero.CanUint():
		return &shape{typ: typeInteger}
	case zero.CanFloat():
		return &shape{typ: typeNumber}
	case t.Kind() == reflect.Slice:
		return &shape{typ: typeArray, elem: b.tagged(t.Elem(), typeTag)}
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return &shape{typ: typeObject, elem: b.tagged(t.Elem(), typeTag)}
	case t.Kind() == reflect.Struct:
		s := b.structs[t]
		if s == nil {
			s = &shape{typ: typeObject, isStruct: true}
			b.structs[t] = s
			b.addFields(s, t, nil)
		}
		return s
	}
	return open(typeTag)
}

func open(typeTag string) *shape {
	if typeTag == "any" {
		return &shape{typ: typeAny}
	}
	return &shape{typ: typeTag}
}

func (b *shaper) addFields(s *shape, t reflect.Type, prefix []int) {
	for sf := range t.Fields() {
		name, options, _ := strings.Cut(sf.Tag.Get("json"), ",")
		index := slices.Concat(prefix, sf.Index)
		if name == "" && (sf.Anonymous || strings.Contains(options, "embed")) {
			inner := sf.Type
			if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			if inner.Kind() == reflect.Struct {
				b.addFields(s, inner, index)
			}
			continue
		}
		if name == "-" || !sf.IsExported() {
			continue
		}
		f := &field{
			name:     cmp.Or(name, sf.Name),
			doc:      sf.Tag.Get("doc"),
			aliases:  listTag(sf, "alias"),
			index:    index,
			shape:    b.tagged(sf.Type, sf.Tag.Get("type")),
			usually:  sf.Tag.Get("usually"),
			required: sf.Tag.Get("required") == "true",
			unlisted: sf.Tag.Get("unlisted") == "true" && !b.complete,
			rules:    rules{enum: listTag(sf, "enum"), min: numberTag(sf, "min"), max: numberTag(sf, "max"), closed: sf.Tag.Get("closed") == "true"},
		}
		if b.reply {
			// The rules of a struct that is also an argument bind only what callers send.
			f.required, f.rules = false, rules{}
			f.nullable = !strings.Contains(options, "omit") && (sf.Type.Kind() == reflect.Pointer || sf.Type == reflect.TypeFor[jsonx.Raw]())
		}
		// As in Go, the shallower of two fields with one name hides the other.
		switch i := slices.IndexFunc(s.fields, func(other *field) bool { return other.name == f.name }); {
		case i < 0:
			s.fields = append(s.fields, f)
		case len(index) < len(s.fields[i].index):
			s.fields[i] = f
		}
	}
}

func listTag(sf reflect.StructField, key string) []string {
	if text := sf.Tag.Get(key); text != "" {
		return strings.Split(text, ",")
	}
	return nil
}

func numberTag(sf reflect.StructField, key string) *float64 {
	text, ok := sf.Tag.Lookup(key)
	if !ok {
		return nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic(fmt.Sprintf("ops: the %s tag of %s is not a number", key, sf.Name))
	}
	return &n
}
