package definition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

// references reports paths that can never have a value, and of comparisons with a value
// that can never occur. What merely may be missing is no concern of it.
type references struct {
	*graph
	outlines map[*Schema]*outline
	choices  map[*Gate]*outline
	contexts []string
}

func (l *loader) checkReferences(g *graph) {
	l.checkHandedOut()
	r := references{g, map[*Schema]*outline{}, map[*Gate]*outline{}, slices.Collect(maps.Keys(l.def.Context))}
	for _, d := range slices.Concat(l.drafts, l.settings) {
		for _, use := range d.reads {
			r.checkRead(d, use)
			l.notePins(use)
		}
		for _, use := range d.conditions {
			r.checkPrefix(use)
			r.checkLiteral(use)
		}
	}
	slices.Sort(l.def.Vars)
	l.def.Vars = slices.Compact(l.def.Vars)
}

func (r references) checkRead(d *draft, use pathUse) {
	if use.root == RootCallbacks {
		r.reportRead(use, r.callbackProblem(d, use), true)
		return
	}
	problem := cmp.Or(r.startProblem(use), r.rootProblem(d, use))
	if problem == "" {
		_, problem = r.follow(use.valuePath)
	}
	if problem != "" || use.optional || r.warnings > maxDiagnostics {
		r.reportRead(use, problem, use.need != byChance)
		return
	}
	// An open schema allows what it does not declare.
	r.reportRead(use, r.def.misspelt(use.valuePath, r.stepNamed), false)
}

func (r references) startProblem(use pathUse) string {
	switch name, _, _ := strings.Cut(use.text, "."); {
	case use.root == rootUnknown && r.isStep(name):
		return "a step's output is under steps; write steps." + use.text
	case use.root == rootUnknown && slices.Contains(namedRoots, Root(name)):
		return "a name that is written out must follow it, as in " + name + ".name"
	case use.root == rootUnknown:
		return "a path starts with steps.<name>, run.params, or another root: gates, errors, vars, pass, previous, item, index or callbacks"
	case use.root != rootContext:
		return ""
	case use.need != byChance:
		return "only a prompt or a message can hold a context file"
	}
	name, _ := use.contextName()
	if _, declared := r.def.Context[name]; !declared {
		return fmt.Sprintf("workflow_context has no %q%s", name, r.hint(name, r.contexts))
	}
	return ""
}

func (r references) stepNamed(name string) *Step {
	if !r.isStep(name) {
		return nil
	}
	return r.drafts[r.places[name]].Step
}

func (r references) isStep(name string) bool {
	_, ok := r.places[name]
	return ok
}

// follow returns what the workflow's schemas say of the value at p (nil: nothing), or why there is no such value.
func (r references) follow(p valuePath) (*outline, string) {
	var schema *Schema
	switch {
	case p.root == RootParams && !hasPrefix(p.keys, "title"): // A run's title passes any params_schema.
		schema = r.def.ParamsSchema
	case (p.root == RootSteps || p.root == RootPrevious) && r.isStep(p.step):
		step := r.drafts[r.places[p.step]]
		if step.ForEach != nil && len(p.keys) > 0 && !slices.Contains([]string{"results", "count", "failed", "choice"}, p.keys[0]) {
			return nil, "a step with for_each gives only results, count and failed"
		}
		if step.Gate != nil && hasPrefix(p.keys, "choice") {
			if r.choices[step.Gate] == nil {
				r.choices[step.Gate] = new(outline).offering(step.Gate.Choices)
			}
			return r.choices[step.Gate], ""
		}
		// A default output need not fit input_schema.
		if step.Kind == Agent && step.ForEach == nil && (step.Exhaustion.Default == nil || step.OutputSchema != nil) {
			schema = cmp.Or(step.OutputSchema, step.InputSchema)
		}
	}
	if step := r.stepNamed(p.step); p.root == RootGates && step != nil && step.Gate != nil && hasPrefix(p.keys, "values") {
		schema, p.keys = step.Gate.Form, p.keys[1:]
	}
	if schema == nil {
		return nil, ""
	}
	if r.outlines[schema] == nil {
		r.outlines[schema] = outlineOf(gjson.ParseBytes(schema.raw))
	}
	o := r.outlines[schema]
	for _, key := range p.keys {
		next := o.properties[key]
		switch {
		case next == nil && o.closed:
			return nil, fmt.Sprintf("the schema allows no field %q%s", key, r.hint(key, o.names))
		case next == nil && isDigits(key):
			next = o.items
		}
		if o = next; o == nil {
			break
		}
	}
	return o, ""
}

// checkPrefix refuses a plain condition whose path is written as an input's is.
func (r references) checkPrefix(use conditionUse) {
	if rest, found := strings.CutPrefix(strings.TrimSpace(use.text), "steps."); found && !r.isStep("steps") {
		r.fail(use.at, codeCondition, "%s: a plain condition starts with the step's name; write %s", use.key, shorten.Marked(rest, 200))
	}
}

func (r references) checkLiteral(use conditionUse) {
	if use.op == "" || use.orders() || use.literal.Type == gjson.Null {
		return
	}
	o, _ := r.follow(use.path)
	if o == nil || o.choices == nil || use.literal.Type == gjson.String && o.offers[use.literal.Str] || r.warnings > maxDiagnostics {
		return
	}
	hint := r.hint(use.literal.Str, o.choices)
	if use.literal.Type != gjson.String {
		hint = "; these are text, so put the value in quotes"
	}
	r.warn(use.at, "CHOICE_NOT_OFFERED", "%s compares %s with %s, but it can only be one of %s%s",
		use.key, use.path.text, shorten.Marked(compactJSON(use.literal), 80), shorten.Marked(strings.Join(o.choices, ", "), 300), hint)
}

// outline is what a schema plainly says of a value's fields and choices.
type outline struct {
	names      []string
	properties map[string]*outline
	items      *outline
	closed     bool
	choices    []string
	offers     map[string]bool
}

func outlineOf(schema value) *outline {
	o := &outline{properties: map[string]*outline{}}
	for name, property := range descend(schema, "properties").ForEach {
		o.names, o.properties[name.Str] = append(o.names, name.Str), outlineOf(property)
	}
	if items := descend(schema, "items"); items.IsObject() && !descend(schema, "prefixItems").Exists() {
		o.items = outlineOf(items)
	}
	o.closed = descend(schema, "additionalProperties").Type == gjson.False && !descend(schema, "patternProperties").Exists()
	return o.offering(textEnum(schema))
}

func (o *outline) offering(choices []string) *outline {
	o.choices, o.offers = choices, map[string]bool{}
	for _, choice := range choices {
		o.offers[choice] = true
	}
	return o
}
