package definition

import (
	"strings"
	"testing"
)

func TestARequestThatCannotBeMeantIsReported(t *testing.T) {
	for request, want := range map[string]string{
		`{method: put, path: '/a/{{ run.params.a }}', query: {$top: 5, $skip: run.params.n, s: open, l: [a, 1]}, accept: 404}, input_map: run.params.l`: "",
		`{method: 'GET /'}`:                     "must be an HTTP method",
		`{path: 'https://example.com/a'}`:       "not an address",
		`{path: '/a?b=1'}`:                      "under request.query",
		`{path: '/a/../b'}`:                     `".." part`,
		`{path: '/${{ run.params.a }}'}`:        "takes no ${{",
		`{path: '/{{ steps.b.id }}'}`:           `no step "b"`,
		`{query: {id: step.b.id}}`:              "looks like a path",
		`{query: {id: steps.b.id}}`:             `no step "b"`,
		`{query: [a]}`:                          "must be a map",
		`{headers: {host: a}}`:                  "the adapter's to set",
		`{accept: application/json}`:            "under request.headers",
		`{method: POST, all_pages: true}`:       "only for GET",
		`{}, input_map: {a: run.params.a}`:      "use request.query",
		`{body: {}}`:                            "unknown key",
		`{}, operation: 'a/{{ run.params.a }}'`: "request.path",
	} {
		source := "id: a\nname: A\nversion: 1\nservices: {s: {adapter: s}}\nsteps: {a: {description: d, execution: auto, uses_service: s, request: " + request + "}}"
		_, diagnostics := Load("w.yaml", []byte(source), nil)
		if got := strings.Join(diagnostics.Strings(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func TestACorrectionKeepsTheRequestsMethodAndPath(t *testing.T) {
	const shown = `{"method":"PUT","path":"/a","query":{"n":1},"headers":{"X-A":"b"},"body":{"n":2},"accept":[404]}`
	for change, allowed := range map[[2]string]bool{
		{":1", ":3"}: true, {":2", ":3"}: true,
		{"PUT", "DELETE"}: false, {"/a", "/b"}: false, {"X-A", "X-B"}: false, {"404", "500"}: false, {`{"n":1}`, "[]"}: false,
	} {
		if err := CheckCorrection([]byte(shown), []byte(strings.Replace(shown, change[0], change[1], 1))); (err == nil) != allowed {
			t.Errorf("%v: %v", change, err)
		}
	}
}
