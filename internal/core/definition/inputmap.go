package definition

import (
	"bytes"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	lang "github.com/stepwell/stepwell/internal/core/expression"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const literalKey = "$literal"

// InputMap builds a call's input, or a run's result, from a run's values. Its JSON is as written.
type InputMap struct {
	raw jsonx.Raw

	once    sync.Once
	members []branch
	// leaves are the members at all depths that are no maps.
	leaves []*leaf
}

// branch holds a leaf, or else more members.
type branch struct {
	name    string
	leaf    *leaf
	members []branch
}

// MarshalJSON implements json.Marshaler.
func (m *InputMap) MarshalJSON() ([]byte, error) { return m.raw, nil }

// UnmarshalJSON implements json.Unmarshaler.
func (m *InputMap) UnmarshalJSON(data []byte) error {
	m.raw = bytes.Clone(data)
	return nil
}

func (m *InputMap) allLeaves() []*leaf {
	if m == nil {
		return nil
	}
	m.once.Do(func() { m.members = m.parse(gjson.ParseBytes(m.raw)) })
	return m.leaves
}

func (m *InputMap) parse(mapping value) (members []branch) {
	for key, source := range mapping.ForEach {
		next := branch{name: key.Str}
		switch literal := descend(source, literalKey); {
		case source.Type == gjson.String:
			next.leaf = parseLeaf(source.Str)
			m.leaves = append(m.leaves, next.leaf)
		case literal.Exists():
			next.leaf = &leaf{fixed: jsonx.Raw(literal.Raw)}
		case source.IsObject():
			next.members = m.parse(source)
		default:
			continue
		}
		members = append(members, next)
	}
	return members
}

// Resolve returns the input, in the map's key order, without the keys whose plain path has no value.
// A nil map gives nil.
func (m *InputMap) Resolve(s Scope) (jsonx.Raw, *fault.Error) {
	if m == nil {
		return nil, nil
	}
	m.allLeaves()
	return appendMembers(nil, m.members, s)
}

func appendMembers(dst []byte, members []branch, s Scope) (_ []byte, err *fault.Error) {
	dst = append(dst, '{')
	for _, next := range members {
		var v jsonx.Raw
		if next.leaf == nil {
			dst, err = appendMembers(jsonx.AppendName(dst, next.name), next.members, s)
		} else if v, err = next.leaf.value(s); v != nil {
			dst = append(jsonx.AppendName(dst, next.name), v...)
		}
		if err != nil {
			return nil, err
		}
		if len(dst) > lang.MaxResultBytes {
			return nil, fault.Invalid("the map gives more than %d MiB", lang.MaxResultBytes>>20).Coded(codeLimit)
		}
	}
	return append(dst, '}'), nil
}

// paths returns the leaves that are plain paths.
func (m *InputMap) paths() (paths []valuePath) {
	for _, l := range m.allLeaves() {
		if !l.computed() {
			paths = append(paths, l.path)
		}
	}
	return paths
}

// Computes reports whether the map has an expression or a template, and so may fail or read the time.
func (m *InputMap) Computes() bool { return slices.ContainsFunc(m.allLeaves(), (*leaf).computed) }

// Source is what one call of Scope.Tree reads.
type Source struct {
	Root  Root   `json:"root"`
	Name  string `json:"name"`
	Field string `json:"field,omitzero"`
}

// Sources lists what the step's input may read of other steps.
func (s *Step) Sources() (sources []Source) {
	for _, p := range s.inputPaths() {
		if source := (Source{p.root, p.step, p.field()}); p.root.namesStep() && p.root != RootCallbacks && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

func (s *Step) inputPaths() (paths []valuePath) {
	for _, l := range s.InputMap.allLeaves() {
		paths = append(paths, l.paths()...)
	}
	if s.Request != nil {
		paths = append(paths, s.Request.Path.paths()...)
	}
	return paths
}

// leaf is one value of a map or a setting: a formula, a template, a fixed value or else a path.
type leaf struct {
	formula  *formula
	template *Template
	fixed    jsonx.Raw
	path     valuePath
}

func parseLeaf(text string) *leaf {
	if f := parseFormula(text); f != nil {
		return &leaf{formula: f}
	}
	if hasExpression(text) {
		return &leaf{template: parseTemplate(text)}
	}
	return &leaf{path: resourcePath(text)}
}

func (l *leaf) computed() bool { return l.formula != nil || l.template != nil }

func (l *leaf) paths() []valuePath {
	switch {
	case l.formula != nil:
		return l.formula.paths
	case l.template != nil:
		return l.template.paths()
	default:
		return []valuePath{l.path}
	}
}

// value returns nil for a path that has none.
func (l *leaf) value(s Scope) (jsonx.Raw, *fault.Error) {
	switch {
	case l.formula != nil:
		return l.formula.evaluate(s)
	case l.template != nil:
		return l.template.fill(s)
	case l.fixed != nil:
		return l.fixed, nil
	}
	if v := l.path.resolve(s); v.Exists() {
		return jsonx.Raw(v.Raw), nil
	}
	return nil, nil
}
