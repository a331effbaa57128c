package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for source, want := range map[string]string{
		"":                                      "could do nothing",
		"handler: {a: [b]}":                     "/handler is not a setting",
		"handlers: {a: make all}":               "/handlers/a has the wrong type",
		"handlers: {a: []}":                     "handlers.a needs a command",
		"repos: {a: {}}":                        "repos.a needs the path",
		"{agent: {command: [a]}, capacity: 33}": "capacity must be",
	} {
		file := filepath.Join(t.TempDir(), "runner.yaml")
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

const broken = "broken"

var printed = map[string]string{
	"no object":                                 "",
	"{'python': 1}":                             "",
	"Here:\n```json\n{\"a\":1}\n```":            `{"a":1}`,
	"{\"a\":1}\n{\"b\":2}\nDone.":               `{"b":2}`,
	"\uFEFF{\"a\":1}{\"b\":2}\r\n":              `{"b":2}`,
	"{\"a\":[\n{\"inner\":1}\n]}":               "{\"a\":[\n{\"inner\":1}\n]}",
	"{ not JSON\n{\"a\":NaN}\n{\"a\":1}":        `{"a":1}`,
	"{\"a\":1}\n{\"cut\"":                       broken,
	"{\"stage\": \"load\"}\n{\"ratio\": NaN}\n": broken,
	"{\"a\":1}\n{'b': 2}\nDone.":                broken,
	"{\"a\":1}\n{\"b\":1,\"b\":2}":              broken,
	"{\"a\":NaN,\"l\":[\n{\"inner\":1}\n]}":     broken,
	"{\"a\":NaN,\"l\":[\n  {\"inner\":1}":       broken,
	"[\n{\"a\":1},\n{\"a\":2}\n]":               broken,
}

func TestLastObject(t *testing.T) {
	for text, want := range printed {
		got, err := lastObject([]byte(text))
		if err != nil {
			got = []byte(broken)
		}
		if string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func FuzzLastObject(f *testing.F) {
	for text := range printed {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got, _ := lastObject(text); got != nil && (!got.IsValid() || got.Kind() != '{') {
			t.Errorf("%q gave %q", text, got)
		}
	})
}
