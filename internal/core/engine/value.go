package engine

import (
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Value is a user's JSON, held inline or, when large, stored apart under its hash.
type Value struct {
	JSON   jsonx.Raw `json:"json,omitzero"`
	SHA256 string    `json:"sha256,omitzero"`
	Size   int       `json:"size,omitzero"`
}

// IsZero reports whether there is no value.
func (v Value) IsZero() bool { return v.JSON == nil && v.SHA256 == "" }

// Len returns the size of the value's JSON, wherever that is.
func (v Value) Len() int { return v.Size + len(v.JSON) }

const (
	// InlineLimit is where a DynamoDB write starts to cost more than an S3 PUT.
	InlineLimit = 8 << 10
	// Once a run holds inlineBudget bytes, only small values stay inline, which keeps its checkpoints small.
	inlineBudget = 256 << 10
	smallValue   = 1 << 10
)

var emptyObject = jsonx.Raw("{}")

// Keep turns a user's checked JSON into a Value that holds no secret; nil stays absent.
func (t *Turn) Keep(raw jsonx.Raw) Value { return t.place(t.redact(raw)) }

// Checkpoint returns the state as a Value.
func (t *Turn) Checkpoint() Value { return t.place(jsonx.Must(t.State)) }

func (t *Turn) place(raw jsonx.Raw) Value {
	if raw == nil {
		return Value{}
	}
	// The copy is compact, and does not hold on to the request that raw is part of.
	raw = jsonx.Must(raw)
	if len(raw) <= smallValue || len(raw) <= InlineLimit && t.State.Inline < inlineBudget {
		return Value{JSON: raw}
	}
	return t.apart(raw)
}

// placeApart is for JSON that holds no secret, and that the state must not grow by.
func (t *Turn) placeApart(raw jsonx.Raw) Value {
	if len(raw) <= smallValue/4 {
		return Value{JSON: raw}
	}
	return t.apart(raw)
}

func (t *Turn) apart(raw jsonx.Raw) Value {
	v := Value{SHA256: digest.Of(raw), Size: len(raw)}
	if t.Apart == nil {
		t.Apart = map[string]jsonx.Raw{}
	}
	t.Apart[v.SHA256] = raw
	return v
}

// Read returns a value's JSON. A failure to load it is kept for Err.
func (t *Turn) Read(v Value) jsonx.Raw {
	if v.SHA256 == "" {
		return v.JSON
	}
	if raw, ok := t.Apart[v.SHA256]; ok {
		return raw
	}
	raw, err := t.world.Load(v)
	t.fail(err)
	return raw
}

// Text returns a value that is a string.
func (t *Turn) Text(v Value) (text string) {
	if raw := t.Read(v); raw != nil {
		t.fail(jsonx.Unmarshal(raw, &text))
	}
	return text
}

// brief keeps a condition's value out of the journal when it is large.
func brief(raw jsonx.Raw) jsonx.Raw {
	if len(raw) > smallValue {
		return jsonx.Must("(a value with SHA-256 " + digest.Of(raw) + ")")
	}
	return raw
}
