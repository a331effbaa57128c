// Package jsonx fixes how Stepwell reads and writes JSON, so that users' values
// stay as sent: key order, big integers and "<" all survive a round trip.
package jsonx

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Raw is one JSON value of a user's own, kept as its bytes. Nil means absent.
type Raw = jsontext.Value

// JavaScript clients can send half a surrogate pair, which is no reason to lose their text.
var options = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),
	jsontext.PreserveRawStrings(true),
	json.Deterministic(true),
)

// Marshal writes v compactly. Nil slices and maps become [] and {}.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, options) }

// Must is Marshal for values that cannot fail to encode: our own types, holding checked JSON.
func Must(v any) Raw {
	data, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// Unmarshal reads data into v. Names are case-sensitive, and a repeated name is an error.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, options) }
