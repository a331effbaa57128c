package engine

import (
	"cmp"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Verdict is how a step's gate was decided.
type Verdict struct {
	Choice  string `json:"choice"`
	Comment string `json:"comment,omitzero"`
	// By names all who made the choice, the deciding vote last. It is empty after an expiry.
	By     []string `json:"by,omitempty"`
	Values Value    `json:"values,omitzero"`
}

// Verdict returns the decision on a step's present turn, in this run or in one that it retries, or nil.
func (t *Turn) Verdict(step *definition.Step) *Verdict {
	q := t.State.Answered(step)
	if q == nil {
		return t.State.Of(step).Verdict
	}
	d := q.Decision
	v := &Verdict{Choice: d.Choice, Comment: d.Comment, Values: d.Values}
	for _, b := range withBallot(q.Votes, &d.Ballot) {
		if b.Choice == d.Choice && d.Via == ViaPerson {
			v.By = append(v.By, b.By)
		}
	}
	return v
}

// keptVerdict returns a step's verdict with its values in place, for another run.
func (t *Turn) keptVerdict(step *definition.Step) *Verdict {
	v := t.Verdict(step)
	if v != nil {
		v = new(*v)
		v.Values = Value{JSON: t.Read(v.Values)}
	}
	return v
}

func (t *Turn) inheritVerdict(v *Verdict) *Verdict {
	if v != nil {
		v = new(*v)
		v.Values = t.Keep(v.Values.JSON)
	}
	return v
}

func (v *Verdict) values() Value { return cmp.Or(v, &Verdict{}).Values }

// Tidy returns a caller's ballot as it would be stored. Values and a correction
// go only with a go-ahead, and what was shown, sent back as it is, corrects nothing.
func Tidy(terms *definition.Gate, b Ballot, shown jsonx.Raw) Ballot {
	values, output := b.Values.JSON, b.Output.JSON
	if b.Values, b.Output = (Value{}), (Value{}); !terms.Proceeds(b.Choice) {
		return b
	}
	if values != nil && values.Kind() != 'n' {
		if filled, violations := terms.Form.FillIn(values); len(violations) == 0 {
			values = filled
		}
		if values = jsonx.Must(values); terms.Form != nil || string(values) != "{}" {
			b.Values.JSON = values
		}
	}
	if shown != nil && shown.Kind() != '{' {
		output = unwrapped(output)
	}
	if output != nil && output.Kind() != 'n' && !sameJSON(output, shown) {
		b.Output.JSON = jsonx.Must(output)
	}
	return b
}

// unwrapped takes a list or a single value out of the object that a tool's argument has to be.
func unwrapped(output jsonx.Raw) jsonx.Raw {
	for _, name := range []string{"items", "data"} {
		if member := jsonx.Member(output, name); member != nil {
			return member
		}
	}
	return output
}

// Admit checks a Tidy ballot against what its question takes, and fills in the form's defaults.
func Admit(terms *definition.Gate, b *Ballot) error {
	switch {
	case !terms.Proceeds(b.Choice):
	case !terms.Edit && !b.Output.IsZero():
		return invalid("VALIDATION_INPUT_SCHEMA", "This question takes no correction, so nothing was decided. Leave output out, or ask for changes.")
	case terms.Form == nil && !b.Values.IsZero():
		return invalid("VALIDATION_INPUT_SCHEMA", "This question has no form, so nothing was decided. Leave values out.")
	case terms.Form != nil:
		values, violations := terms.Form.FillIn(b.Values.JSON)
		if len(violations) > 0 {
			return misfit("VALIDATION_INPUT_SCHEMA", "The values do not fit the form", violations)
		}
		b.Values.JSON = values
	}
	return nil
}

func misfit(code, problem string, violations []definition.Violation) *fault.Error {
	return invalid(code, "%s: %s. Nothing was decided; ask the person, and send the decision again.", problem, Explain(violations)).With(SchemaRefusal{Errors: violations})
}

// DefaultBallot is the answer that an expiry gives. The loader has made sure that a go-ahead needs no values.
func DefaultBallot(terms *definition.Gate, question string) Ballot {
	b := Ballot{Question: question, Choice: terms.DefaultChoice}
	if terms.Form != nil && terms.Proceeds(b.Choice) {
		b.Values.JSON, _ = terms.Form.FillIn(nil)
	}
	return b
}

// repeats reports whether a caller's value is absent, or is the stored one.
func (v Value) repeats(stored Value) bool {
	return v.IsZero() || !stored.IsZero() && digest.Of(v.JSON) == cmp.Or(stored.SHA256, digest.Of(stored.JSON))
}
