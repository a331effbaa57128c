package expression

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// value is nil, a bool, a string, a number, a []value, an *object, a time.Time, a time.Duration
// or a *time.Location; or a *jsonx.Tree, for a list or an object that is still as it was given. None ever changes.
type value = any

// object keeps its keys in the order in which they were first set.
type object struct {
	keys   []string
	values map[string]value
}

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

func (m *machine) set(o *object, key string, v value) {
	if o.values == nil {
		o.values = map[string]value{}
	}
	m.scan(len(key))
	if _, known := o.values[key]; !known {
		m.reserve(3 * elementBytes)
		o.keys = append(o.keys, key)
	}
	o.values[key] = v
}

func (m *machine) decode(t *jsonx.Tree) value {
	switch kind := t.Raw.Kind(); kind {
	case '{', '[':
		return t
	case '"':
		m.reserve(len(t.Raw))
		text, _ := jsontext.AppendUnquote(nil, t.Raw) // The only error reports invalid UTF-8, which it has replaced.
		return string(text)
	case '0':
		m.reserve(len(t.Raw))
		return number(t.Raw)
	case 'n':
		return nil
	default:
		return kind == 't'
	}
}

func (m *machine) encode(dst []byte, v value, depth int) []byte {
	m.descend(depth)
	before := len(dst)
	switch v := v.(type) {
	case []value:
		dst = append(dst, '[')
		for _, element := range v {
			dst = m.encode(jsonx.AppendComma(dst), element, depth+1)
		}
		return append(dst, ']')
	case *object:
		dst = append(dst, '{')
		for _, key := range v.keys {
			m.reserve(len(key))
			dst = m.encode(jsonx.AppendName(dst, key), v.values[key], depth+1)
		}
		return append(dst, '}')
	case *jsonx.Tree:
		dst = append(dst, v.Raw...)
	case number:
		dst = append(dst, v...)
	case nil, bool:
		dst = append(dst, m.print(v)...)
	default:
		dst = jsonx.AppendQuoted(dst, m.print(v))
	}
	if m.reserve(len(dst) - before); len(dst) > MaxResultBytes {
		fail("it gives more than %d MiB", MaxResultBytes>>20)
	}
	return dst
}

// print returns text as it is, and a list or an object as JSON.
func (m *machine) print(v value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		if v {
			return "true"
		}
		return "false"
	case string:
		return v
	case number:
		return string(v)
	case time.Time:
		return v.Format(timeLayout)
	case time.Duration:
		return v.String()
	case *time.Location:
		return v.String()
	default:
		return string(m.encode(nil, v, 0))
	}
}

// show words a value for a message.
func (m *machine) show(v value) string {
	const most = 80
	switch v := v.(type) {
	case *jsonx.Tree:
		return shorten.Marked(string(v.Raw[:min(len(v.Raw), 5*most)]), most)
	case string:
		return string(jsonx.AppendQuoted(nil, shorten.Marked(v, most)))
	default:
		return shorten.Marked(m.print(v), most)
	}
}

func (m *machine) want(what string, got value) { fail("expected %s, and found %s", what, m.show(got)) }

func is[T any](m *machine, what string, v value) T {
	typed, ok := v.(T)
	if !ok {
		m.want(what, v)
	}
	return typed
}

func (m *machine) boolean(v value) bool { return is[bool](m, "true or false", v) }

// text pays for reading the text once.
func (m *machine) text(v value) string {
	text := is[string](m, "text", v)
	m.scan(len(text))
	return text
}

func (m *machine) built(text string) value {
	m.reserve(len(text))
	return text
}

func isList(v value) bool {
	t, given := v.(*jsonx.Tree)
	_, built := v.([]value)
	return built || given && t.Raw.Kind() == '['
}

func isObject(v value) bool {
	t, given := v.(*jsonx.Tree)
	_, built := v.(*object)
	return built || given && t.Raw.Kind() == '{'
}

// open pays for looking into a tree. The size of a large one is paid for once, by whoever gave it.
func (m *machine) open(t *jsonx.Tree) *jsonx.Tree {
	if m.spend(8); !t.Large() {
		m.scan(len(t.Raw))
	}
	return t
}

func (m *machine) list(v value) []value {
	t, given := v.(*jsonx.Tree)
	if !given || !isList(t) {
		return is[[]value](m, "a list", v)
	}
	if list, ok := m.lists[t]; ok {
		return list
	}
	elements := m.open(t).Elements()
	list := m.newList(len(elements))
	for i := range elements {
		list = append(list, m.decode(&elements[i]))
	}
	if m.lists == nil {
		m.lists = map[*jsonx.Tree][]value{}
	}
	m.reserve(2 * elementBytes)
	m.lists[t] = list
	return list
}

func (m *machine) newList(room int) []value {
	m.reserveEach(room, elementBytes)
	return make([]value, 0, room)
}

func (m *machine) object(v value) *object {
	t, given := v.(*jsonx.Tree)
	if !given || !isObject(t) {
		return is[*object](m, "an object", v)
	}
	o := new(object)
	m.scan(len(t.Raw))
	for key, raw := range jsonx.Members(t.Raw) {
		m.reserve(len(key))
		m.set(o, key, m.decode(jsonx.NewTree(raw)))
	}
	return o
}

// key returns a value as an object's key.
func (m *machine) key(v value) string {
	if isList(v) || isObject(v) {
		m.want("text as a key", v)
	}
	return m.print(v)
}

// count returns a list's length, without decoding it.
func (m *machine) count(list value) int {
	if t, given := list.(*jsonx.Tree); given {
		return len(m.open(t).Elements())
	}
	return len(m.list(list))
}

// member returns what an object has under a key, or a list at an index, which counts from the end if it is negative.
func (m *machine) member(v, key value) (_ value, ok bool) {
	t, given := v.(*jsonx.Tree)
	if _, isIndex := key.(number); isIndex && isList(v) {
		i, n := m.integer(key), m.count(v)
		if i < 0 {
			i += n
		}
		switch {
		case i < 0 || i >= n:
			return nil, false
		case given:
			return m.decode(&t.Elements()[i]), true
		}
		return m.list(v)[i], true
	}
	if !isObject(v) {
		return nil, false
	}
	name := m.key(key)
	if m.scan(len(name)); !given {
		v, ok = m.object(v).values[name]
		return v, ok
	}
	if t = m.open(t).Member(name); t == nil {
		return nil, false
	}
	return m.decode(t), true
}

// equal compares numbers by their values, and objects whatever their key order. Values of different kinds differ.
func (m *machine) equal(a, b value, depth int) bool {
	m.descend(depth)
	switch {
	case isList(a):
		return isList(b) && slices.EqualFunc(m.list(a), m.list(b), func(x, y value) bool { return m.equal(x, y, depth+1) })
	case isObject(a) && isObject(b):
		x, y := m.object(a), m.object(b)
		return len(x.keys) == len(y.keys) && !slices.ContainsFunc(x.keys, func(key string) bool {
			m.scan(len(key))
			other, ok := y.values[key]
			return !ok || !m.equal(x.values[key], other, depth+1)
		})
	}
	if order, ok := m.order(a, b); ok {
		return order == 0
	}
	return a == b
}

// order compares two numbers, texts, times or durations.
func (m *machine) order(a, b value) (order int, ok bool) {
	switch a := a.(type) {
	case number:
		if b, ok := b.(number); ok {
			return m.compareNumbers(a, b), true
		}
	case string:
		if b, ok := b.(string); ok {
			m.scan(min(len(a), len(b)))
			return strings.Compare(a, b), true
		}
	case time.Time:
		if b, ok := b.(time.Time); ok {
			return a.Compare(b), true
		}
	case time.Duration:
		if b, ok := b.(time.Duration); ok {
			return cmp.Compare(a, b), true
		}
	}
	return 0, false
}

func (m *machine) compare(a, b value) int {
	order, ok := m.order(a, b)
	if !ok {
		fail("cannot compare %s with %s", m.show(a), m.show(b))
	}
	return order
}
