package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// request makes the call of a step that has a request block.
func (s *service) request(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	var r definition.RenderedRequest
	err := jsonx.Unmarshal(req.Params, &r)
	if err == nil {
		err = r.Check()
	}
	if err != nil {
		return nil, adapter.BadParams("The request cannot be made: %v.", err)
	}
	call, err := s.build(r, req.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	reply, err := s.send(ctx, call)
	if err != nil {
		return nil, err
	}
	var body jsonx.Raw
	switch succeeded := reply.Status/100 == 2; {
	case succeeded && r.AllPages && !call.Write:
		body, reply, err = s.allPages(ctx, call, reply)
	case succeeded, slices.Contains(r.Accept, reply.Status), call.Write && pointsToResult(call, reply.Reply):
		body, err = reply.value(reply.isJSON(), call.Write || !succeeded)
	default:
		err = s.failure(reply)
	}
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(definition.Response{Status: reply.Status, Headers: s.shown(reply), Body: s.certain.JSON(body)})
}

func (s *service) build(r definition.RenderedRequest, key string) (httpcall.Request, error) {
	call, err := s.newCall(r.Method, r.Path, key)
	if err != nil {
		return call, err
	}
	call.Accept = r.Accept
	query := definition.Fields(r.Query)
	for name := range s.base.Query() {
		if query[name] != nil {
			return call, adapter.BadParams("%s: the adapter's base_url fixes %s, so request.query cannot set it.", call.Label, name)
		}
	}
	call.URL.RawQuery = s.query(query)
	switch {
	case r.Body == nil:
	case r.Encoding == definition.EncodingForm:
		call.Body = []byte(url.Values(definition.Fields(r.Body)).Encode())
		call.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	case r.Encoding == definition.EncodingText:
		call.Body = r.Body
		if r.Body.Kind() == '"' {
			call.Body = []byte(gjson.ParseBytes(r.Body).Str)
		}
		call.Header.Set("Content-Type", "text/plain; charset=utf-8")
	default:
		call.Body = r.Body
	}
	for name, values := range definition.Fields(r.Headers) {
		if s.fixes(name) {
			return call, adapter.BadParams("%s: the adapter sets the header %s, so request.headers cannot.", call.Label, name)
		}
		call.Header[http.CanonicalHeaderKey(name)] = values
	}
	return call, nil
}

// fixes reports whether the config sets a header, any of which may be a credential. Some servers read _ as -.
func (s *service) fixes(name string) bool {
	same := func(other string) bool {
		return strings.EqualFold(strings.ReplaceAll(name, "_", "-"), strings.ReplaceAll(other, "_", "-"))
	}
	if slices.ContainsFunc([]string{"Accept", "Content-Type", "User-Agent"}, same) {
		return false
	}
	for configured := range s.header {
		if same(configured) {
			return true
		}
	}
	return same("Authorization") && (s.tokens != nil || s.base.User != nil)
}

func (a answer) isJSON() bool {
	media, _, _ := strings.Cut(strings.ToLower(a.Header.Get("Content-Type")), ";")
	media = strings.TrimSpace(media)
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
}

// shown returns the headers that an output may hold.
func (s *service) shown(reply answer) map[string]string {
	headers := make(map[string]string, len(reply.Header))
	for name, values := range reply.Header {
		if !credentialName.MatchString(name) {
			headers[strings.ToLower(name)] = s.certain.Text(reply.hide.Text(strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD")))
		}
	}
	return headers
}
