package definition

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/schema"
)

// loaderKeys finds the keys that the loader's source reads or allows.
func loaderKeys(t *testing.T) map[string]bool {
	keys := map[string]bool{}
	for key := range stepKeys() {
		keys[key] = true
	}
	files, _ := filepath.Glob("load*.go")
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			call, ok := n.(*ast.CallExpr)
			if !ok {
				continue
			}
			var args []ast.Expr
			switch name := fmt.Sprint(call.Fun); strings.TrimSuffix(name[strings.LastIndex(name, " ")+1:], "}") {
			case "allow", "expect", "schema", "relativePath":
				args = call.Args[1:]
			case "text", "scalar", "flag", "oneOf", "child", "children", "list", "oneOrMore", "typed", "positive", "whole", "readMap":
				args = call.Args[:min(1, len(call.Args))]
			}
			for _, arg := range args {
				if literal, ok := arg.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					keys[strings.Trim(literal.Value, `"`)] = true
				}
			}
		}
	}
	return keys
}

func TestEditorSchemaHasTheLoadersKeys(t *testing.T) {
	described := map[string]bool{}
	var walk func(gjson.Result)
	walk = func(v gjson.Result) {
		for key, property := range v.Get("properties").Map() {
			described[key] = described[key] || property.Get("description").Type == gjson.String
		}
		if v.Type == gjson.JSON {
			for _, child := range v.ForEach {
				walk(child)
			}
		}
	}
	walk(gjson.Parse(schema.Workflow))
	read := loaderKeys(t)
	for _, key := range slices.Concat(slices.Collect(maps.Keys(read)), slices.Collect(maps.Keys(described))) {
		if read[key] != described[key] {
			t.Errorf("%s: in the loader %t, described in the schema %t", key, read[key], described[key])
		}
	}
	for _, rule := range gjson.Get(schema.Workflow, "definitions.step.allOf").Array() {
		kind := Kind(rule.Get("if.properties.execution.const").Str)
		for key, use := range stepKeys() {
			if accepted := slices.Contains(slices.Concat(use.effective, use.inert), kind); accepted == rule.Get("then.properties."+key).Exists() {
				t.Errorf("%s on a %s step: only one of the loader and the schema accepts it", key, kind)
			}
		}
	}
}

func TestEditorSchemaAgreesOnFiles(t *testing.T) {
	editor, err := ParseSchema(jsonx.Raw(schema.Workflow))
	if err != nil {
		t.Fatal(err)
	}
	examples, _ := filepath.Glob("../../../examples/*/workflow.yaml")
	corpus, _ := filepath.Glob("../../../../shared/corpus/realm/*/workflow.yaml")
	for _, file := range slices.Concat(examples, corpus, []string{"../../cli/starter/workflow.yaml"}) {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		def, _ := Load(file, source, func(rel string) ([]byte, error) { return os.ReadFile(filepath.Join(filepath.Dir(file), rel)) })
		raw, _ := YAMLToJSON(file, source)
		if violations := editor.Validate(raw); def != nil && len(violations) > 0 {
			t.Errorf("%s loads, but the schema says %v", file, violations)
		}
	}
	const head = "id: a\nname: A\nversion: 1\n"
	const steps = "steps: {a: {description: d, execution: agent}}\n"
	for _, source := range []string{
		head, steps, head + steps + "step: {}", head + steps + "x-realm-a: 1", head + steps + "services: {a: {}}",
		head + "steps: {run: {description: d, execution: agent}}",
		head + "steps: {a: {description: d, execution: manual}}",
		head + "steps: {a: {description: d, execution: guard}}",
		head + "steps: {a: {description: d, execution: agent, answered_by: nobody}}",
		head + "steps: {a: {description: d, execution: auto, retry: {max_attempts: 0}}}",
	} {
		def, _ := Load("w.yaml", []byte(source), nil)
		raw, _ := YAMLToJSON("w.yaml", []byte(source))
		if def != nil || len(editor.Validate(raw)) == 0 {
			t.Errorf("both must refuse %q; the loader does: %t", source, def == nil)
		}
	}
}
