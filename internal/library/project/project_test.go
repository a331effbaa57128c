package project_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v, want an error with %q and no secret", err, want)
	}
}

// tree writes files into a new repository, which ends any search upward.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	files[".git"] = ""
	for name, text := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return root
}

func TestOpenListsWorkflows(t *testing.T) {
	root := tree(t, map[string]string{
		"stepwell.yaml": "workflows: [one.yaml, own, many, own]", "realm.yaml": "not: read",
		"one.yaml": "", "own/workflow.yml": "", "own/data.yaml": "",
		"many/a/workflow.yaml": "", "many/b.yaml": "", "many/.c.yaml": "", "many/d/notes.md": "", "many/realm.yaml": "",
	})
	p, err := project.Open(root)
	must(t, err)
	got := strings.ReplaceAll(strings.Join(p.Workflows, " "), root+"/", "")
	if want := "one.yaml own/workflow.yml many/a/workflow.yaml many/b.yaml"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOpenRefusals(t *testing.T) {
	root := tree(t, map[string]string{"a/realm.yaml": "workflows: [gone]", "b/stepwell.yaml": "workflows: [.]"})
	for dir, want := range map[string]string{
		"absent": "cannot open the project folder", "a/realm.yaml": "is a file", "a": `realm.yaml: workflows entry "gone"`, "b": "holds no workflow",
	} {
		_, err := project.Open(filepath.Join(root, dir))
		expectError(t, err, want)
	}
}

func TestParse(t *testing.T) {
	settings, err := project.Parse("p.yaml", []byte(`
version: 1
processors: {a: {use: b}}
adapters:
  api: {use: http, config: {z: "${secret:B}", a: ["$${secret:NOT}", "${secret:A}"]}}
notifiers: {slack_gate: {type: slack, config: {webhook_url: "${secret:B}", events_port: 1}}}
secrets: {sources: []}
`))
	must(t, err)
	want := `{"adapters":{"api":{"use":"http","config":{"z":"${secret:B}","a":["$${secret:NOT}","${secret:A}"]}}},` +
		`"notifiers":{"slack_gate":{"use":"slack","config":{"webhook_url":"${secret:B}","events_port":1}}},"secrets":{"sources":[]}}`
	if got := string(jsonx.Must(settings)); got != want {
		t.Errorf("got %s", got)
	}
	if got := settings.SecretNames(); !slices.Equal(got, []string{"A", "B"}) {
		t.Errorf("secret names are %q", got)
	}
	if settings, err = project.Parse("p.yaml", []byte("# Nothing yet.\n")); err != nil || string(jsonx.Must(settings)) != "{}" {
		t.Errorf("a blank file gave %v, %v", settings, err)
	}
}

func TestParseRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"adaptors: {}":                          `p.yaml: unknown key "adaptors" in the file; did you mean "adapters"?`,
		"adapters: {a: {token: hidden}}":        `unknown key "token" in adapters.a; the keys are use, config`,
		"adapters: {a: {}}":                     "adapters.a.use",
		"adapters: {a: {config: hidden}}":       "adapters.a.config must be a map",
		"handlers: {a: {url: '${secret:low}'}}": "handlers.a: a secret reference is malformed",
		"version: 2":                            "only version 1",
		"workflows: flows":                      "a list of paths",
		"secrets: {sources: [vault]}":           "env and dotenv",
		"- a":                                   "must be a map",
		"version: 1\nversion: 1":                "p.yaml:2",
	} {
		_, err := project.Parse("p.yaml", []byte(source))
		expectError(t, err, want)
	}
}

func TestReadWorkflowFindsItsProject(t *testing.T) {
	root := tree(t, map[string]string{
		"stepwell.yaml": "", "a/b/workflow.yaml": "", "repo/.git": "", "repo/c/workflow.yaml": "",
		"shared/realm.yaml": "", "shared/workflow.yaml": "", "shared/d/workflow.yaml": "",
	})
	must(t, os.Chmod(filepath.Join(root, "shared"), 0o777)) //nolint:gosec // The case under test.
	for path, want := range map[string]string{"a/b": "", "a/b/workflow.yaml": "", "repo/c": "repo/c", "shared": "shared", "shared/d": ""} {
		source, err := project.ReadWorkflow(filepath.Join(root, path), nil)
		must(t, err)
		if source.Project.Root != filepath.Join(root, want) {
			t.Errorf("%s is in the project %s, want %q", path, source.Project.Root, want)
		}
	}
	_, err := project.ReadWorkflow(filepath.Join(root, "a"), nil)
	expectError(t, err, "holds no workflow.yaml")
}

func TestSourceReadStaysInTheProject(t *testing.T) {
	root := tree(t, map[string]string{
		"outside.md": "", "p/stepwell.yaml": "", "p/shared.md": "text", "p/w/workflow.yaml": "", "p/w/huge": strings.Repeat("x", 1<<20+1),
	})
	must(t, os.Symlink("../../outside.md", filepath.Join(root, "p/w/link")))
	source, err := project.ReadWorkflow(filepath.Join(root, "p/w"), nil)
	must(t, err)
	if text, err := source.Read("../shared.md"); string(text) != "text" {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := source.Read("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file gave %v", err)
	}
	for rel, want := range map[string]string{"../../outside.md": "outside the project", "link": "outside the project", "huge": "1 MiB", ".": "regular"} {
		_, err := source.Read(rel)
		expectError(t, err, want)
	}
}

func TestExpand(t *testing.T) {
	got, err := project.Expand(jsonx.Raw(`{"$$":"$$ $x ${secret:A}$","n":[12345678901234567890,"${secret:B_2}"]}`),
		func(name string) (string, error) { return `"$$` + name, nil })
	if want := `{"$$":"$ $x \"$$A$","n":[12345678901234567890,"\"$$B_2"]}`; string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = project.Expand(jsonx.Raw(`"${secret:A}"`), func(string) (string, error) { return "", fs.ErrNotExist })
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want the lookup's error", err)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("a$$${secret:A}${secret:", `"\`)
	f.Fuzz(func(t *testing.T, text, secret string) {
		text, secret = strings.ToValidUTF8(text, ""), strings.ToValidUTF8(secret, "")
		lookup := func(string) (string, error) { return secret, nil }
		if got, err := project.Expand(jsonx.Must(text), lookup); err == nil && !got.IsValid() {
			t.Errorf("%q became %s", text, got)
		}
		got, err := project.Expand(jsonx.Must(strings.ReplaceAll(text, "$", "$$")+"${secret:A}"), lookup)
		must(t, err)
		var expanded string
		if must(t, jsonx.Unmarshal(got, &expanded)); expanded != text+secret {
			t.Errorf("got %q, want %q", expanded, text+secret)
		}
	})
}

func TestLocalSecret(t *testing.T) {
	root := tree(t, map[string]string{".env": "IN_BOTH=file\nIN_FILE=file\nSTEPWELL_TOKEN=file", ".broken": `IN_FILE="hidden`})
	t.Setenv("IN_BOTH", "env")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "env")
	for _, c := range []struct {
		sources    []string
		name, want string
	}{
		{nil, "IN_BOTH", "env"}, {nil, "IN_FILE", "file"}, {nil, "IN_NEITHER", ""},
		{[]string{"dotenv", "env"}, "IN_BOTH", "file"}, {[]string{"env"}, "IN_FILE", ""}, {[]string{}, "IN_BOTH", ""},
		{nil, "STEPWELL_TOKEN", ""}, {nil, "AWS_SECRET_ACCESS_KEY", ""},
	} {
		got, found, err := project.LocalSecret(root, project.SecretSources{Sources: c.sources}, c.name)
		if got != c.want || found != (c.want != "") || err != nil {
			t.Errorf("%v: got %q, %t, %v", c, got, found, err)
		}
	}
	_, _, err := project.LocalSecret(root, project.SecretSources{Dotenv: ".broken"}, "IN_FILE")
	expectError(t, err, ".broken is malformed")
}
