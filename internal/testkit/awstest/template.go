package awstest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

// startDir is read before any test can change the working directory.
var startDir, _ = os.Getwd()

// root is the folder that holds template.yaml.
func root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "template.yaml")); err == nil {
			return dir
		}
	}
	t.Fatalf("no template.yaml in or above %s", startDir)
	return ""
}

// source is a template as it is written.
type source struct {
	Parameters map[string]parameter
	Rules      map[string]struct {
		RuleCondition any
		Assertions    []struct {
			Assert            any
			AssertDescription string
		}
	}
	Conditions                  map[string]any
	Globals, Resources, Outputs any
}

type parameter struct {
	Type, AllowedPattern string
	Default              any
}

func readSource(t testing.TB, name string) (src source) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root(t), name))
	check(t, err)
	var doc yaml.Node
	check(t, yaml.Unmarshal(text, &doc))
	longForm(&doc)
	var tree any
	check(t, doc.Decode(&tree))
	check(t, jsonx.Unmarshal(jsonx.Must(tree), &src))
	return src
}

// scope takes a name's value from values, or else from its parameter's default.
// Any other name stands for itself, so a function's Role reads "ApiRole.Arn".
func (src source) scope(values map[string]string) scope {
	return scope{conditions: src.Conditions, lookup: func(name string) any {
		value, given := values[name]
		declared := src.Parameters[name]
		switch {
		case given:
		case declared.Default != nil:
			value = fmt.Sprint(declared.Default)
		default:
			value = name
		}
		if declared.Type == "CommaDelimitedList" {
			return split(value, ",")
		}
		return value
	}}
}

// admit refuses the parameters that CloudFormation would, by their patterns and the template's rules.
func (src source) admit(parameters map[string]string) error {
	for name, value := range parameters {
		declared, ok := src.Parameters[name]
		if !ok {
			return fmt.Errorf("there is no parameter %s", name)
		}
		if matched, err := awsmodeltest.Matches(declared.AllowedPattern, value); !matched {
			return errors.Join(fmt.Errorf("%s=%s does not match its pattern", name, value), err)
		}
	}
	s := src.scope(parameters)
	for _, rule := range src.Rules {
		for _, a := range rule.Assertions {
			if s.eval(rule.RuleCondition) != false && s.eval(a.Assert) != true {
				return errors.New(a.AssertDescription)
			}
		}
	}
	return nil
}

// template is a source with its references replaced by one stack's names.
type template struct {
	Globals   struct{ Function functionSpec }
	Resources map[string]resource
	Outputs   map[string]struct{ Value string }
	scope     scope
}

type resource struct {
	Type, Condition string
	Properties      jsonx.Raw
}

type functionSpec struct {
	Role                string
	Timeout, MemorySize int
	Environment         struct{ Variables map[string]string }
}

func loadTemplate(t testing.TB, values map[string]string) *template {
	t.Helper()
	return readSource(t, "template.yaml").resolve(t, values)
}

func (src source) resolve(t testing.TB, values map[string]string) *template {
	t.Helper()
	tpl := &template{scope: src.scope(values)}
	sections := map[string]any{"Globals": src.Globals, "Resources": src.Resources, "Outputs": src.Outputs}
	check(t, jsonx.Unmarshal(jsonx.Must(tpl.scope.eval(sections)), tpl))
	return tpl
}

// makes reports whether the stack has the resource.
func (tpl *template) makes(id string) bool {
	condition := tpl.Resources[id].Condition
	return condition == "" || tpl.scope.holds(condition)
}

// properties decodes a resource's properties over whatever into already holds.
func (tpl *template) properties(t testing.TB, id string, into any) {
	t.Helper()
	resource, ok := tpl.Resources[id]
	if !ok {
		t.Fatalf("template.yaml has no resource %s", id)
	}
	check(t, jsonx.Unmarshal(resource.Properties, into))
}

// function returns the settings of "api", "worker" or "scheduler", globals included.
func (tpl *template) function(t testing.TB, name string) functionSpec {
	t.Helper()
	var spec functionSpec
	check(t, jsonx.Unmarshal(jsonx.Must(tpl.Globals.Function), &spec))
	tpl.properties(t, fmt.Sprintf("%s%sFunction", strings.ToUpper(name[:1]), name[1:]), &spec)
	return spec
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
