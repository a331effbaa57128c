package definition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// HubInputs are the params that the hub reads itself, so a params_schema need not know them.
func HubInputs() []string {
	return []string{"title", "postRunHooks", "budget", "secretNames", "previousRun"}
}

// Typo returns why a step must fail before it starts: its input or its prompt
// reads a path that has no value and that the workflow does not declare, or an expression in its input fails.
func (d *Definition) Typo(step *Step, s Scope) *fault.Error {
	// A run may be pinned to a definition that the loader would refuse.
	if hasExpression(step.Operation) {
		return fault.Invalid("The operation of step %q %s.", step.Name, fixedOperation).Coded(codePath)
	}
	paths := step.InputMap.paths()
	for _, e := range step.expressions() {
		if !e.hasDefault() {
			paths = append(paths, e.path)
		}
	}
	if typo := d.firstTypo(step, paths, s); typo != nil || !step.InputMap.Computes() {
		return typo
	}
	_, err := step.InputMap.Resolve(s)
	return step.FailedAt("input", err)
}

// FailedAt words an error in one of the step's values as the step's own. It keeps nil.
func (s *Step) FailedAt(what string, err *fault.Error) *fault.Error {
	if err == nil {
		return nil
	}
	return fault.Invalid("The %s of step %q has failed: %s.", what, s.Name, err.Message).Coded(err.Code)
}

// Result resolves the workflow's top-level output.
func (d *Definition) Result(s Scope) (jsonx.Raw, *fault.Error) {
	for _, p := range d.Output.paths() {
		if problem := d.misspelt(p, d.Step); problem != "" && !p.resolve(s).Exists() {
			return nil, fault.Invalid("%s has no value, and %s", shorten.Marked(p.text, 200), problem).Coded(codePath)
		}
	}
	return d.Output.Resolve(s)
}

// WhenTypo is Typo for a step's when. It also keeps "5000" > 1000, which is false, from skipping a gate.
func (d *Definition) WhenTypo(step *Step, s Scope) *fault.Error {
	var paths []valuePath
	holds := true
	for _, c := range step.When {
		// An earlier condition may guard an expression.
		if holds {
			r := c.When(s)
			if holds = r.Passed; r.Err != nil {
				return step.FailedAt("when", r.Err)
			}
		}
		if !c.asksForNull() {
			paths = append(paths, c.path)
		}
		if step.Gate == nil || !c.orders() {
			continue
		}
		if v := c.path.resolve(s); v.Type != gjson.Null && v.Type != gjson.Number {
			return fault.Invalid("Step %q cannot tell whether to ask: %s needs a number, and %s is %s.", step.Name, c.op, c.path.text, shorten.Marked(compactJSON(v), 80)).Coded(codeCondition)
		}
	}
	return d.firstTypo(step, paths, s)
}

// Repeats decides a completed step's repeat.when.
func (d *Definition) Repeats(step *Step, s Scope) (bool, *fault.Error) {
	for _, c := range step.Repeat.When {
		if typo := d.firstTypo(step, []valuePath{c.path}, s); typo != nil && !c.asksForNull() {
			return false, typo
		}
		r := c.When(s)
		// Read as false, a missing value would end a poll as a success.
		if c.op != "" && !c.asksForNull() && !r.Present {
			r.Err = fault.Invalid("%s has no value", shorten.Marked(c.path.text, 200)).Coded(codePath)
		}
		if !r.Passed {
			return false, step.FailedAt("repeat.when", r.Err)
		}
	}
	return true, nil
}

func (d *Definition) firstTypo(step *Step, paths []valuePath, s Scope) *fault.Error {
	for _, p := range paths {
		if problem := d.misspelt(p, d.Step); problem != "" && !p.resolve(s).Exists() {
			return fault.Invalid("Step %q reads %s, which has no value, and %s. Correct the workflow.", step.Name, shorten.Marked(p.text, 200), problem).Coded(codePath)
		}
	}
	return nil
}

// misspelt says what the workflow lacks of the names in p, or nothing.
func (d *Definition) misspelt(p valuePath, stepNamed func(string) *Step) string {
	if p.root == RootSteps || p.root == RootSettlement {
		if stepNamed(p.step) == nil {
			return fmt.Sprintf("there is no step %q", shorten.Marked(p.step, 80))
		}
	}
	sources, keys := d.schemasOf(p, stepNamed), p.keys
	if p.root == RootGates && hasPrefix(keys, "values") {
		if step := stepNamed(p.step); step != nil && step.Gate != nil {
			sources, keys = []*Schema{step.Gate.Form}, keys[1:]
		}
	}
	var schemas []*fields
	for _, schema := range sources {
		if schema != nil {
			schemas = append(schemas, schema.fields())
		}
	}
	if key, declared, found := undeclared(schemas, keys); found {
		return fmt.Sprintf("the schema declares no field %q%s", shorten.Marked(key, 80), didYouMean(key, declared))
	}
	return ""
}

// schemasOf returns the schemas of the value in which p starts, following it back through the steps that only pass it on.
func (d *Definition) schemasOf(p valuePath, stepNamed func(string) *Step) []*Schema {
	if p.root != RootSteps && p.root != RootParams || len(p.keys) == 0 {
		return nil
	}
	// The count ends a cycle, which a definition that is still being checked may have.
	for name, hops := p.step, 0; p.root == RootSteps; hops++ {
		step := stepNamed(name)
		switch {
		case step == nil || hops > len(d.Steps) || step.Gate != nil && p.readsChoice():
			return nil
		case step.ForEach != nil:
			return nil
		case step.Kind == Agent:
			return []*Schema{step.InputSchema, step.OutputSchema}
		case step.Kind != Auto || step.Calls() || step.InputSchema != nil || len(step.DependsOn) > 1:
			return nil
		case len(step.DependsOn) == 0:
			p.root = RootParams
		default:
			name = step.DependsOn[0]
		}
	}
	if slices.Contains(HubInputs(), p.keys[0]) {
		return nil
	}
	return []*Schema{d.ParamsSchema}
}

// OutputGaps returns a warning that names what is missing from the workflow's output, or "".
func (d *Definition) OutputGaps(s Scope) string {
	var gaps []string
	for _, p := range d.Output.paths() {
		if !d.resolve(p, s).Exists() {
			gaps = append(gaps, shorten.Marked(p.text, 100))
		}
	}
	if gaps == nil {
		return ""
	}
	return "Left out of the output, for want of a value: " + shorten.Marked(strings.Join(gaps, ", "), 500) + "."
}

// Gaps returns a warning that names what is missing from a step's input and prompt, or "".
func (d *Definition) Gaps(step *Step, s Scope, now stamp.Time) string {
	var gaps []string
	for _, p := range step.InputMap.paths() {
		if (step.Calls() || step.Kind == Child) && !d.resolve(p, s).Exists() {
			gaps = append(gaps, shorten.Marked(p.text, 100)+" has no value, and is left out of the input")
		}
	}
	for _, e := range step.expressions() {
		if e.path.step == step.Name {
			continue // Only the step's gate shows it.
		}
		if _, err := e.filtered(d.resolve(e.path, s), now); err != nil {
			gaps = append(gaps, fmt.Sprintf("%s is empty in the prompt (%v)", shorten.Marked(e.text, 100), err))
		}
	}
	const most = 5
	if gaps = distinct(gaps); len(gaps) > most {
		gaps = append(gaps[:most], fmt.Sprintf("and %d more", len(gaps)-most))
	}
	if len(gaps) == 0 {
		return ""
	}
	return fmt.Sprintf("Step %q: %s.", step.Name, strings.Join(gaps, "; "))
}

// expressions returns those of the texts that someone is shown for the step.
func (s *Step) expressions() []expression {
	if s.Kind != Agent && s.Gate == nil {
		return nil
	}
	all := s.InstructionsTemplate().expressions
	if s.Prompt != nil && (s.Kind == Agent || s.Gate.Message == nil) {
		all = append(all, s.Prompt.expressions...)
	}
	return all
}

// InstructionsTemplate returns the instructions, in which braces are text unless they hold a path to a run's value.
func (s *Step) InstructionsTemplate() *Template {
	t := parseTemplate(s.Instructions)
	t.expressions = slices.DeleteFunc(t.expressions, func(e expression) bool { return !s.isPath(e.path) })
	return t
}

// isPath reports whether braces in the step's instructions hold a path, and no mere word.
func (s *Step) isPath(p valuePath) bool {
	if s.ForEach != nil {
		p = p.under(s.ForEach.As)
	}
	switch p.root {
	case RootItem, RootIndex:
		return s.ForEach != nil
	case RootPass:
		return s.Loops != nil
	default:
		return p.root != rootUnknown
	}
}

func pathsIn(text string) *Template {
	t := parseTemplate(text)
	t.expressions = slices.DeleteFunc(t.expressions, func(e expression) bool { return e.path.root == rootUnknown })
	return t
}

func hasExpression(text string) bool { return strings.Contains(text, "{{") }

func (e *expression) hasDefault() bool {
	return slices.ContainsFunc(e.calls, func(c filterCall) bool { return c.name == "default" })
}
