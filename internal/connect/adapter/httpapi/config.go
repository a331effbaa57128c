package httpapi

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type config struct {
	BaseURL string            `json:"base_url"`
	Headers map[string]string `json:"headers"`
	Auth    *struct {
		httpcall.Auth
		client
	} `json:"auth"`
}

// New returns the adapter for a config whose secrets are expanded.
func New(raw jsonx.Raw) (adapter.Adapter, error) {
	var c config
	const keys = "base_url, headers, and auth: {type, token, header_name} or {type: oauth2, token_url, client_id, client_secret, scopes, params}"
	if err := adapter.DecodeConfig("http", raw, &c, keys); err != nil {
		return nil, err
	}
	base, err := httpcall.ParseBase("http", c.BaseURL)
	if err != nil {
		return nil, err
	}
	s := &service{base: base}
	var auth *httpcall.Auth
	var certain []string
	switch {
	case c.Auth == nil:
	case c.Auth.Type == "oauth2":
		if s.tokens, err = c.Auth.tokens(); err != nil {
			return nil, err
		}
	case c.Auth.TokenURL != "":
		return nil, adapter.BadConfig("http", "with auth.token_url, auth.type must be oauth2")
	default:
		auth, certain = &c.Auth.Auth, []string{strings.TrimSpace(c.Auth.Token)}
	}
	if s.header, err = httpcall.ConfiguredHeader("http", c.Headers, auth); err != nil {
		return nil, err
	}
	s.header.Set("Accept", cmp.Or(s.header.Get("Accept"), "application/json"))
	s.credentials, s.certain = httpcall.CredentialsOf(base, s.header), secrets.NewRedactor(append(certain, namedCredentials(base, s.header)...)...)
	return s, nil
}

// credentialName matches the names of headers and params that hold credentials, and not those of page tokens.
var credentialName = regexp.MustCompile(`(?i)cookie|authorization|authentication|secret|password|jwt|session|` +
	`(api|access|auth|subscription)[-_]?key|(api|auth|access|refresh|id|[cx]srf|security|subject|private|vault)[-_]?token|^(x-)?(auth|key|sig|token)$`)

// namedCredentials lists the values in a config whose names say that they are credentials.
func namedCredentials(base *url.URL, header http.Header) (values []string) {
	for _, fields := range []map[string][]string{header, base.Query()} {
		for name, all := range fields {
			if credentialName.MatchString(name) {
				_, afterScheme, _ := strings.Cut(all[0], " ")
				values = append(values, cmp.Or(afterScheme, all[0]))
			}
		}
	}
	if user := base.User; user != nil {
		password, _ := user.Password()
		values = append(values, password, base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	return values
}
