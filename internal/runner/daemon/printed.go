package daemon

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// lastObject returns the last JSON object that starts a line of text and is not
// inside another value, or nil. If a broken one follows it, that is an error:
// what was printed earlier is not the result. It reads each byte about once.
func lastObject(text []byte) (last jsonx.Raw, broken error) {
	decoder := new(jsontext.Decoder)
	line, brokenIndent := 0, 0
	for text = bytes.TrimPrefix(text, []byte("\uFEFF")); len(text) > 0; _, text, _ = bytes.Cut(text, []byte("\n")) {
		line++
		indent := len(text) - len(trimIndent(text))
		for text = trimIndent(text); bytes.HasPrefix(text, []byte("{")); text = trimIndent(text) {
			meant := last != nil || startsWith(text[1:], `"`)
			object, err := readObject(decoder, text)
			if text = text[len(object):]; err == nil && startsWith(text, ",]}") {
				err = errors.New("it is part of a larger value")
			}
			switch {
			case broken != nil && indent > brokenIndent:
			case err == nil:
				last, broken = object, nil
			case meant:
				broken, brokenIndent = fmt.Errorf("the last object that it printed, on line %d, cannot be used: %w", line, err), indent
			}
			if line += bytes.Count(object, []byte("\n")); err != nil {
				break
			}
		}
	}
	if broken != nil {
		return nil, broken
	}
	return last, nil
}

// readObject returns the object that text starts with, or as much of it as is JSON.
func readObject(decoder *jsontext.Decoder, text []byte) (_ jsonx.Raw, err error) {
	decoder.Reset(bytes.NewBuffer(text))
	for err == nil && (decoder.InputOffset() == 0 || decoder.StackDepth() > 0) {
		_, err = decoder.ReadToken()
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err // The rest quotes keys, cut short.
	}
	return text[:decoder.InputOffset()], err
}

func trimIndent(text []byte) []byte { return bytes.TrimLeft(text, " \t\r") }

// startsWith reports whether text's first character after white space is one of chars.
func startsWith(text []byte, chars string) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && bytes.ContainsAny(text[:1], chars)
}
