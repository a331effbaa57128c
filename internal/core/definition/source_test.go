package definition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const aliased = header + `x-base: &base {description: d, execution: agent}
steps:
  a:
    <<: *base
    execution: auto
    trust: human_confirmed
    gate:
      choices: [yes, no]
      message: |
        one
        two
`

func TestCRLFByteOrderMarkAnchorsAndYesNoLoadLikeTheCleanFile(t *testing.T) {
	want := string(jsonx.Must(mustLoad(t, gated(`choices: ["yes", "no"], message: "one\ntwo\n"`), nil)))
	asJSON, _ := YAMLToJSON("w.yaml", []byte(aliased))
	if err := asJSON.Indent(); err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{aliased, "\ufeff" + aliased, strings.ReplaceAll(aliased, "\n", "\r\n"), "---\n" + aliased + "---\n", string(asJSON)} {
		wantJSON(t, mustLoad(t, source, nil), want)
	}
}

func TestDuplicateKeysTabsCyclesAndHugeAliasesAreRefusedWithFileLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct{ source, want string }{
		{header + "name: again", `w.yaml:4: duplicate key "name", first set on line 2`},
		{"{\"a\": 1,\n\"a\": 2}", `w.yaml:2: duplicate key "a"`},
		{header + "steps:\n\ta: 1", "w.yaml:5: this line is indented with a tab"},
		{header + "steps:\n  a: 1\n\tb: 1", "w.yaml:6: this line is indented with a tab"},
		{header + "steps: &s\n  a: *s", "w.yaml:5: the alias *s makes a cycle"},
		{file("", "a: auto, depends_on: [b]", "b: auto, depends_on: [a]"), "w.yaml:7: depends_on forms a cycle: a → b → a"},
		{bomb, "w.yaml:6: aliases expand the file past 8 MiB"},
		{"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "w.yaml:1: values are nested more than 100"},
		{strings.Repeat("[", 200) + strings.Repeat("]", 200), "w.yaml:1: values are nested more than 100"},
		{strings.Repeat("#", MaxSourceBytes+1), "w.yaml:1: cannot read the file: it is larger than 1 MiB"},
		{"a: 1\nb: {{ x }}", "w.yaml:2: a key must be text"},
		{"a: 1\n---\nb: 1", "w.yaml:3: a second YAML document"},
		{"a:\u00a01\nb: 1", "w.yaml:1: a no-break space"},
		{"a: !secret x", "w.yaml:1: the tag !secret"},
		{"a: .inf", "w.yaml:1: .inf is not a number"},
		{"a: 1\nb: *nowhere", "w.yaml:2: not valid YAML"},
	} {
		d, diagnostics := Load("w.yaml", []byte(c.source), nil)
		if d != nil || len(diagnostics) != 1 || !strings.HasPrefix(diagnostics[0].String(), c.want) {
			t.Errorf("got %q, want %q", diagnostics.Strings(), c.want)
		}
	}
}

func TestStepTemplatesThatExpandHugelyAreRefused(t *testing.T) {
	source := header + "templates: {t: {steps: {s: {execution: auto, description: '" + strings.Repeat("{{p}}", 50_000) +
		"'}}}}\nsteps: {u: {use_template: t, prefix: u, params: {p: " + strings.Repeat("x", 500_000) + "}}}"
	if _, diagnostics := Load("w.yaml", []byte(source), nil); len(diagnostics) != 1 || diagnostics[0].Code != codeLimit {
		t.Errorf("got %v", diagnostics)
	}
}

func TestYAMLToJSON(t *testing.T) {
	for source, want := range map[string]string{
		"":                       "null",
		"z: <a>\n1: ~\ntrue: on": `{"z":"<a>","1":null,"true":"on"}`,
		"[007, +1, .5, 5., 0x1F, 1e3, 123456789012345678901234567890]": `[7,1,0.5,5,31,1e3,123456789012345678901234567890]`,
		"[2027-03-05, 1_000, 1.2.3, '1', !!str 2, TRUE, 0xZ, 1e]":      `["2027-03-05","1_000","1.2.3","1","2",true,"0xZ","1e"]`,
		"- &a {x: 1, y: 1}\n- {<<: [{y: 2}, *a], x: 3, '<<': 4}":       `[{"x":1,"y":1},{"y":2,"x":3,"<<":4}]`,
		`{"a": "\ud83d\ude00\/"}`:                                      `{"a":"😀/"}`,
	} {
		if got, diagnostics := YAMLToJSON("f", []byte(source)); string(got) != want {
			t.Errorf("%s: got %s %v, want %s", source, got, diagnostics, want)
		}
	}
}
