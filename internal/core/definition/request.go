package definition

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// The encodings of a body besides JSON.
const (
	EncodingForm = "form"
	EncodingText = "text"
)

// The members of the InputMap of a step that has a Request.
const (
	partQuery   = "query"
	partHeaders = "headers"
	partBody    = "body"
)

const (
	codeRequest = "ADAPTER_VALIDATION_FAILED"
	// maxPathBytes is more than servers take.
	maxPathBytes = 16 << 10
)

// Request is a step's request block. The step's InputMap holds the rest, as
// {query, headers, body}, so that all that is checked of an input is checked of these.
type Request struct {
	Method  string    `json:"method"`
	Path    *Template `json:"path"`
	HasBody bool      `json:"has_body,omitzero"`
	RequestTerms
}

// RequestTerms say how a request's body is written, and its reply read.
type RequestTerms struct {
	// Encoding is empty for JSON.
	Encoding string `json:"encoding,omitzero"`
	// Accept lists the statuses besides 2xx that are no failure.
	Accept   []int `json:"accept,omitempty"`
	AllPages bool  `json:"all_pages,omitzero"`
}

// RenderedRequest is the input of a task whose step has a Request: what its gate shows and pins, and its adapter sends.
type RenderedRequest struct {
	Method string `json:"method"`
	// Path is under the adapter's base_url. What was inserted in it is escaped.
	Path    string    `json:"path"`
	Query   jsonx.Raw `json:"query,omitzero"`
	Headers jsonx.Raw `json:"headers,omitzero"`
	Body    jsonx.Raw `json:"body,omitzero"`
	RequestTerms
}

// Response is the output of a step that has a Request. The names of its headers are in lower case.
type Response struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    jsonx.Raw         `json:"body"`
}

// Verb returns the HTTP method that a service_method stands for, or "".
func Verb(serviceMethod string) string { return verbs[serviceMethod] }

var verbs = map[string]string{"fetch": "GET", "create": "POST", "update": "PATCH", "delete": "DELETE"}

// IsRead reports whether an HTTP method promises to change nothing.
func IsRead(method string) bool {
	return method == "GET" || method == "HEAD" || method == "OPTIONS"
}

// RenderRequest fills in a step's request. parts is what its InputMap gave.
func (d *Definition) RenderRequest(step *Step, parts jsonx.Raw, s Scope, now stamp.Time) (jsonx.Raw, *fault.Error) {
	path, err := d.renderPath(step.Request.Path, s, now)
	r := RenderedRequest{
		Method: step.Request.Method, Path: path, RequestTerms: step.Request.RequestTerms,
		Query: jsonx.Member(parts, partQuery), Headers: jsonx.Member(parts, partHeaders), Body: jsonx.Member(parts, partBody),
	}
	if members := gjson.ParseBytes(r.Body); r.Encoding == EncodingText && members.IsObject() && len(members.Map()) == 1 {
		for _, only := range jsonx.Members(r.Body) {
			r.Body = only
		}
	}
	if err == nil && r.Body == nil && step.Request.HasBody {
		err = errors.New("input_map, which is its body, has no value")
	}
	if err == nil {
		err = r.Check()
	}
	if err != nil {
		return nil, fault.Invalid("Step %q cannot make its request: %v.", step.Name, err).Coded(codeRequest)
	}
	return jsonx.Must(r), nil
}

func (d *Definition) renderPath(t *Template, s Scope, now stamp.Time) (path string, first error) {
	path = t.expand(func(e *expression) string {
		segment, err := asSegment(e.filtered(d.resolve(e.path, s), now))
		if err != nil && first == nil {
			first = fmt.Errorf("{{ %s }} cannot stand in its path: %w", shorten.Marked(e.text, 200), err)
		}
		return segment
	})
	if first == nil && len(path) > maxPathBytes {
		first = fmt.Errorf("its path is over %d KiB", maxPathBytes>>10)
	}
	return path, first
}

// asSegment escapes all but letters, digits and -._~. It refuses what would turn the request to another resource.
func asSegment(v value, err error) (string, error) {
	text := plainText(v)
	switch {
	case err != nil:
		return "", err
	case v.Type == gjson.Null, v.Type == gjson.JSON, strings.TrimSpace(text) == "", text == ".", text == "..":
		return "", fmt.Errorf("it is %s", shorten.Marked(compactJSON(v), 80))
	}
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), nil
}

// Check returns why the request cannot be sent as it stands, or nil.
func (r *RenderedRequest) Check() error {
	switch kind := r.Body.Kind(); {
	case !isMethod(r.Method):
		return fmt.Errorf("%.40q is no method", r.Method)
	case !isMapOrNothing(r.Query), !isMapOrNothing(r.Headers):
		return errors.New("its query and its headers must be maps")
	case r.Body != nil && r.Encoding == EncodingForm && kind != '{':
		return errors.New("with encoding: form, its body must be a map")
	case r.Encoding == EncodingText && (kind == '{' || kind == '[' || kind == 'n'):
		return errors.New("with encoding: text, its body must be text, or a map with one key that holds text")
	}
	for name, values := range Fields(r.Headers) {
		if problem := headerProblem(name); problem != "" {
			return fmt.Errorf("the header %.80q %s", name, problem)
		}
		if slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }) {
			return fmt.Errorf("the value of the header %s holds a line break or a control character", name)
		}
	}
	return nil
}

// CheckCorrection returns why a decider may not put one rendered request in place of another, or nil.
// With another method or path, they could do all that the adapter's credentials allow.
func CheckCorrection(shown, corrected jsonx.Raw) error {
	var was, now RenderedRequest
	if err := errors.Join(jsonx.Unmarshal(shown, &was), jsonx.Unmarshal(corrected, &now)); err != nil {
		return errors.New("it must have the shape of the input that the card shows")
	}
	if !maps.EqualFunc(Fields(was.Headers), Fields(now.Headers), slices.Equal) || was.Method != now.Method || was.Path != now.Path ||
		!bytes.Equal(jsonx.Must(was.RequestTerms), jsonx.Must(now.RequestTerms)) {
		return errors.New("send it whole, and change only its query and its body")
	}
	return now.Check()
}

func isMapOrNothing(raw jsonx.Raw) bool { return raw == nil || raw.Kind() == '{' || raw.Kind() == 'n' }

// isMethod leaves out CONNECT, which asks for a tunnel. A method is spelt as a header's name is.
func isMethod(method string) bool {
	return httpguts.ValidHeaderFieldName(method) && method != "CONNECT"
}

func headerProblem(name string) string {
	if !httpguts.ValidHeaderFieldName(name) {
		return "has a character that HTTP does not allow in a name"
	}
	switch strings.ToLower(name) {
	case "host", "connection", "content-length", "transfer-encoding", "accept-encoding", "te", "trailer", "upgrade", "proxy-authorization":
		return "is the adapter's to set"
	}
	return ""
}

// Fields returns a map as a query, a form or headers hold it: a list repeats its name, null is left out, and a map is JSON.
func Fields(object jsonx.Raw) map[string][]string {
	fields := map[string][]string{}
	for name, member := range jsonx.Members(object) {
		// Array gives a list's items, and any other value alone.
		for _, item := range gjson.ParseBytes(member).Array() {
			if item.Type != gjson.Null {
				fields[name] = append(fields[name], plainText(item))
			}
		}
	}
	return fields
}
