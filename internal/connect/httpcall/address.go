package httpcall

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/stepwell/stepwell/internal/connect/adapter"
)

// ParseBase reads the base_url of the adapter named use.
func ParseBase(use, address string) (*url.URL, error) { return ParseAddress(use, "base_url", address) }

// ParseAddress reads the address that an adapter's config holds under key.
func ParseAddress(use, key, address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || (base.Scheme != "https" && base.Scheme != "http") {
		return nil, adapter.BadConfig(use, key+" must be an address that starts with https:// or http://")
	}
	return base, nil
}

// Join returns base with a slash-separated path added as plain text. It reports
// false for a path with a "." or ".." part, which could leave base.
func Join(base *url.URL, path string) (*url.URL, bool) {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if part == "." || part == ".." {
			return nil, false
		}
		parts[i] = url.PathEscape(part)
	}
	return base.JoinPath("/" + strings.Join(parts, "/")), true
}

var escape = regexp.MustCompile(`%25([0-9A-Fa-f]{2})`)

// JoinEscaped is Join for a path in which %XX is an escape already. No number of unescapings may give a "." or ".." part.
func JoinEscaped(base *url.URL, path string) (*url.URL, bool) {
	if !strings.ContainsAny(path, `%.`) {
		return Join(base, path)
	}
	for part := range strings.SplitSeq(separator.ReplaceAllString(path, "/"), "/") {
		if dots.MatchString(part) {
			return nil, false
		}
	}
	parts := strings.Split(path, "/")
	for i, part := range parts {
		parts[i] = escape.ReplaceAllString(url.PathEscape(part), "%$1")
	}
	return base.JoinPath("/" + strings.Join(parts, "/")), true
}

// Some servers take a backslash for a slash, and drop what follows a semicolon.
var (
	separator = regexp.MustCompile(`(?i)[\\;]|%(25)*(2f|5c|3b)`)
	dots      = regexp.MustCompile(`(?i)^(\.|%(25)*2e){1,2}$`)
)

// SameOrigin reports whether credentials meant for one address may go to the other.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host)
}
