package httpapi

import (
	"cmp"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type config struct {
	BaseURL string            `json:"base_url"`
	Headers map[string]string `json:"headers"`
	Auth    *httpcall.Auth    `json:"auth"`
}

// New returns the adapter for a config whose secrets are expanded.
func New(raw jsonx.Raw) (adapter.Adapter, error) {
	var c config
	if err := adapter.DecodeConfig("http", raw, &c, "base_url, headers and auth: {type, token, header_name}"); err != nil {
		return nil, err
	}
	base, err := httpcall.ParseBase("http", c.BaseURL)
	if err != nil {
		return nil, err
	}
	header, err := httpcall.ConfiguredHeader("http", c.Headers, c.Auth)
	if err != nil {
		return nil, err
	}
	header.Set("Accept", cmp.Or(header.Get("Accept"), "application/json"))
	return &service{base, header, httpcall.CredentialsOf(base, header)}, nil
}
