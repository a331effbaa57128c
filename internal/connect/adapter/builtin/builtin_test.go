package builtin_test

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/builtin"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestUnknownOperationsListTheKnownOnes(t *testing.T) {
	for use, want := range map[string]string{"filesystem": "fetch read", "github": "create post_comment"} {
		a, err := builtin.Open(use, nil, nil)
		if err != nil || !builtin.Known(use) {
			t.Fatalf("%s: %v", use, err)
		}
		_, err = a.Call(t.Context(), adapter.Request{Method: adapter.Fetch, Operation: "post_comment"})
		if f := fault.As(err); f == nil || f.Code != "ENGINE_ADAPTER_FAILED" || !strings.Contains(f.Message, want) {
			t.Errorf("%s: got %v", use, err)
		}
	}
}

func TestUnknownAdapter(t *testing.T) {
	_, err := builtin.Open("fax", nil, nil)
	if f := fault.As(err); f == nil || f.Code != "ENGINE_ADAPTER_NOT_REGISTERED" || builtin.Known("fax") {
		t.Errorf("got %v", err)
	}
}

func TestBadConfigIsNamedAndNotQuoted(t *testing.T) {
	const base = `{"base_url":"http://127.0.0.1",`
	for _, c := range []struct{ use, config, want string }{
		{"filesystem", `{"root":"hidden"}`, "root is unknown"},
		{"github", `{"token":"hidden"}`, "token is unknown"},
		{"github", `{"auth":"hidden"}`, "auth has the wrong type"},
		{"github", `{"auth":{"token":"hidden\nmore"}}`, "line break"},
		{"github", `"hidden"`, "must be a map"},
		{"http", `{}`, "base_url"},
		{"http", `{"base_url":"ftp://hidden"}`, "base_url"},
		{"http", base + `"auth":{"type":"hidden","token":"hidden"}}`, "auth.type"},
		{"http", base + `"auth":{"type":"bearer"}}`, "auth.token"},
		{"http", base + `"headers":{"X-A":"hidden\r\nX-B: 1"}}`, "X-A"},
		{"http", base + `"headers":{"X: hidden":""}}`, "header's name"},
	} {
		_, err := builtin.Open(c.use, jsonx.Raw(c.config), nil)
		if f := fault.As(err); f == nil || !strings.Contains(f.Message, c.want) || strings.Contains(f.Message, "hidden") {
			t.Errorf("%s %s: got %v, want %q", c.use, c.config, err, c.want)
		}
	}
}
