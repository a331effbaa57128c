package secrets

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// edit replaces one token of a JSON value with a string.
type edit struct {
	span
	member
}

// member is a key's text and the offset of its object. For a value, object is -1.
type member struct {
	object int
	text   string
}

// edits finds the strings, keys and numbers to replace, in order.
func (r *Redactor) edits(raw jsonx.Raw, names found) ([]edit, error) {
	var edits []edit
	var open []int
	// taken counts the claims on each key that a redacted one could collide with.
	taken := map[member]int{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for {
		before := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			keepKeysApart(edits, taken)
			return edits, nil
		}
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		switch kind := token.Kind(); kind {
		case '{':
			open = append(open, end)
		case '}':
			open = open[:len(open)-1]
		case '"', '0':
			text := token.String()
			m := member{-1, r.Text(text)}
			if parent, count := decoder.StackIndex(decoder.StackDepth()); parent == '{' && count%2 == 1 {
				m.object = open[len(open)-1]
			}
			// Digits that only happen to be inside a longer number are not a leak.
			if m.text != text && (kind == '"' || m.text == Redacted) {
				edits = append(edits, edit{span{end - len(bytes.TrimLeft(raw[before:end], " \t\r\n,:")), end}, m})
				r.text(text, names)
			} else if m.object >= 0 && strings.Contains(text, Redacted) {
				taken[m] = 1
			}
		default:
		}
	}
}

// keepKeysApart numbers the redacted keys that would repeat another of their object's.
func keepKeysApart(edits []edit, taken map[member]int) {
	for i := range edits {
		e := &edits[i]
		if e.object < 0 {
			continue
		}
		for wanted := e.member; taken[e.member] > 0; {
			taken[wanted]++
			e.text = wanted.text + "#" + strconv.Itoa(taken[wanted])
		}
		taken[e.member] = 1
	}
}
