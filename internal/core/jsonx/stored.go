package jsonx

import (
	"errors"

	"github.com/go-json-experiment/json"
)

var storedOptions = json.JoinOptions(options, json.RejectUnknownMembers(true))

// UnmarshalStored is Unmarshal for our own stored data. It refuses a member that v has no
// field for, since acting without it could be wrong, and writing v back would drop it.
func UnmarshalStored(data []byte, v any) error { return json.Unmarshal(data, v, storedOptions) }

// UnknownMember returns the JSON pointer of the member for which UnmarshalStored failed, if that is why.
func UnknownMember(err error) (pointer string, ok bool) {
	if e, semantic := errors.AsType[*json.SemanticError](err); semantic && errors.Is(err, json.ErrUnknownName) {
		return string(e.JSONPointer), true
	}
	return "", false
}
