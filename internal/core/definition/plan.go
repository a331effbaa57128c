package definition

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Plan is an agent's own list of steps.
type Plan struct {
	Name, Description string
	// TaskDescription becomes the briefing's quick start.
	TaskDescription string
	Steps           []PlanStep
}

// PlanStep is one agent step of a Plan. Only ID and Description are required.
type PlanStep struct {
	ID, Description string
	// DependsOn is checked, but steps run in list order whatever it says.
	DependsOn         []string
	InputSchema       jsonx.Raw
	LLMTimeoutSeconds int
	StructuredOutput  string
}

// FromPlan makes a workflow that runs the plan's steps one after another, or lists
// the reasons to refuse it. The same plan always gets the same ID.
func FromPlan(p Plan) (*Definition, []string) {
	if refusals := p.check(); refusals != nil {
		return nil, refusals
	}
	d, diagnostics := Load("plan", p.source(), nil)
	if d == nil {
		var refusals []string
		for _, e := range diagnostics.Errors() {
			refusals = append(refusals, e.Message)
		}
		return nil, refusals
	}
	d.ID = cmp.Or(Slug(p.Name), "dynamic") + "-" + digest.Of(jsonx.Must(d))[:planDigits]
	return d, nil
}

// planDigits is how much of its digest ends a plan's id.
const planDigits = 16

// IsPlanID reports whether id has the form that FromPlan gives.
func IsPlanID(id string) bool {
	name := strings.TrimRight(id, "0123456789abcdef")
	return len(id)-len(name) == planDigits && strings.HasSuffix(name, "-")
}

// check applies the rules that files do not have; Load applies the rest.
func (p Plan) check() []string {
	if len(p.Steps) == 0 || len(p.Steps) > maxSteps {
		return []string{fmt.Sprintf("steps must list 1 to %d steps", maxSteps)}
	}
	var refusals []string
	earlier := map[string]bool{}
	for i, s := range p.Steps {
		refuse := func(problem string) {
			if len(refusals) < maxDiagnostics {
				refusals = append(refusals, fmt.Sprintf("steps[%d] (%q): %s", i, shorten.Marked(s.ID, 80), problem))
			}
		}
		switch {
		case s.ID == "" || strings.ContainsFunc(s.ID, unicode.IsSpace):
			refuse("id must not be blank or contain spaces")
		case isReserved(s.ID):
			refuse("this id is reserved; choose another")
		case earlier[s.ID]:
			refuse("duplicate id; give each step its own")
		}
		if strings.TrimSpace(s.Description) == "" {
			refuse("description must not be blank")
		}
		if len(s.DependsOn) > 1 {
			refuse("depends_on may name one step, because steps run in list order")
		} else if len(s.DependsOn) == 1 && !earlier[s.DependsOn[0]] {
			refuse(fmt.Sprintf("depends_on names %q, which is not an earlier step", shorten.Marked(s.DependsOn[0], 80)))
		}
		if len(s.InputSchema) > 0 && !s.InputSchema.IsValid() {
			refuse("input_schema is not valid JSON")
		}
		earlier[s.ID] = true
	}
	return refusals
}

// source writes a checked plan as a workflow file.
func (p Plan) source() []byte {
	type fileStep struct {
		Description       string    `json:"description"`
		Execution         Kind      `json:"execution"`
		DependsOn         []string  `json:"depends_on,omitempty"`
		InputSchema       jsonx.Raw `json:"input_schema,omitzero"`
		LLMTimeoutSeconds int       `json:"llm_timeout_seconds,omitzero"`
		StructuredOutput  string    `json:"structured_output,omitzero"`
	}
	var steps []jsonx.Pair
	var previous []string
	for _, s := range p.Steps {
		step := fileStep{s.Description, Agent, previous, nil, s.LLMTimeoutSeconds, s.StructuredOutput}
		if len(s.InputSchema) > 0 {
			step.InputSchema = s.InputSchema
		}
		steps, previous = append(steps, jsonx.Pair{Name: s.ID, Value: jsonx.Must(step)}), []string{s.ID}
	}
	return fmt.Appendf(nil, `{"id":"dynamic","version":1,"name":%s,"description":%s,"protocol":{"quick_start":%s},"steps":%s}`,
		jsonx.Must(cmp.Or(strings.TrimSpace(p.Name), "Dynamic workflow")), jsonx.Must(p.Description), jsonx.Must(p.TaskDescription), jsonx.Object(steps...))
}

// Slug makes an id from a name. It leaves room for a plan's digest, and may be empty.
func Slug(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || !isWordRune(r) })
	joined := strings.Join(words, "-")
	return strings.TrimRight(joined[:min(len(joined), maxNameBytes-17)], "-")
}
