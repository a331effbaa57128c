package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/access/secrets"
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

// answer is a reply whose body is decoded, and holds no access token. Its headers may.
type answer struct {
	*httpcall.Reply
	// hide knows the access tokens that were sent.
	hide *secrets.Redactor
}

// send makes a call, with an access token if the adapter has them. A 401 says that
// nothing was performed, so the call is made once more, with a new token.
func (s *service) send(ctx context.Context, call httpcall.Request) (a answer, err error) {
	var sent *token
	for renewed := false; ; renewed = true {
		if s.tokens != nil {
			if sent, err = s.tokens.other(ctx, sent); err != nil {
				return a, err
			}
			call.Header = call.Header.Clone()
			call.Header.Set("Authorization", "Bearer "+sent.AccessToken)
			a.hide = sent.hide
		}
		if a.Reply, err = httpcall.Do(ctx, call); err != nil {
			return a, err
		}
		if sent == nil || renewed || a.Status != http.StatusUnauthorized {
			a.Body = a.hide.JSON(charset.Text(a.Reply))
			return a, nil
		}
	}
}

// output judges a reply. A write that the service has accepted succeeds whatever its body, since it has taken effect.
func (s *service) output(call httpcall.Request, reply answer) (jsonx.Raw, error) {
	if call.Write && pointsToResult(call, reply.Reply) {
		return jsonx.Marshal(wrapped{Status: reply.Status, Location: s.credentials.Hide(reply.hide.Text(reply.Header.Get("Location")))})
	}
	if reply.Status/100 != 2 {
		return nil, s.failure(reply)
	}
	reply.Body = bytes.TrimSpace(reply.Body)
	value, err := reply.value(true, call.Write)
	if kind := value.Kind(); err != nil || kind == '{' || kind == '[' {
		return value, err
	}
	return jsonx.Marshal(wrapped{Data: value, Status: reply.Status})
}

func (s *service) failure(reply answer) error {
	return reply.Err(s.credentials.Quote(string(reply.Body)))
}

// value returns the body as JSON, or nil if it is empty. Unless JSON is expected, all but an
// object or a list stays text. A lenient reading never fails: what it cannot parse is text too.
func (a answer) value(expectJSON, lenient bool) (jsonx.Raw, error) {
	text := a.Body
	if !utf8.Valid(text) {
		if !lenient {
			return nil, httpcall.Invalid(a.Label, "the reply is not UTF-8, and its Content-Type names no other charset. Have the service name it")
		}
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	data := jsonx.Raw(bytes.TrimSpace(text))
	if len(data) == 0 {
		return nil, nil
	}
	value, err := jsonx.Marshal(data)
	switch kind := data.Kind(); {
	case err == nil && (expectJSON || kind == '{' || kind == '['):
		return value, nil
	case expectJSON && !lenient:
		return nil, httpcall.Invalid(a.Label,
			fmt.Sprintf("the service accepted the request (HTTP %d), but its reply is not valid JSON (%s). Check base_url and the path", a.Status, flaw(data)))
	}
	return jsonx.Must(string(text)), nil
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
