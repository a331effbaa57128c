package definition

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// maxFilledBytes bounds what defaults add to a value, which a long list would otherwise multiply.
const maxFilledBytes = 1 << 20

// Fill gives each optional field that v lacks its default, at any depth. A default that
// the schema itself would refuse is left out. A value that needs none is returned as it is.
func (s *Schema) Fill(v jsonx.Raw) (jsonx.Raw, []Violation) {
	filled, _, violations := s.fill(v, true)
	return filled, violations
}

// fill also returns the places whose defaults were left out. With deep, defaults are filled in too.
func (s *Schema) fill(v jsonx.Raw, deep bool) (_ jsonx.Raw, misfits []string, _ []Violation) {
	if s == nil || !bytes.Contains(s.raw, []byte(`"default"`)) {
		return v, nil, nil
	}
	unfit := map[*fields]bool{}
	for {
		f := filler{deep: deep, unfit: unfit, used: map[jsontext.Pointer]*fields{}}
		filled := jsonx.Raw(f.write(nil, gjson.ParseBytes(v), []*fields{s.fields()}, ""))
		if f.added > maxFilledBytes {
			return v, nil, uncheckable(fmt.Errorf("its defaults would add more than %d MiB", maxFilledBytes>>20))
		}
		if len(f.used) == 0 {
			return v, misfits, nil
		}
		violations, known := s.Validate(filled), len(unfit)
		for _, violation := range violations {
			for at := jsontext.Pointer(violation.InstancePath); at != ""; at = at.Parent() {
				if schema := f.used[at]; schema != nil && !unfit[schema] {
					unfit[schema], misfits = true, append(misfits, string(at))
				}
			}
		}
		switch {
		case len(unfit) > known:
		case len(violations) > 0 && len(violations) > len(s.Validate(v)):
			return v, misfits, nil
		default:
			return filled, misfits, nil
		}
	}
}

type filler struct {
	deep  bool
	unfit map[*fields]bool
	// open holds the defaults being written, none of which goes inside itself.
	open []*fields
	// used holds the schema whose default went to each place.
	used  map[jsontext.Pointer]*fields
	added int
}

func (f *filler) write(dst []byte, v value, schemas []*fields, at jsontext.Pointer) []byte {
	if v.Type != gjson.JSON || len(schemas) == 0 || f.added > maxFilledBytes || strings.Count(string(at), "/") > maxValueNesting {
		return append(dst, v.Raw...)
	}
	schemas = applying(schemas, false)
	if v.IsObject() {
		return f.object(dst, v, schemas, at)
	}
	items := inner(schemas, func(s *fields) *fields { return s.items })
	dst = append(dst, '[')
	for i, item := range v.Array() {
		dst = f.write(jsonx.AppendComma(dst), item, items, at.AppendToken(strconv.Itoa(i)))
	}
	return append(dst, ']')
}

func (f *filler) object(dst []byte, v value, schemas []*fields, at jsontext.Pointer) []byte {
	member := func(name string) []*fields { return inner(schemas, func(s *fields) *fields { return s.members[name] }) }
	settled := map[string]bool{}
	dst = append(dst, '{')
	for name, given := range v.ForEach {
		settled[name.Str] = true
		dst = f.write(append(append(jsonx.AppendComma(dst), name.Raw...), ':'), given, member(name.Str), at.AppendToken(name.Str))
	}
	for _, s := range schemas {
		for _, name := range s.required {
			settled[name] = true
		}
	}
	for _, s := range schemas {
		for _, name := range s.names {
			if settled[name] {
				continue
			}
			settled[name] = true
			own := applying(member(name), false)
			if i := slices.IndexFunc(own, f.hasDefault); i >= 0 {
				dst = f.fallback(jsonx.AppendName(dst, name), own[i], own, at.AppendToken(name))
			}
		}
	}
	return append(dst, '}')
}

func (f *filler) hasDefault(s *fields) bool {
	return s.fallback.Exists() && !f.unfit[s] && !slices.Contains(f.open, s)
}

func (f *filler) fallback(dst []byte, from *fields, schemas []*fields, at jsontext.Pointer) []byte {
	f.used[at], f.added = from, f.added+len(at)+len(from.fallback.Raw)
	if !f.deep {
		schemas = nil
	}
	f.open = append(f.open, from)
	dst = f.write(dst, from.fallback, schemas, at)
	f.open = f.open[:len(f.open)-1]
	return dst
}

// inner returns what the schemas have for one part of a value.
func inner(schemas []*fields, part func(*fields) *fields) (found []*fields) {
	for _, s := range schemas {
		if p := part(s); p != nil {
			found = append(found, p)
		}
	}
	return found
}

// Fill gives an answer that fits the step's schemas the defaults of each, unless the other would refuse them.
func (s *Step) Fill(answer jsonx.Raw) (jsonx.Raw, []Violation) {
	for _, pair := range [][2]*Schema{{s.InputSchema, s.OutputSchema}, {s.OutputSchema, s.InputSchema}} {
		filled, violations := pair[0].Fill(answer)
		if violations != nil {
			return answer, violations
		}
		if !bytes.Equal(filled, answer) && pair[1].Validate(filled) == nil {
			answer = filled
		}
	}
	return answer, nil
}
