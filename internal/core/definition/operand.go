package definition

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Operand is a setting that a run's values may decide: an expression, a template,
// a path, or else the value as written. Its JSON is as written.
type Operand struct {
	raw jsonx.Raw

	once sync.Once
	leaf *leaf
}

// MarshalJSON implements json.Marshaler.
func (o *Operand) MarshalJSON() ([]byte, error) { return o.raw, nil }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Operand) UnmarshalJSON(data []byte) error {
	o.raw = bytes.Clone(data)
	return nil
}

// String returns the operand as written, for messages.
func (o *Operand) String() string { return shorten.Marked(plainText(gjson.ParseBytes(o.raw)), 200) }

func (o *Operand) parsed() *leaf {
	o.once.Do(func() {
		if o.leaf = parseLeaf(gjson.ParseBytes(o.raw).Str); !o.leaf.computed() && o.leaf.path.root == rootUnknown {
			o.leaf = &leaf{fixed: o.raw}
		}
	})
	return o.leaf
}

// Value returns the operand's value. A path that has none is an error.
func (o *Operand) Value(s Scope) (jsonx.Raw, *fault.Error) {
	v, err := o.parsed().value(s)
	if v == nil && err == nil {
		err = fault.Invalid("%s has no value", o).Coded(codePath)
	}
	return v, err
}

// readOperand returns nil for a key that is absent.
func (d *draft) readOperand(b block, key string) *Operand {
	n := b.get(key)
	if n == nil {
		return nil
	}
	o := &Operand{raw: n.json()}
	switch l := o.parsed(); {
	case l.computed():
		d.readComputed(b, key, l)
	case l.fixed == nil:
		d.reads = append(d.reads, pathUse{valuePath: l.path, at: n.position, key: b.path(key), need: byNeed})
	case holdsFormula(n):
		b.refuse(key, codeFormula, `holds an expression, which must be the whole value; write it as '${{ [a, b] }}'`)
	}
	return o
}

func holdsFormula(n *node) bool {
	return strings.Contains(n.text, formulaOpen) || slices.ContainsFunc(n.items, holdsFormula) ||
		slices.ContainsFunc(n.entries, func(e entry) bool { return holdsFormula(e.value) })
}
