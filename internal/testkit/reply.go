package testkit

import (
	"cmp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Reply is JSON that a test can assert on. A check that fails ends the test.
type Reply struct {
	gjson.Result
	t testing.TB
}

// JSON makes a Reply of any JSON text.
func JSON[T ~string | ~[]byte](t testing.TB, text T) Reply {
	return Reply{gjson.Parse(string(text)), t}
}

// Get returns the part at a gjson path.
func (r Reply) Get(path string) Reply { return Reply{r.Result.Get(path), r.t} }

// Array returns the items of a list.
func (r Reply) Array() (items []Reply) {
	for _, item := range r.Result.Array() {
		items = append(items, Reply{item, r.t})
	}
	return items
}

// Want checks each "path=value" and "path~part of the value". An empty value matches an
// absent one, and an empty path stands for the whole JSON text.
func (r Reply) Want(checks ...string) Reply {
	r.t.Helper()
	for _, check := range checks {
		i := operator(check)
		if i < 0 {
			r.t.Fatalf("%q is neither path=value nor path~part", check)
		}
		path, want, got := check[:i], check[i+1:], r.Raw
		if path != "" {
			got = r.Get(path).String()
		}
		if check[i] == '=' && got != want || !strings.Contains(got, want) {
			r.t.Fatalf("want %.400s, got %.300q in %.3000s", check, got, r.Raw)
		}
	}
	return r
}

// operator finds the first = or ~ that is not inside a query such as #(kind=="gate").
func operator(check string) int {
	depth := 0
	for i, c := range check {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && (c == '=' || c == '~'):
			return i
		}
	}
	return -1
}

// OK checks that the reply is no refusal.
func (r Reply) OK() Reply {
	r.t.Helper()
	if r.refusal() {
		r.t.Fatalf("refused: %.3000s", r.Raw)
	}
	return r
}

// Refused checks that the reply is a refusal whose error mentions text.
func (r Reply) Refused(text string) Reply {
	r.t.Helper()
	if !r.refusal() || !strings.Contains(cmp.Or(r.Get("error").String(), r.Get("errors").String()), text) {
		r.t.Fatalf("want an error with %q, got %.3000s", text, r.Raw)
	}
	return r
}

func (r Reply) refusal() bool {
	status := r.Get("status")
	return r.Get("error").Exists() || r.Get("error_code").Exists() || status.Str == "error" || status.Int() >= 400
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains ends the test unless text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %.3000s", part, text)
		}
	}
}
