package definition

import (
	"slices"
	"strings"
)

type stepTemplate struct {
	steps block
	// defaults holds each declared param that has one.
	defaults map[string]string
	required []string
}

func readStepTemplates(all block) (map[string]stepTemplate, []string) {
	templates := map[string]stepTemplate{}
	for _, e := range all.entries() {
		b := all.member(e)
		b.require("steps")
		t := stepTemplate{steps: b.child("steps"), defaults: map[string]string{}}
		params := b.child("params")
		for _, p := range params.entries() {
			param := params.only(p).child(p.key)
			required := param.flag("required")
			if param.has("default") {
				t.defaults[p.key] = param.scalar("default")
			} else if required {
				t.required = append(t.required, p.key)
			}
		}
		templates[e.key] = t
	}
	return templates, all.keys()
}

// expandSteps replaces each use_template entry with its template's steps, and stops past maxSteps.
func (l *loader) expandSteps(steps, declared block) []entry {
	templates, names := readStepTemplates(declared)
	isUse := func(e entry) bool { return e.value.find("use_template").value != nil }
	written := map[string]bool{}
	for _, e := range steps.entries() {
		written[e.key] = !isUse(e)
	}
	var entries []entry
	made := keySet{}
	for _, e := range steps.entries() {
		if len(entries) > maxSteps || l.size > maxExpandedBytes {
			break
		}
		if !isUse(e) {
			entries = append(entries, e)
			continue
		}
		b := steps.member(e)
		b.require("use_template", "prefix")
		name := b.text("use_template")
		t, known := templates[name]
		if !known && name != "" {
			b.refuse("use_template", codeReference, "names the unknown template %q%s", name, l.hint(name, names))
		}
		for _, step := range l.instantiate(t, b) {
			if !written[step.key] {
				made.add(l.report, step.key, e.position)
				entries = append(entries, step)
			}
		}
	}
	return entries
}

func (l *loader) instantiate(t stepTemplate, use block) []entry {
	prefix, params := use.text("prefix"), use.child("params")
	s := substitution{given: map[string]string{}, defaults: t.defaults, size: &l.size}
	for _, e := range params.entries() {
		if e.value.kind != nullNode {
			s.given[e.key] = params.only(e).scalar(e.key)
		}
	}
	for _, name := range t.required {
		if _, ok := s.given[name]; !ok && l.errors <= maxDiagnostics {
			use.refuse("params", codeMissing, "needs %q, which the template requires", name)
		}
	}
	if prefix == "" || !t.steps.present() {
		return nil
	}
	s.given["prefix"] = prefix
	var entries []entry
	for _, e := range t.steps.entries() {
		l.size += len(prefix) + len(e.key)
		entries = append(entries, entry{e.position, prefix + "_" + s.text(e.key), s.node(e.value)})
		if l.size > maxExpandedBytes {
			use.refuse("use_template", codeLimit, "expands the file past %d MiB; repeat less", maxExpandedBytes>>20)
			return nil
		}
	}
	return entries
}

// substitution replaces {{ param }} in text, and leaves every other expression for the run.
type substitution struct {
	given, defaults map[string]string
	// size grows with what is made. Past maxExpandedBytes, nothing more is.
	size *int
}

func (s substitution) node(n *node) *node {
	if *s.size += nodeOverhead + len(n.literal); *s.size > maxExpandedBytes {
		return n
	}
	made := *n
	made.text = s.text(n.text)
	made.items, made.entries = slices.Clone(n.items), slices.Clone(n.entries)
	for i, item := range made.items {
		made.items[i] = s.node(item)
	}
	for i, e := range made.entries {
		*s.size += len(e.key)
		made.entries[i].value = s.node(e.value)
	}
	return &made
}

func (s substitution) text(text string) string {
	*s.size += len(text)
	var out strings.Builder
	at := 0
	for start, end := nextBraces(text, 0); start >= 0 && *s.size <= maxExpandedBytes; start, end = nextBraces(text, end) {
		name := strings.TrimSpace(text[start+2 : end-2])
		replacement, ok := s.given[name]
		if !ok {
			replacement, ok = s.defaults[name]
		}
		if ok {
			*s.size += len(replacement)
			out.WriteString(text[at:start])
			out.WriteString(replacement)
			at = end
		}
	}
	return out.String() + text[at:]
}
