package secrets

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf16"
)

const (
	sieveBits = 16
	// layers is how many escapings may lie on top of each other, besides that of a JSON value's own strings.
	layers = 2
)

// form is one spelling of a named value.
type form struct{ text, name string }

// matcher finds a fixed set of values. It is immutable once filled.
type matcher struct {
	// forms holds every spelling of every value, by its first bytes.
	forms map[window][]form
	// sieve has a bit set for each key of forms, which spares nearly every position a look-up.
	sieve   [1 << sieveBits / 64]uint64
	longest int
}

// window is the last MinBytes bytes of a text.
type window uint64

func (w window) slide(b byte) window { return (w<<8 | window(b)) & (1<<(8*MinBytes) - 1) }

func (w window) place() (word, bit uint64) {
	hash := uint64(w) * 0x9E3779B97F4A7C15 >> (64 - sieveBits)
	return hash / 64, 1 << (hash % 64)
}

func redactable(value string) bool { return len(strings.TrimSpace(value)) >= MinBytes }

func newMatcher(values map[string]string) *matcher {
	m := &matcher{forms: map[window][]form{}}
	for name, value := range values {
		if !redactable(value) {
			continue
		}
		// A value that was pasted with its final newline is often used without.
		for _, value := range slices.Compact([]string{value, strings.TrimSpace(value)}) {
			for _, text := range spellings(value) {
				m.add(form{text, name})
			}
		}
	}
	return m
}

func (m *matcher) add(f form) {
	var w window
	for i := range MinBytes {
		w = w.slide(f.text[i])
	}
	if !slices.Contains(m.forms[w], f) {
		m.forms[w] = append(m.forms[w], f)
	}
	word, bit := w.place()
	m.sieve[word] |= bit
	m.longest = max(m.longest, len(f.text))
}

// spellings returns the forms of a value that no coding leads back from. None is shorter than the value.
func spellings(value string) []string {
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(value))) // Only a type of no fixed size fails.
	forms := []string{
		value, strings.ReplaceAll(value, " ", "+"), strings.ReplaceAll(value, "\n", "\r\n"), hex.EncodeToString([]byte(value)),
	}
	if len(wide) >= len(value) {
		forms = append(forms, string(wide))
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := encoding.EncodeToString([]byte(value))
		forms = append(forms, whole, strings.TrimRight(whole, "="))
		// Inside a longer text, such as "user:password", a value starts at one of three
		// offsets, and the characters at its ends also hold bits of its neighbours.
		for offset := range 3 {
			shifted := append(make([]byte, offset), value...)
			forms = append(forms, encoding.EncodeToString(shifted)[(offset*8+5)/6:len(shifted)*8/6])
		}
	}
	return forms
}

// span is a range of bytes.
type span struct{ start, end int }

// candidates returns the forms whose first bytes occur in text. Each is then
// searched for once, however often those bytes occur, so the whole stays linear.
func (m *matcher) candidates(text string) (forms []form) {
	var w window
	var seen map[window]bool
	for i := range len(text) {
		w = w.slide(text[i])
		if word, bit := w.place(); m.sieve[word]&bit != 0 && m.forms[w] != nil && !seen[w] {
			if seen == nil {
				seen = map[window]bool{}
			}
			seen[w], forms = true, append(forms, m.forms[w]...)
		}
	}
	return forms
}

func occurrences(text, of string) (spans []span) {
	for at := 0; ; {
		i := strings.Index(text[at:], of)
		if i < 0 {
			return spans
		}
		at += i + len(of)
		spans = append(spans, span{at - len(of), at})
	}
}

// merge sorts spans, and makes one of those that overlap.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	merged := spans[:0]
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.start < merged[last].end {
			merged[last].end = max(merged[last].end, s.end)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// found collects the names of the values that were seen. A nil one collects nothing.
type found map[string]bool

// search is one look for values. It reads a text once for each of a fixed number of decodings.
type search struct {
	matchers []*matcher
	found    found
	// plus says that the text has been through a coding in which + may stand for a space.
	plus bool
}

// literal returns where the forms stand in text as it is.
func (s search) literal(text string) (spans []span) {
	if s.plus {
		text = strings.ReplaceAll(text, " ", "+")
	}
	for _, m := range s.matchers {
		for _, f := range m.candidates(text) {
			hits := occurrences(text, f.text)
			// A value such as "secret" is not found in a marker.
			if offset := strings.Index(Redacted, f.text); offset >= 0 {
				hits = slices.DeleteFunc(hits, func(h span) bool {
					return h.start >= offset && strings.HasPrefix(text[h.start-offset:], Redacted)
				})
			}
			if len(hits) > 0 && s.found != nil {
				s.found[f.name] = true
			}
			spans = append(spans, hits...)
		}
	}
	return spans
}

// find returns where the values stand in text, under up to depth escapings.
func (s search) find(text string, depth int) []span {
	if len(text) < MinBytes {
		return nil
	}
	spans := s.literal(text)
	through := func(c coding, inner func(string) []span) {
		if plain, changed := c.decode(text); changed {
			if hits := inner(plain); len(hits) > 0 {
				spans = append(spans, c.locate(text, merge(hits))...)
			}
		}
	}
	through(wrapping, s.literal)
	if depth > 0 {
		for _, c := range escapings {
			inner := s
			inner.plus = s.plus || c.plus
			through(c, func(plain string) []span { return inner.find(plain, depth-1) })
		}
	}
	return spans
}
