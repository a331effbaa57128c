package definition

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const literalKey = "$literal"

// InputMap builds a call's input from a run's values. Its JSON is as written.
type InputMap struct{ raw jsonx.Raw }

// MarshalJSON implements json.Marshaler.
func (m *InputMap) MarshalJSON() ([]byte, error) { return m.raw, nil }

// UnmarshalJSON implements json.Unmarshaler.
func (m *InputMap) UnmarshalJSON(data []byte) error {
	m.raw = bytes.Clone(data)
	return nil
}

// Resolve returns the input, in the map's key order, without the keys whose path has no value.
// A nil map gives nil.
func (m *InputMap) Resolve(s Scope) jsonx.Raw {
	if m == nil {
		return nil
	}
	return appendInput(nil, gjson.ParseBytes(m.raw), s)
}

func appendInput(dst []byte, mapping value, s Scope) []byte {
	dst = append(dst, '{')
	for key, source := range mapping.ForEach {
		if source.Type == gjson.String {
			if v := resourcePath(source.Str).resolve(s); v.Exists() {
				dst = append(jsonx.AppendName(dst, key.Str), v.Raw...)
			}
		} else if literal := descend(source, literalKey); literal.Exists() {
			dst = append(jsonx.AppendName(dst, key.Str), literal.Raw...)
		} else if source.IsObject() {
			dst = appendInput(jsonx.AppendName(dst, key.Str), source, s)
		}
	}
	return append(dst, '}')
}
