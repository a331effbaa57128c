package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/connect/httpcall/charset"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// wrapped is the output of a reply that is no JSON object or list.
type wrapped struct {
	Data     jsonx.Raw `json:"data"`
	Status   int       `json:"status"`
	Location string    `json:"location,omitzero"`
}

// output judges a reply. A write that the service has accepted succeeds whatever its body, since it has taken effect.
func (s *service) output(call httpcall.Request, reply *httpcall.Reply) (jsonx.Raw, error) {
	if call.Write && pointsToResult(call, reply) {
		return jsonx.Marshal(wrapped{Status: reply.Status, Location: s.credentials.Hide(reply.Header.Get("Location"))})
	}
	if reply.Status/100 != 2 {
		return nil, reply.Err(s.credentials.Quote(string(charset.Text(reply))))
	}
	data := jsonx.Raw(bytes.TrimSpace(charset.Text(reply)))
	if !utf8.Valid(data) {
		if !call.Write {
			return nil, httpcall.Invalid(reply.Label, "the reply is not UTF-8, and its Content-Type names no other charset. Have the service name it")
		}
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	if len(data) == 0 {
		return jsonx.Marshal(wrapped{Status: reply.Status})
	}
	value, err := jsonx.Marshal(data)
	switch kind := data.Kind(); {
	case err != nil && !call.Write:
		return nil, httpcall.Invalid(reply.Label,
			fmt.Sprintf("the service accepted the request (HTTP %d), but its reply is not valid JSON (%s). Check base_url and the operation", reply.Status, flaw(data)))
	case err != nil:
		value = jsonx.Must(string(data))
	case kind == '{', kind == '[':
		return value, nil
	}
	return jsonx.Marshal(wrapped{Data: value, Status: reply.Status})
}

// flaw says where and why data is not one JSON value, and quotes no more than a character of it.
func flaw(data []byte) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](jsonx.Unmarshal(data, new(jsonx.Raw))); ok {
		return fmt.Sprintf("at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	return "it is more than one value"
}

var signIn = regexp.MustCompile(`(?i)(^|[/._-])(log[_-]?[io]n|sign[_-]?in|sso|saml|o?auth2?|authorize)($|[/.])`)

// pointsToResult reports whether a redirect says "done, see there". The same
// statuses also turn a request away unperformed: to a sign-in page, or to the
// same path under another scheme, host or last slash.
func pointsToResult(call httpcall.Request, reply *httpcall.Reply) bool {
	location := reply.Header.Get("Location")
	to, err := call.URL.Parse(location)
	if err != nil || reply.Status != http.StatusSeeOther && (reply.Status != http.StatusFound || location == "") {
		return false
	}
	samePath := strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(call.URL.Path, "/")
	moved := reply.Status == http.StatusFound && samePath && (to.Path != call.URL.Path || !httpcall.SameOrigin(to, call.URL))
	return !moved && !signIn.MatchString(to.Path) && (httpcall.SameOrigin(to, call.URL) || !signIn.MatchString(to.Hostname()))
}
