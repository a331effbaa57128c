package httpcall

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	maxQuoteBytes = 1000
	// shortestCredential keeps a setting such as "v=2" from blotting out every 2.
	shortestCredential = 4
)

// Credentials are the values in an adapter's config that no message may repeat, the longest first.
type Credentials []string

// CredentialsOf lists what may be secret in an address and its headers, in each spelling that a service may echo.
func CredentialsOf(address *url.URL, header http.Header) (all Credentials) {
	var values []string
	for name := range header {
		if name == "Accept" || name == "Content-Type" || name == "User-Agent" {
			continue
		}
		values = append(values, header.Get(name))
		if scheme, token, ok := strings.Cut(header.Get(name), " "); ok {
			values = append(values, token)
			if login, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
				values = append(values, strings.SplitN(string(login), ":", 2)...)
			}
		}
		if cookies, err := http.ParseCookie(header.Get(name)); err == nil && name == "Cookie" {
			for _, cookie := range cookies {
				values = append(values, cookie.Value)
			}
		}
	}
	for _, fixed := range address.Query() {
		values = append(values, fixed...)
	}
	if user := address.User; user != nil {
		password, _ := user.Password()
		values = append(values, user.Username(), password, base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	for _, value := range values {
		if quoted := jsonx.Must(value); len(value) >= shortestCredential {
			all = append(all, value, string(quoted[1:len(quoted)-1]), url.QueryEscape(value), url.PathEscape(value))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}

// Hide takes the credentials out of text.
func (c Credentials) Hide(text string) string {
	for _, value := range c {
		text = strings.ReplaceAll(text, value, "[redacted]")
	}
	return text
}

// Quote makes a service's words fit for a message. It cuts between words, as half a secret would escape redaction.
func (c Credentials) Quote(text string) string {
	// Written anew, JSON has no escapes but those that it needs.
	if value := jsonx.Raw(text); value.Format() == nil {
		text = string(value)
	}
	text = c.Hide(strings.TrimSpace(text))
	if len(text) > maxQuoteBytes {
		text = strings.TrimRightFunc(strings.ToValidUTF8(text[:maxQuoteBytes], ""), func(r rune) bool {
			return r < utf8.RuneSelf && !strings.ContainsRune(" \n,\"", r)
		}) + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
