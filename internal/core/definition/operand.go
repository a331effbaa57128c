package definition

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Operand is a setting that a run's values may decide: a path, or else the value as written. Its JSON is as written.
type Operand struct{ raw jsonx.Raw }

// MarshalJSON implements json.Marshaler.
func (o *Operand) MarshalJSON() ([]byte, error) { return o.raw, nil }

// UnmarshalJSON implements json.Unmarshaler.
func (o *Operand) UnmarshalJSON(data []byte) error {
	o.raw = bytes.Clone(data)
	return nil
}

// String returns the operand as written, for messages.
func (o *Operand) String() string { return shorten.Marked(plainText(gjson.ParseBytes(o.raw)), 200) }

// Value returns the operand's value. A path that has none is an error.
func (o *Operand) Value(s Scope) (jsonx.Raw, *fault.Error) {
	p := resourcePath(gjson.ParseBytes(o.raw).Str)
	if p.root == rootUnknown {
		return o.raw, nil
	}
	if v := p.resolve(s); v.Exists() {
		return jsonx.Raw(v.Raw), nil
	}
	return nil, fault.Invalid("%s has no value", o).Coded(codePath)
}

// readOperand returns nil for a key that is absent.
func (d *draft) readOperand(b block, key string) *Operand {
	n := b.get(key)
	if n == nil {
		return nil
	}
	if p := resourcePath(n.text); n.kind == textNode && p.root != rootUnknown {
		d.reads = append(d.reads, pathUse{valuePath: p, at: n.position, key: b.path(key)})
	}
	return &Operand{n.json()}
}
