// Package shorten cuts text to a length, never inside a character.
package shorten

import (
	"strings"
	"unicode/utf8"
)

// To returns the first n characters of s.
func To(s string, n int) string {
	for i := range s {
		if n--; n < 0 {
			return s[:i]
		}
	}
	return s
}

// Bytes returns as much of s as fits in n bytes.
func Bytes(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "")
}

// Marked is Bytes, with an ellipsis after a cut.
func Marked(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Bytes(s, n) + "…"
}

// InJSON is Marked, counting the bytes that JSON takes to write s.
func InJSON(s string, n int) string {
	for i, r := range s {
		switch {
		case r < ' ':
			n -= len(`\u0000`)
		case r == '"', r == '\\':
			n -= len(`\"`)
		default:
			n -= utf8.RuneLen(r)
		}
		if n < 0 {
			return s[:i] + "…"
		}
	}
	return s
}
