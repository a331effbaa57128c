package awsmodeltest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Guard fails the test for each request signed for AWS that its service's model refuses, and
// passes every request on. Without the models it is next itself.
func Guard(t testing.TB, next http.Handler) http.Handler {
	if !Installed() {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		for _, problem := range request(r, body) {
			t.Errorf("AWS would refuse %s", problem)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

var signedFor = regexp.MustCompile(`/([a-z0-9-]+)/aws4_request`)

func request(r *http.Request, body []byte) []string {
	signature := signedFor.FindStringSubmatch(r.Header.Get("Authorization") + r.URL.Query().Get("X-Amz-Credential"))
	if signature == nil {
		return nil
	}
	// Bedrock's two APIs sign alike, and only the runtime is called.
	s, err := load(strings.Replace(signature[1], "bedrock", "bedrock-runtime", 1))
	if err != nil {
		return []string{err.Error()}
	}
	name, input, err := s.decode(r, body)
	if err != nil {
		return []string{fmt.Sprintf("%s %s: %v", r.Method, r.URL.Path, err)}
	}
	return s.check(name, input)
}

func (s *service) decode(r *http.Request, body []byte) (operation string, input any, err error) {
	switch s.Metadata.Protocol {
	case "json":
		_, operation, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		err = jsonx.Unmarshal(body, &input)
		return operation, input, err
	case "query":
		form, err := url.ParseQuery(string(body))
		operation = form.Get("Action")
		return operation, s.fromForm(form, "", s.Operations[operation].Input.Shape), err
	default:
		return s.decodeREST(r, body)
	}
}

// fromForm rebuilds the value whose fields start with prefix. It is nil when there are none.
func (s *service) fromForm(form url.Values, prefix, shapeName string) any {
	present := prefix == ""
	for field := range form {
		present = present || strings.HasPrefix(field+".", prefix)
	}
	if !present {
		return nil
	}
	switch sh := s.Shapes[shapeName]; sh.Type {
	case "structure":
		object := map[string]any{}
		for name, m := range sh.Members {
			if value := s.fromForm(form, prefix+cmp.Or(m.LocationName, name)+".", m.Shape); value != nil {
				object[name] = value
			}
		}
		return object
	case "list":
		list := []any{}
		for {
			item := s.fromForm(form, fmt.Sprintf("%smember.%d.", prefix, len(list)+1), sh.Member.Shape)
			if item == nil {
				return list
			}
			list = append(list, item)
		}
	default:
		return form.Get(strings.TrimSuffix(prefix, "."))
	}
}
