package engine

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// content names a large value by what it is made of. An item's input often reads one field
// beside its list; with the value's tree remembered, that costs the size of the field.
type content struct {
	sha256 string
	fan    *Fan
	// variant tells apart what is built from the same parts.
	variant string
}

// Tree implements definition.Scope.
func (s *Scope) Tree(root definition.Root, name, field string) *jsonx.Tree {
	load := func() jsonx.Raw { return s.Value(root, name, field) }
	if c := s.content(root, name, field); c.sha256 != "" || c.fan != nil {
		return s.t.tree(c, load)
	}
	return jsonx.NewTree(load())
}

// content is zero unless the value is large, and its step has completed.
func (s *Scope) content(root definition.Root, name, field string) content {
	t := s.t
	step := t.Def.Step(name)
	switch _, pinned := s.pins.find(definition.Source{Root: root, Name: name, Field: field}); {
	case root == definition.RootParams:
		return content{sha256: t.State.Start.Params.SHA256}
	case step == nil || pinned || root != definition.RootSteps && root != definition.RootPrevious:
		return content{}
	}
	st := t.State.Of(step)
	if root == definition.RootPrevious {
		st = st.Previous
	}
	if st == nil || st.Status != Completed && (st.Status != Failed || st.Fan == nil) {
		return content{}
	}
	choice := ""
	if st.Status == Completed {
		choice = st.Choice
	}
	switch owner := t.State.owner(t.Def, st); {
	case owner.Source == ParamsSource:
		return content{sha256: t.State.Start.Params.SHA256, variant: choice}
	case owner.Fan == nil:
		return content{sha256: owner.Output.SHA256, variant: choice}
	case owner.Fan.Pages != nil && owner.Fan.fits(field) && field != "count":
		return content{fan: owner.Fan, variant: field + "\n" + choice}
	default:
		return content{}
	}
}

func (t *Turn) tree(c content, load func() jsonx.Raw) *jsonx.Tree {
	if tree, ok := t.trees[c]; ok {
		return tree
	}
	key := c.sha256
	if c.fan != nil {
		key = digest.Of(jsonx.Must([]any{c.fan.Total, c.fan.Pages, c.fan.Recent}))
	}
	tree := t.world.Remember(key+c.variant, func() *jsonx.Tree {
		if raw := load(); t.err == nil {
			return jsonx.NewTree(raw)
		}
		return nil
	})
	if t.trees == nil {
		t.trees = map[content]*jsonx.Tree{}
	}
	t.trees[c] = tree
	return tree
}

// elements returns the values of a list, which is split once and not for each of its items.
func (t *Turn) elements(list Value) []jsonx.Tree {
	if list.SHA256 != "" {
		return t.tree(content{sha256: list.SHA256}, func() jsonx.Raw { return t.Read(list) }).Elements()
	}
	if t.split.elements == nil || string(t.split.list) != string(list.JSON) {
		t.split.list, t.split.elements = list.JSON, jsonx.NewTree(list.JSON).Elements()
	}
	return t.split.elements
}
