package views

import (
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const ellipsis = "…"

// clip cuts text to what JSON writes in the given number of bytes, and marks the cut.
func clip(text string, bytes int) string {
	for i, r := range text {
		switch {
		case r < ' ':
			bytes -= len(`\u0000`)
		case r == '"', r == '\\':
			bytes -= len(`\"`)
		default:
			bytes -= utf8.RuneLen(r)
		}
		if bytes < 0 {
			return text[:i] + ellipsis
		}
	}
	return text
}

// fit returns the first items, as many as JSON writes in room bytes, and the bytes that they take.
func fit[T any](items []T, room int) (kept []T, used int) {
	for i := range items {
		size := len(jsonx.Must(&items[i])) + len(",")
		if used+size > room {
			return items[:i], used
		}
		used += size
	}
	return items, used
}
