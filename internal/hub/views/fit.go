package views

import "github.com/stepwell/stepwell/internal/core/jsonx"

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
