package definition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

// AllVars stands in Definition.Vars when an expression picks a variable by a name that it works out.
const AllVars = "*"

// IsVarName reports whether a path can name a variable so.
func IsVarName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && !isDigits(name[:1]) && !strings.ContainsFunc(name, func(r rune) bool { return !isWordRune(r) })
}

// The kinds of the drafts that stand for no step, but for a setting that is read before all steps or after them.
const (
	beforeSteps Kind = "start"
	afterSteps  Kind = "end"
)

// outside returns a draft for one of the workflow's own settings. It must be called before the steps are read.
func (l *loader) outside(b block, kind Kind) *draft {
	d := &draft{Step: &Step{Kind: kind}, block: b}
	l.settings = append(l.settings, d)
	return d
}

// under reports whether the use is in one of the step's keys.
func (d *draft) under(use pathUse, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(use.key+".", d.block.path(key)+".") })
}

// rootProblem says why a root has no value where it is read, or nothing.
func (r references) rootProblem(d *draft, use pathUse) string {
	fields := map[Root][]string{
		RootGates: {"choice", "comment", "by", "values"}, RootErrors: {"code", "message", "details"},
		RootSettlement: {"failed", "settled_by_default", "validation_rejections"},
	}[use.root]
	facts, source := []string{"params", "id", "url", "started_at", "status"}, r.stepNamed(use.step)
	switch perItem := use.root == RootItem || use.root == RootIndex; {
	case perItem && d.ForEach == nil:
		return "only a step with for_each has an item"
	case perItem && !d.under(use, "input_map", "request", "prompt", "instructions"):
		return "that is worked out once for the whole list, so it has no item"
	case use.root == RootRun && !slices.Contains(facts, use.step):
		return "a run has only " + strings.Join(facts, ", ") + r.hint(use.step, facts)
	case use.root == RootRun && use.step == "status" && d.Kind != Finalizer:
		return "only a finalizer knows how the run ended"
	case use.root == RootVars && use.step != "" && !IsVarName(use.step):
		return "a variable's name has only letters, digits and _"
	case !use.root.namesStep():
	case d.Kind == beforeSteps:
		return "it is worked out before any step; read run.params or vars"
	case source == nil:
		return fmt.Sprintf("there is no step %q%s", use.step, r.stepHint(use))
	case use.root == RootGates && source.Gate == nil:
		return use.step + " has no gate"
	case fields != nil && len(use.keys) > 0 && !slices.Contains(fields, use.keys[0]):
		return fmt.Sprintf("%s.%s has only %s", use.root, use.step, strings.Join(fields, ", "))
	case use.root != RootPrevious:
		return r.orderProblem(d, use)
	}
	return ""
}

func (r references) stepHint(use pathUse) string {
	if i := slices.IndexFunc(r.names, func(name string) bool { return strings.HasPrefix(name, use.step+"-") }); i >= 0 && use.need == byFormula {
		return fmt.Sprintf("; in an expression - subtracts, so write %s[%q]", use.root, r.names[i])
	}
	return r.hint(use.step, r.names)
}

func (r references) orderProblem(d *draft, use pathUse) string {
	source, reader := r.places[use.step], r.places[d.Name]
	switch {
	case r.drafts[source] == d:
		if use.ownOutput && (use.root == RootSteps || use.root == RootGates && d.under(use, "repeat")) {
			return ""
		}
		return "this step has not finished by then"
	case r.drafts[source].Kind == Finalizer:
		return use.step + " runs after this step"
	case d.Kind == afterSteps || d.Kind == Finalizer:
		return ""
	case r.follows(source, reader):
		return use.step + " runs after this step"
	case use.need != byChance && !r.follows(reader, source):
		return use.step + " may not have run by then; add it to depends_on"
	}
	return ""
}

// reportRead refuses a read that would fail its step, and warns of one that would only leave a gap.
func (l *loader) reportRead(use pathUse, problem string, fatal bool) {
	say := l.warn
	if fatal {
		say = l.fail
	}
	if problem != "" {
		say(use.at, codePath, "%s reads %s, but %s", use.key, shorten.Marked(use.text, 200), problem)
	}
}

// checkPasses needs the loops, which only a linked definition has.
func (l *loader) checkPasses() {
	for _, d := range slices.Concat(l.drafts, l.settings) {
		for _, use := range d.reads {
			source := l.def.Step(use.step)
			if use.root == RootPrevious && source != nil && !slices.ContainsFunc(d.Loops, func(loop *Step) bool { return loop.Repeat.Holds(source) }) {
				l.reportRead(use, "previous reads only a step that repeats in the same loop", use.need != byChance)
			}
		}
	}
}

// notePins records what a run has to take along from its start, so that others pay nothing.
func (l *loader) notePins(use pathUse) {
	switch {
	case use.root == RootRun && use.step == "url":
		l.def.ReadsURL = true
	case use.root == RootVars && use.step == "":
		l.def.Vars = append(l.def.Vars, AllVars)
	case use.root == RootVars && IsVarName(use.step):
		l.def.Vars = append(l.def.Vars, use.step)
	}
}
