package jsonx

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Members yields an object's names and values in order, and nothing for any other value.
func Members(object Raw) iter.Seq2[string, Raw] {
	return func(yield func(string, Raw) bool) {
		if object.Kind() != '{' {
			return
		}
		// A bytes.Buffer is read in place, so the values are slices of object.
		dec := jsontext.NewDecoder(bytes.NewBuffer(object), options)
		if _, err := dec.ReadToken(); err != nil {
			return
		}
		for dec.PeekKind() == '"' {
			token, err := dec.ReadToken()
			if err != nil {
				return
			}
			name := token.String()
			value, err := dec.ReadValue()
			end := int(dec.InputOffset())
			if err != nil || !yield(name, object[end-len(value):end:end]) {
				return
			}
		}
	}
}

// Elements returns a list's values, as slices of it, and nothing for any other value.
func Elements(list Raw) (elements []Raw) {
	if list.Kind() != '[' {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(list), options)
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		var value Raw
		if value, err = dec.ReadValue(); err == nil {
			end := int(dec.InputOffset())
			elements = append(elements, list[end-len(value):end:end])
		}
	}
	return elements
}

// Member returns the value of one name in an object, or nil.
func Member(object Raw, name string) Raw {
	for key, value := range Members(object) {
		if key == name {
			return value
		}
	}
	return nil
}

// Pair is one member of an object.
type Pair struct {
	Name  string
	Value Raw
}

// Object writes the pairs in order, leaving out those whose value is nil.
func Object(pairs ...Pair) Raw { return Extend(Raw("{}"), pairs...) }

// Extend returns a copy of a compact object with the pairs at its end, but for those whose
// value is nil. It does not read the object, which must not have their names already.
func Extend(object Raw, pairs ...Pair) Raw {
	size := len(object)
	for _, p := range pairs {
		size += len(p.Name) + len(p.Value) + 4
	}
	out := append(make(Raw, 0, size), object[:len(object)-1]...)
	for _, p := range pairs {
		if p.Value != nil {
			out = append(AppendName(out, p.Name), p.Value...)
		}
	}
	return append(out, '}')
}

// Set returns a copy of an object in which name has the value, keeping the
// order of the other names. A nil value removes the name. Anything but an object counts as {}.
func Set(object Raw, name string, value Raw) Raw { return with(object, Pair{name, value}) }

// Merge is Set for each member of patch, where null removes the name.
func Merge(object, patch Raw) Raw {
	var changes []Pair
	for name, value := range Members(patch) {
		if value.Kind() == 'n' {
			value = nil
		}
		changes = append(changes, Pair{name, value})
	}
	return with(object, changes...)
}

func with(object Raw, changes ...Pair) Raw {
	place := make(map[string]int, len(changes))
	for i, c := range changes {
		place[c.Name] = i
	}
	var pairs []Pair
	for name, value := range Members(object) {
		if i, ok := place[name]; ok {
			value, changes[i].Value = changes[i].Value, nil
		}
		pairs = append(pairs, Pair{name, value})
	}
	return Object(append(pairs, changes...)...)
}
