// Package httpapi is the http adapter, which calls any HTTP API.
package httpapi

import (
	"context"
	"maps"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

type service struct {
	base   *url.URL
	header http.Header
	// credentials is all that may be secret, for messages. certain is what surely is, for outputs, which must otherwise stay whole.
	credentials httpcall.Credentials
	certain     *secrets.Redactor
	// tokens is nil without OAuth.
	tokens *tokens
}

func (*service) ReadOnly(req adapter.Request) bool {
	if req.Rendered {
		return definition.IsRead(gjson.GetBytes(req.Params, "method").Str)
	}
	return req.Method == adapter.Fetch
}

func (s *service) Call(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	if req.Rendered {
		return s.request(ctx, req)
	}
	verb := definition.Verb(req.Method)
	if verb == "" {
		return nil, adapter.UnknownOperation("http", req, "fetch, create, update or delete, with a path")
	}
	call, err := s.newCall(verb, req.Operation, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	switch {
	case verb == http.MethodGet, verb == http.MethodDelete:
		call.URL.RawQuery = s.query(definition.Fields(req.Params))
	case len(req.Params) == 0:
		call.Body = jsonx.Raw("{}")
	default:
		call.Body = req.Params
	}
	reply, err := s.send(ctx, call)
	if err != nil {
		return nil, err
	}
	return s.output(call, reply)
}

func (s *service) newCall(method, path, key string) (httpcall.Request, error) {
	address, ok := httpcall.JoinEscaped(s.base, path)
	if !ok {
		return httpcall.Request{}, adapter.BadParams(`The http adapter calls a path under base_url, with no "." or ".." part. Correct the step.`)
	}
	if path == "" {
		address = new(*s.base)
	}
	call := httpcall.Request{Label: method + " " + shorten.Marked(path, 300), Method: method, URL: address, Header: maps.Clone(s.header), Write: !definition.IsRead(method)}
	if key != "" {
		call.Header.Set("Idempotency-Key", key)
	}
	return call, nil
}

// query adds fields to those that base_url fixes, which they cannot replace.
func (s *service) query(fields url.Values) string {
	maps.Copy(fields, s.base.Query())
	return fields.Encode()
}
