package webhooks

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// credentials are the headers that no trigger can read, besides the one that its own auth names.
var credentials = []string{"authorization", "proxy-authorization", "cookie", secretHeader, githubHeader, "x-hub-signature", stripeHeader}

// request is what a trigger's paths can read of a webhook.
type request struct {
	body    gjson.Result
	headers map[string]string
}

// documentOf returns the JSON text in a body, if the body is of a type that holds one.
func documentOf(auth definition.TriggerAuth, header http.Header, body []byte) (document []byte, readable bool) {
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if auth.Mode == "github" && media == "application/x-www-form-urlencoded" {
		form, _ := url.ParseQuery(string(body)) // A field that cannot be read is absent, which is no JSON.
		return []byte(form.Get("payload")), true
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), media == "application/json" || strings.HasSuffix(media, "+json")
}

func newRequest(auth definition.TriggerAuth, header http.Header, body jsonx.Raw) request {
	r := request{gjson.ParseBytes(body), make(map[string]string, len(header))}
	for name, values := range header {
		if name = strings.ToLower(name); name != auth.Header && !slices.Contains(credentials, name) {
			r.headers[name] = strings.Join(values, ",")
		}
	}
	return r
}

// at returns the value at "body.…" or "headers.<name>".
func (r request) at(path string) (value gjson.Result) {
	root, rest, nested := strings.Cut(path, ".")
	switch root {
	case "body":
		value = r.body
	case "headers":
		value = gjson.ParseBytes(jsonx.Must(r.headers))
	}
	if !nested {
		return value
	}
	if root == "headers" {
		return value.Get(gjson.Escape(rest))
	}
	for key := range strings.SplitSeq(rest, ".") {
		if value.Type != gjson.JSON {
			return gjson.Result{}
		}
		value = value.Get(gjson.Escape(key))
	}
	return value
}

// text returns a string, or a number or a boolean as it was written.
func (r request) text(path string) (string, bool) {
	switch value := r.at(path); value.Type {
	case gjson.String:
		return value.Str, true
	case gjson.Number, gjson.True, gjson.False:
		return value.Raw, true
	default:
		return "", false
	}
}

func (r request) passes(filters []definition.TriggerFilter) bool {
	return !slices.ContainsFunc(filters, func(f definition.TriggerFilter) bool {
		text, ok := r.text(f.Path)
		return !ok || !slices.Contains(f.Values, text)
	})
}

// unwantedPing reports whether this is GitHub's test of a new webhook, and no filter asks for that by name.
func (r request) unwantedPing(trigger *definition.Trigger) bool {
	const event = "headers.x-github-event"
	name, _ := r.text(event)
	return name == "ping" && !slices.ContainsFunc(trigger.Filter, func(f definition.TriggerFilter) bool { return f.Path == event })
}

// maxKeyBytes is the longest id that is kept as it is.
const maxKeyBytes = 512

// id returns the idempotency key at the path, or "".
func (r request) id(path string) string {
	id, _ := r.text(path)
	if len(id) > maxKeyBytes {
		return digest.Of([]byte(id))
	}
	return id
}

// params leaves out what the request lacks.
func (r request) params(mapping []definition.TriggerParam) jsonx.Raw {
	var pairs []jsonx.Pair
	for _, param := range mapping {
		if value := r.at(param.Path); value.Exists() {
			pairs = append(pairs, jsonx.Pair{Name: param.Name, Value: jsonx.Raw(value.Raw)})
		}
	}
	return jsonx.Object(pairs...)
}
