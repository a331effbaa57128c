package definition

import (
	"bytes"
	"maps"
	"slices"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Changed marks, by place, the steps that other lacks or defines in another way, and all that come after them.
func (d *Definition) Changed(other *Definition) []bool {
	var roots []int
	reshaped := d.Reshaped(other)
	for i, step := range d.Steps {
		if twin := other.Step(step.Name); twin == nil || reshaped[i] || !d.sameStep(step, other, twin) {
			roots = append(roots, i)
		}
	}
	return d.Downstream(roots...)
}

// sameStep also compares what the step takes from elsewhere in its workflow.
func (d *Definition) sameStep(step *Step, other *Definition, twin *Step) bool {
	written := step.work()
	if !bytes.Equal(written, twin.work()) || d.Profiles[step.Profile] != other.Profiles[step.Profile] ||
		d.Services[step.Service].Adapter != other.Services[step.Service].Adapter {
		return false
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(d.Context)), maps.Keys(other.Context)) {
		if (d.Context[name] != other.Context[name] || d.ContextWrapper != other.ContextWrapper) && mentions(written, string(rootContext), name) {
			return false
		}
	}
	return true
}

// work returns the step's JSON without the settings that leave finished work as good as it was.
func (s Step) work() jsonx.Raw {
	s.Description, s.Retry, s.TimeoutSeconds, s.AllowFailure = "", nil, 0, false
	if s.ForEach != nil {
		each := *s.ForEach
		each.Concurrency, each.Tolerate, each.Percent = 0, 0, false
		s.ForEach = &each
	}
	return jsonx.Must(&s)
}

// mentions reports whether JSON may read a root's member: by its name, or by an index. It errs towards yes.
func mentions(written []byte, root, name string) bool {
	if bytes.Contains(written, []byte(root+"[")) {
		return true
	}
	quoted := jsonx.Must(name)
	for _, rest := range bytes.Split(written, append([]byte(root+"."), quoted[1:len(quoted)-1]...))[1:] {
		if !isWordRune(rune(rest[0])) {
			return true
		}
	}
	return false
}

// Shows reports whether a step's gate, prompt or input may read another step, which need be no ancestor.
func (s *Step) Shows(other *Step) bool {
	written := jsonx.Must(s)
	return slices.ContainsFunc([]string{string(RootSteps), string(RootGates), string(RootErrors), "resources"}, func(root string) bool { return mentions(written, root, other.Name) })
}

// Reshaped marks, by place, the steps whose passes mean something else in other:
// those of a nest of loops that has gained or lost a step or a loop.
func (d *Definition) Reshaped(other *Definition) []bool {
	reshaped := make([]bool, len(d.Steps))
	for i, step := range d.Steps {
		twin := other.Step(step.Name)
		if twin != nil && slices.EqualFunc(step.Loops, twin.Loops, func(a, b *Step) bool { return a.Name == b.Name && len(a.Repeat.Body) == len(b.Repeat.Body) }) {
			continue
		}
		if reshaped[i] = true; step.Loops != nil {
			for _, member := range step.Loops[len(step.Loops)-1].Repeat.Body {
				reshaped[member] = true
			}
		}
	}
	return reshaped
}
