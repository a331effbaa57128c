package engine

import (
	"bytes"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Reveal runs prepare, which builds a call, with callbacks.<step> reading what address gives.
// At all other times it reads a stand-in, so no card, prompt or stored value can hold the credential.
func (t *Turn) Reveal(address func(Task) string, prepare func()) {
	before := t.address
	t.address = address
	prepare()
	t.address = before
}

func (t *Turn) callback(step *definition.Step) jsonx.Raw {
	switch {
	case step.Wait == nil || !step.Wait.Callback:
		return nil
	case t.address == nil:
		return jsonx.Must("[callback address of " + step.Name + "]")
	default:
		return jsonx.Must(t.address(t.State.Task(step)))
	}
}

// revealed returns what a gate pinned, with the addresses in place of their stand-ins. build makes the same value afresh.
func (t *Turn) revealed(pinned jsonx.Raw, build func() jsonx.Raw) jsonx.Raw {
	if t.address == nil {
		return pinned
	}
	var shown jsonx.Raw
	t.Reveal(nil, func() { shown = build() })
	return substitute(pinned, shown, build())
}

// substitute changes only the parts that differ by an address. Text that merely looks like a stand-in stays text.
func substitute(pinned, shown, whole jsonx.Raw) jsonx.Raw {
	switch {
	case bytes.Equal(shown, whole):
	case pinned.Kind() == '{' && shown.Kind() == '{' && whole.Kind() == '{':
		var members []jsonx.Pair
		for name, value := range jsonx.Members(pinned) {
			members = append(members, jsonx.Pair{Name: name, Value: substitute(value, jsonx.Member(shown, name), jsonx.Member(whole, name))})
		}
		return jsonx.Object(members...)
	case shown != nil && bytes.Equal(pinned, jsonx.Must(shown)):
		return whole
	}
	return pinned
}
