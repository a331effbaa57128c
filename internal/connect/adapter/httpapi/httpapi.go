// Package httpapi is the http adapter, which calls any JSON API.
package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

var verbs = map[string]string{
	adapter.Fetch:  http.MethodGet,
	adapter.Create: http.MethodPost,
	adapter.Update: http.MethodPatch,
	adapter.Delete: http.MethodDelete,
}

type service struct {
	base        *url.URL
	header      http.Header
	credentials httpcall.Credentials
}

func (*service) ReadOnly(req adapter.Request) bool { return req.Method == adapter.Fetch }

func (s *service) Call(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	verb, ok := verbs[req.Method]
	if !ok {
		return nil, adapter.UnknownOperation("http", req, "fetch, create, update or delete, with a path")
	}
	address, ok := httpcall.JoinEscaped(s.base, req.Operation)
	if !ok {
		return nil, adapter.BadParams(`The http adapter's operation is a path under base_url, with no "." or ".." part. Correct the step.`)
	}
	call := httpcall.Request{
		Label:  fmt.Sprintf("%s %s", verb, req.Operation),
		Method: verb,
		URL:    address,
		Header: s.header.Clone(),
		Write:  !s.ReadOnly(req),
	}
	if req.IdempotencyKey != "" {
		call.Header.Set("Idempotency-Key", req.IdempotencyKey)
	}
	switch {
	case verb == http.MethodGet, verb == http.MethodDelete:
		address.RawQuery = query(address.Query(), req.Params)
	case len(req.Params) == 0:
		call.Body = jsonx.Raw("{}")
	default:
		call.Body = req.Params
	}
	reply, err := httpcall.Do(ctx, call)
	if err != nil {
		return nil, err
	}
	return s.output(call, reply)
}

// query adds params to those that base_url fixes, which they cannot replace.
func query(fixed url.Values, params jsonx.Raw) string {
	for name, param := range gjson.ParseBytes(params).Map() {
		if fixed.Has(name) {
			continue
		}
		// Array gives a list's items, nothing for null, and any other value alone.
		for _, item := range param.Array() {
			if item.Type == gjson.String {
				fixed.Add(name, item.Str)
			} else {
				fixed.Add(name, item.Raw)
			}
		}
	}
	return fixed.Encode()
}
