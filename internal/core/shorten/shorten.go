// Package shorten cuts text to a length, never inside a character.
package shorten

import "strings"

// To returns the first n characters of s.
func To(s string, n int) string {
	for i := range s {
		if n--; n < 0 {
			return s[:i]
		}
	}
	return s
}

// Marked returns s if it has at most n bytes, and else that many and an ellipsis.
func Marked(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "") + "…"
}
