package secrets

import (
	"encoding/hex"
	"html"
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
)

// coding is a way to disguise text. Encoders differ in which characters they escape, so no
// list of spellings could be complete: the text is decoded instead, and searched again.
type coding struct {
	// lead is the byte at which an escape is recognised.
	lead byte
	// read returns the escape whose lead is text[at], and what it stands for. For none, the span is empty.
	read func(text string, at int) (span, string)
	// plus says that + may stand for a space.
	plus bool
}

var (
	escapings = []coding{{'\\', readBackslash, false}, {'%', readPercent, true}, {'&', readEntity, false}}
	wrapping  = coding{'\n', readWrap, false}
)

func (c coding) escapes(text string) iter.Seq2[span, string] {
	return func(yield func(span, string) bool) {
		for at := 0; ; {
			i := strings.IndexByte(text[at:], c.lead)
			if i < 0 {
				return
			}
			s, plain := c.read(text, at+i)
			if s.end > s.start && !yield(s, plain) {
				return
			}
			at = max(at+i+1, s.end)
		}
	}
}

// decode reports false when text has no escape.
func (c coding) decode(text string) (string, bool) {
	var out strings.Builder
	done := 0
	for s, plain := range c.escapes(text) {
		if done == 0 {
			out.Grow(len(text))
		}
		out.WriteString(text[done:s.start])
		out.WriteString(plain)
		done = s.end
	}
	if done == 0 {
		return "", false
	}
	out.WriteString(text[done:])
	return out.String(), true
}

// locate turns spans of the decoded text, which are in order and apart, into spans of text.
func (c coding) locate(text string, spans []span) []span {
	starts, ends, shift := 0, 0, 0
	for s, plain := range c.escapes(text) {
		from := s.start - shift
		to := from + len(plain)
		for ; starts < len(spans) && spans[starts].start < to; starts++ {
			spans[starts].start = min(spans[starts].start+shift, s.start)
		}
		for ; ends < len(spans) && spans[ends].end <= to; ends++ {
			if spans[ends].end <= from {
				spans[ends].end += shift
			} else {
				spans[ends].end = s.end
			}
		}
		shift = s.end - to
	}
	for ; starts < len(spans); starts++ {
		spans[starts].start += shift
	}
	for ; ends < len(spans); ends++ {
		spans[ends].end += shift
	}
	return spans
}

// hexAt returns the n bytes that are written in hex at text[at:], or nil.
func hexAt(text string, at, n int) []byte {
	if at+2*n > len(text) {
		return nil
	}
	decoded, err := hex.DecodeString(text[at : at+2*n])
	if err != nil {
		return nil
	}
	return decoded
}

func readPercent(text string, at int) (span, string) {
	if b := hexAt(text, at+1, 1); b != nil {
		return span{at, at + 3}, string(b)
	}
	return span{}, ""
}

// readBackslash reads the escapes of JSON, and of string literals in common languages and shells.
func readBackslash(text string, at int) (span, string) {
	var units []uint16
	end := at
	for len(units) < 2 && strings.HasPrefix(text[end:], `\u`) {
		b := hexAt(text, end+2, 2)
		if b == nil {
			break
		}
		units, end = append(units, uint16(b[0])<<8|uint16(b[1])), end+6
		if !utf16.IsSurrogate(rune(units[0])) {
			break
		}
	}
	if units != nil {
		return span{at, end}, string(utf16.Decode(units))
	}
	if at+1 < len(text) && strings.IndexByte(punctuation, text[at+1]) >= 0 {
		return span{at, at + 2}, text[at+1 : at+2]
	}
	c, multibyte, rest, err := strconv.UnquoteChar(text[at:], 0)
	switch s := (span{at, len(text) - len(rest)}); {
	case err != nil:
		return span{}, ""
	case multibyte:
		return s, string(c)
	default:
		return s, string([]byte{byte(c)})
	}
}

const (
	punctuation = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	entityBytes = 12
	// wrapColumns is less than any width at which base64 is wrapped: those are 60, 64 and 76.
	wrapColumns = 48
	base64Bytes = nameCharacters + "+/-"
)

func readEntity(text string, at int) (span, string) {
	entity := text[at:min(len(text), at+entityBytes)]
	entity = entity[:strings.IndexByte(entity, ';')+1]
	if plain := html.UnescapeString(entity); plain != entity && strings.LastIndexByte(entity, '&') == 0 {
		return span{at, at + len(entity)}, plain
	}
	return span{}, ""
}

// readWrap reads a line break inside base64, with the next line's indentation.
func readWrap(text string, at int) (span, string) {
	before := strings.TrimSuffix(text[:at], "\r")
	if !wraps(before) {
		return span{}, ""
	}
	return span{len(before), len(text) - len(strings.TrimLeft(text[at+1:], " \t"))}, ""
}

func wraps(line string) bool {
	return len(line) >= wrapColumns && strings.TrimRight(line[len(line)-wrapColumns:], base64Bytes) == ""
}
