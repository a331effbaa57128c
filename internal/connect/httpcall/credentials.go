package httpcall

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/stepwell/stepwell/internal/connect/adapter"
)

// Auth is the auth setting of an adapter's config.
type Auth struct {
	Type       string `json:"type"`
	Token      string `json:"token"`
	HeaderName string `json:"header_name"`
}

// ConfiguredHeader checks and joins the headers and the auth, which may be nil, of the adapter named use.
func ConfiguredHeader(use string, headers map[string]string, auth *Auth) (http.Header, error) {
	header := http.Header{}
	for name, value := range headers {
		header.Set(name, strings.TrimSpace(value))
	}
	// Left to itself, net/http asks for gzip and undoes it. Told what to ask for, it undoes nothing.
	if header.Get("Accept-Encoding") != "identity" {
		header.Del("Accept-Encoding")
	}
	if auth != nil {
		if err := auth.apply(use, header); err != nil {
			return nil, err
		}
	}
	for name := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, adapter.BadConfig(use, "a header's name is empty, or holds a character that HTTP does not allow there")
		}
		if !httpguts.ValidHeaderFieldValue(header.Get(name)) {
			return nil, adapter.BadConfig(use, fmt.Sprintf("the value of the header %s holds a line break or a control character", name))
		}
	}
	return header, nil
}

func (a *Auth) apply(use string, header http.Header) error {
	token := strings.TrimSpace(a.Token)
	if token == "" {
		return adapter.BadConfig(use, "auth.token is empty")
	}
	switch a.Type {
	case "bearer":
		header.Set("Authorization", "Bearer "+token)
	case "basic":
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(token)))
	case "header":
		header.Set(cmp.Or(a.HeaderName, "X-Auth-Token"), token)
	default:
		return adapter.BadConfig(use, "auth.type must be bearer, basic or header")
	}
	return nil
}
