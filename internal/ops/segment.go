package ops

import (
	"net/url"
	"strings"
)

// tildeMark starts a path segment whose escapes are written with ~ for %. API Gateway decodes
// a path twice and cuts it at a question mark, so only that form takes /, ? and % through it.
// The console's api.js has the same two functions.
const tildeMark = "~~"

// EscapeSegment writes a value as one segment of a path, in a form that reaches any hub.
func EscapeSegment(value string) string {
	escaped := url.PathEscape(value)
	if !strings.ContainsAny(value, "/?%") && !strings.HasPrefix(value, tildeMark) {
		return escaped
	}
	return tildeMark + strings.NewReplacer("~", "~7E", "%", "~").Replace(escaped)
}

// UnescapeSegment reads a segment of a valid escaped path. One that only looks like the tilde form stands for itself.
func UnescapeSegment(segment string) string {
	plain, _ := url.PathUnescape(segment)
	if rest, marked := strings.CutPrefix(plain, tildeMark); marked {
		if value, err := url.PathUnescape(strings.ReplaceAll(rest, "~", "%")); err == nil {
			return value
		}
	}
	return plain
}
