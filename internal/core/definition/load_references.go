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

// references warns of paths that can never have a value, and of comparisons with a value
// that can never occur. What merely may be missing is no concern of it.
type references struct {
	*graph
	outlines map[*Schema]*outline
	choices  map[*Gate]*outline
	contexts []string
}

func (l *loader) checkReferences(g *graph) {
	g.checkCallbacks()
	r := references{g, map[*Schema]*outline{}, map[*Gate]*outline{}, slices.Collect(maps.Keys(l.def.Context))}
	for i, d := range l.drafts {
		for _, use := range d.reads {
			if problem := r.pathProblem(i, use); problem != "" {
				l.warn(use.at, codePath, "%s reads %s, but %s", use.key, shorten.Marked(use.text, 200), problem)
			}
		}
		for _, use := range d.conditions {
			r.checkLiteral(use)
		}
	}
}

func (r references) pathProblem(reader int, use pathUse) string {
	switch use.root {
	case rootUnknown:
		if name, _, _ := strings.Cut(use.text, "."); r.isStep(name) {
			return "a step's output is under context.resources; write context.resources." + use.text
		}
		return "a path starts with run.params, context.resources.<step> or workflow.context"
	case rootContext:
		name, _ := use.contextName()
		if _, declared := r.def.Context[name]; !declared {
			return fmt.Sprintf("workflow_context has no %q%s", name, r.hint(name, r.contexts))
		}
	case RootSteps, RootSettlement:
		if problem := r.stepProblem(reader, use); problem != "" {
			return problem
		}
	default:
	}
	_, problem := r.follow(use.valuePath)
	if problem == "" && !use.optional && r.warnings <= maxDiagnostics {
		return r.def.misspelt(use.valuePath, r.stepNamed)
	}
	return problem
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

func (r references) stepProblem(reader int, use pathUse) string {
	fields := []string{"failed", "settled_by_default", "validation_rejections"}
	switch source, known := r.places[use.step]; {
	case !known:
		return fmt.Sprintf("there is no step %q%s", use.step, r.hint(use.step, r.names))
	case source == reader && (!use.ownOutput || use.root == RootSettlement):
		return "this step has not finished by then"
	case r.follows(source, reader) || r.drafts[source].Kind == Finalizer:
		return use.step + " runs after this step"
	case use.root == RootSettlement && len(use.keys) > 0 && !slices.Contains(fields, use.keys[0]):
		return "a settlement has only " + strings.Join(fields, ", ")
	}
	return ""
}

// follow returns what the workflow's schemas say of the value at p (nil: nothing), or why there is no such value.
func (r references) follow(p valuePath) (*outline, string) {
	var schema *Schema
	switch {
	case p.root == RootParams && !hasPrefix(p.keys, "title"): // A run's title passes any params_schema.
		schema = r.def.ParamsSchema
	case p.root == RootSteps && r.isStep(p.step):
		step := r.drafts[r.places[p.step]]
		if step.Gate != nil && p.readsChoice() {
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
