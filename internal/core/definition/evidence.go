package definition

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// EvidenceHash returns the hex SHA-256 of JSON.stringify(JSON.parse(v)), so that
// any JavaScript client can recompute it. An absent value hashes as {}.
func EvidenceHash(v jsonx.Raw) string {
	if len(v) == 0 {
		v = jsonx.Raw("{}")
	}
	w := stringifier{
		decoder: jsontext.NewDecoder(bytes.NewBuffer(v), lenientJSON()...),
		out:     make([]byte, 0, len(v)),
	}
	if w.value() != nil {
		w.out = v // Not JSON, so it has no other form.
	}
	return digest.Of(w.out)
}

type stringifier struct {
	decoder *jsontext.Decoder
	out     []byte
}

func (w *stringifier) value() error {
	kind := w.decoder.PeekKind()
	if kind == '{' || kind == '[' {
		return w.container(kind == '{')
	}
	raw, err := w.decoder.ReadValue()
	switch {
	case err != nil:
		return err
	case kind == '"':
		w.text(raw)
	case kind == '0':
		w.number(raw)
	default:
		w.out = append(w.out, raw...)
	}
	return nil
}

// member is an object's member in the output. Its rank is its name if that is
// an array index, which JavaScript lists first, and otherwise notAnIndex.
type member struct {
	rank       uint64
	start, end int
}

const notAnIndex = math.MaxUint32

func (w *stringifier) container(object bool) error {
	if err := w.delimiter(); err != nil {
		return err
	}
	var members []member
	for kind := w.decoder.PeekKind(); kind != '}' && kind != ']'; kind = w.decoder.PeekKind() {
		w.out = jsonx.AppendComma(w.out)
		start := len(w.out)
		if err := w.value(); err != nil {
			return err
		}
		if object {
			rank := indexRank(w.out[start+1 : len(w.out)-1])
			w.out = append(w.out, ':')
			if err := w.value(); err != nil {
				return err
			}
			members = append(members, member{rank, start, len(w.out)})
		}
	}
	w.reorder(members)
	return w.delimiter()
}

func (w *stringifier) delimiter() error {
	token, err := w.decoder.ReadToken()
	w.out = append(w.out, byte(token.Kind()))
	return err
}

func indexRank(name []byte) uint64 {
	if !isDigits(string(name)) || len(name) > 1 && name[0] == '0' {
		return notAnIndex
	}
	n, _ := strconv.ParseUint(string(name), 10, 32) // Out of range gives notAnIndex.
	return n
}

func (w *stringifier) reorder(members []member) {
	byRank := func(a, b member) int { return cmp.Compare(a.rank, b.rank) }
	if slices.IsSortedFunc(members, byRank) {
		return
	}
	base := members[0].start
	written := bytes.Clone(w.out[base:])
	w.out = w.out[:base]
	slices.SortStableFunc(members, byRank)
	for _, m := range members {
		w.out = append(jsonx.AppendComma(w.out), written[m.start-base:m.end-base]...)
	}
}

func (w *stringifier) number(raw []byte) {
	switch f, _ := strconv.ParseFloat(string(raw), 64); {
	case math.IsInf(f, 0):
		w.out = append(w.out, "null"...)
	case f == 0:
		w.out = append(w.out, '0')
	default:
		w.out = append(w.out, jsonx.Must(f)...)
	}
}

// text rewrites the escapes that JavaScript would not use. Unquoting the whole
// string would lose half a surrogate pair, which JavaScript keeps as an escape.
func (w *stringifier) text(raw []byte) {
	for {
		i := bytes.IndexByte(raw, '\\')
		if i < 0 {
			w.out = append(w.out, raw...)
			return
		}
		w.out, raw = append(w.out, raw[:i]...), raw[i:]
		size := 2
		switch raw[1] {
		case '/':
			w.out = append(w.out, '/')
		case 'u':
			size = w.unicodeEscape(raw)
		default:
			w.out = append(w.out, raw[:2]...)
		}
		raw = raw[size:]
	}
}

func (w *stringifier) unicodeEscape(raw []byte) (size int) {
	r, size := codeUnit(raw), 6
	if utf16.IsSurrogate(r) {
		pair := utf16.DecodeRune(r, codeUnit(raw[6:]))
		if pair <= 0xFFFF {
			w.out = fmt.Appendf(w.out, `\u%04x`, r)
			return size
		}
		r, size = pair, 12
	}
	quoted := jsonx.AppendQuoted(nil, string(r))
	w.out = append(w.out, quoted[1:len(quoted)-1]...)
	return size
}

// codeUnit reads the \uXXXX at the start of raw; 0 if there is none.
func codeUnit(raw []byte) rune {
	var unit [2]byte
	if !bytes.HasPrefix(raw, []byte(`\u`)) {
		return 0
	}
	_, _ = hex.Decode(unit[:], raw[2:6]) // The decoder has checked the digits.
	return rune(unit[0])<<8 | rune(unit[1])
}
