package engine

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Correction replaces an output that waits at its gate. The question's Input keeps what it replaces.
type Correction struct {
	Output Value `json:"output,omitzero"`
	// Pages and Bytes stand in for Output on a step with items.
	Pages []Page `json:"pages,omitempty"`
	Bytes int    `json:"bytes,omitzero"`
}

func (s *State) applyCorrection(step *Step, c *Correction) {
	s.Inline += len(c.Output.JSON) - len(step.Output.JSON)
	if step.Output, step.Source = c.Output, ""; step.Fan != nil {
		fan := *step.Fan
		fan.Pages, fan.Bytes, fan.Recent, fan.RecentBytes = c.Pages, c.Bytes, nil, 0
		step.Fan = &fan
	}
}

func (c *Correction) values() []Value {
	values := []Value{c.Output}
	for _, page := range c.Pages {
		values = append(values, page.Outcomes)
	}
	return values
}

// Editable returns what a decider may correct: the step's output or, if the gate asks first, its input or its list. Otherwise it is nil.
func (t *Turn) Editable(q *Question) jsonx.Raw {
	if !q.Terms(t.Def).Edit {
		return nil
	}
	return t.Read(q.Input)
}

// correction checks a decider's output, and returns it with its defaults.
func (t *Turn) correction(q *Question, output jsonx.Raw) (jsonx.Raw, *fault.Error) {
	step, shown := t.Def.Step(q.Step), t.Editable(q)
	refuse := func(format string, args ...any) (jsonx.Raw, *fault.Error) {
		return nil, invalid("VALIDATION_OUTPUT_SCHEMA", "Nothing was decided: "+format, args...)
	}
	var violations []definition.Violation
	switch author := t.Def.Author(step); {
	case len(t.State.Closed) >= maxLoopQuestions:
		return refuse("the run has asked %d questions, and takes no more corrections.", maxLoopQuestions)
	case q.Before && step.ForEach == nil && jsonx.Member(shown, "input") == nil && sameJSON(jsonx.Set(output, "input", nil), jsonx.Set(t.Subject(q), "input", nil)):
		return refuse("output holds the whole call. Send only its corrected input.")
	case shapeOf(output) != shapeOf(shown):
		return refuse(`the gate shows %s. Send the whole of it, corrected: as output if it is an object, and otherwise as output.data.`, shapeOf(shown))
	case q.Before && step.ForEach == nil && step.Request != nil:
		if err := definition.CheckCorrection(shown, output); err != nil {
			return refuse("output is no correction of the request: %v.", err)
		}
	case q.Before && step.ForEach == nil && step.InputMap == nil:
		output, violations = fitted(output, step.InputSchema)
	case q.Before: // A list's items are checked as they open, and no schema is about a mapped input.
	case author == nil:
		output, violations = t.fittedParams(step, output)
	case author.ForEach != nil && jsonx.Member(shown, "count") != nil:
		var problem string
		if output, violations, problem = fittedResults(author, shown, output); problem != "" {
			return refuse("%s", problem)
		}
	default:
		output, violations = fittedAnswer(author, output)
	}
	if len(violations) > 0 {
		return nil, misfit("VALIDATION_OUTPUT_SCHEMA", fmt.Sprintf("The output does not fit the schema of step %q", step.Name), violations)
	}
	return output, nil
}

func fitted(v jsonx.Raw, schema *definition.Schema) (jsonx.Raw, []definition.Violation) {
	if violations := schema.Validate(v); len(violations) > 0 {
		return v, violations
	}
	return schema.Fill(v)
}

// fittedParams is for a bare step that passes on the run's params, whose title trips no schema.
func (t *Turn) fittedParams(step *definition.Step, params jsonx.Raw) (jsonx.Raw, []definition.Violation) {
	var title jsonx.Raw
	if !t.Def.ParamsSchema.Declares("title") {
		params, title = jsonx.Set(params, "title", nil), jsonx.Member(params, "title")
	}
	params, violations := fitted(params, t.Def.ParamsSchema)
	if title != nil {
		params = jsonx.Set(params, "title", title)
	}
	if len(violations) == 0 && len(step.Needs) == 0 {
		violations = step.InputSchema.Validate(params)
	}
	return params, violations
}

// fittedAnswer checks an output as its author's would be. Only an agent's has a schema.
func fittedAnswer(author *definition.Step, answer jsonx.Raw) (jsonx.Raw, []definition.Violation) {
	if author.Kind != definition.Agent {
		return answer, nil
	}
	if violations := slices.Concat(author.InputSchema.Validate(answer), author.OutputSchema.Validate(answer)); len(violations) > 0 {
		return answer, violations
	}
	return author.Fill(answer)
}

// fittedResults lets each item's result change, and nothing else.
func fittedResults(author *definition.Step, shown, output jsonx.Raw) (_ jsonx.Raw, _ []definition.Violation, problem string) {
	was, results := jsonx.Elements(jsonx.Member(shown, "results")), jsonx.Elements(jsonx.Member(output, "results"))
	if len(was) == 0 || len(results) != len(was) {
		return nil, nil, fmt.Sprintf("output.results must have one entry for each of the %d results that the gate shows.", len(was))
	}
	for name, member := range jsonx.Members(output) {
		if name != "results" && !sameJSON(member, jsonx.Member(shown, name)) {
			return nil, nil, "of a step with items, only output.results can be corrected."
		}
	}
	for i, result := range results {
		if sameJSON(result, was[i]) {
			continue
		}
		if shapeOf(result) != shapeOf(was[i]) {
			return nil, nil, fmt.Sprintf("output.results.%d must be %s, as it was.", i, shapeOf(was[i]))
		}
		var violations []definition.Violation
		if results[i], violations = fittedAnswer(author, result); len(violations) > 0 {
			for n := range violations {
				violations[n].InstancePath = fmt.Sprintf("/results/%d%s", i, violations[n].InstancePath)
			}
			return nil, violations, ""
		}
	}
	return jsonx.Set(shown, "results", jsonx.Must(results)), nil, ""
}

func shapeOf(v jsonx.Raw) string {
	switch v.Kind() {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case 'n':
		return "null"
	default:
		return "a single value"
	}
}

// sameJSON ignores spacing, escapes and the order of keys. Numbers are compared digit for digit.
func sameJSON(a, b jsonx.Raw) bool {
	a, b = a.Clone(), b.Clone()
	sorted := jsontext.ReorderRawObjects(true)
	return a.Format(sorted) == nil && b.Format(sorted) == nil && bytes.Equal(a, b)
}

// correct puts a checked correction in place of what a gate shows, and returns it.
func (t *Turn) correct(q *Question, output jsonx.Raw) Value {
	step := t.Def.Step(q.Step)
	switch fan := t.State.Of(step).Fan; {
	case q.Before:
	case fan == nil:
		t.emit(Event{Step: q.Step, Corrected: &Correction{Output: t.Keep(output)}})
	default:
		c, outcomes, results := &Correction{}, t.failures(fan), jsonx.Elements(jsonx.Member(t.redact(output), "results"))
		for _, o := range t.results(fan, 1, fan.Total) {
			o.Output = Value{JSON: results[o.Item-1]}
			outcomes, c.Bytes = append(outcomes, o), c.Bytes+o.Output.Len()
		}
		c.Pages = t.paged(outcomes)
		t.emit(Event{Step: q.Step, Corrected: c})
	}
	return t.Keep(output)
}

// reopen asks again about a corrected value, as the votes so far were for another. The editor votes again too.
func (t *Turn) reopen(q *Question, b Ballot, corrected Value) {
	step := t.Def.Step(q.Step)
	b.Choice, b.Values = "", Value{}
	t.emit(Event{Step: q.Step, Decided: &Decision{Ballot: b, Via: ViaEdit}})
	message, err := t.gateMessage(step, func() jsonx.Raw { return t.Preview(step) })
	if err != nil {
		message = step.Description
	}
	// The message may quote the values that the step was made from, which the correction leaves as they were.
	message = strings.TrimSpace(b.By + " has corrected this. What counts is the data, if this text differs.\n\n" + message)
	t.askGate(step, &Asked{Before: q.Before, Input: corrected, Replaces: q.ID}, message)
}

// Successor returns the id of the question that a correction put in the place of q, if any.
func (s *State) Successor(q *Question) string {
	if q.Decision == nil || q.Decision.Via != ViaEdit {
		return ""
	}
	for _, next := range slices.Concat(s.Open, s.Closed) {
		if next.Replaces == q.ID {
			return next.ID
		}
	}
	return ""
}
