package ops

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Screen is the door that keeps secrets out: a handler sees only the arguments that it returns.
type Screen func(ctx context.Context, op *Operation, args jsonx.Raw) (Screened, error)

// Screened is what a Screen makes of a call, whether or not it refuses it.
type Screened struct {
	// Args is nil when the arguments hold no secret.
	Args     jsonx.Raw
	Redactor Redactor
	// Current says that Redactor knows every secret.
	Current bool
}

// Redactor takes secrets out of what quotes a call's arguments.
type Redactor interface {
	JSON(raw jsonx.Raw) jsonx.Raw
	Fault(err *fault.Error) *fault.Error
}

// SetScreen is called once, while wiring.
func (r *Registry) SetScreen(screen Screen) { r.screen = screen }

// screenArguments replaces the call's arguments with those that the Screen lets in.
func (v *invocation) screenArguments(ctx context.Context) (err error) {
	if v.screen == nil {
		return nil
	}
	if v.screened, err = v.screen(ctx, v.op, v.args); v.screened.Args != nil {
		v.args = v.screened.Args
		v.decoded = v.op.decode(v.args)
	}
	if v.screened.Current {
		v.call.Redactor = v.screened.Redactor
	}
	return err
}

// hide cleans a refusal, which may quote a name that the Screen had to leave alone.
func (v *invocation) hide(reply jsonx.Raw, err error) (jsonx.Raw, error) {
	switch {
	case v.screened.Args == nil || v.outcome == "ok" || v.outcome == "replayed":
		return reply, err
	case err != nil:
		return nil, v.screened.Redactor.Fault(fault.As(err))
	default:
		return v.screened.Redactor.JSON(reply), nil
	}
}

// Leaf is a part of a call's arguments that has no declared members, and can hold text.
type Leaf struct {
	// Path holds the declared names that lead to it. It is empty when Value is the name of an unknown argument.
	Path []string
	// Own says that it is a user's own JSON.
	Own   bool
	Value jsonx.Raw
}

// Rewrite returns the arguments with each Leaf replaced, however they are spelled. It leaves malformed ones to the decoder.
func (o *Operation) Rewrite(args jsonx.Raw, replace func(Leaf) jsonx.Raw) jsonx.Raw {
	if !new(decoder).wellFormed(args) {
		return args
	}
	return rewriter(replace).value(gjson.ParseBytes(args), o.arguments(), rules{}, nil)
}

type rewriter func(Leaf) jsonx.Raw

func (replace rewriter) value(v gjson.Result, s *shape, r rules, path []string) jsonx.Raw {
	inner := s
	for inner.elem != nil {
		inner = inner.elem
	}
	// The decoder takes a string of JSON for the object or array that it spells.
	if v.Type == gjson.String && (s.typ == typeObject || s.typ == typeArray) && (&decoder{path: make([]segment, len(path))}).wellFormed(jsonx.Raw(v.Str)) {
		v = gjson.Parse(v.Str)
	}
	own := !inner.isStruct && (inner.typ == typeAny || inner.typ == typeObject || inner.typ == typeArray)
	switch {
	case v.Type == gjson.String && slices.Contains(r.enum, v.Str), v.Type != gjson.String && v.Type != gjson.JSON && !own:
		return jsonx.Raw(v.Raw)
	case !inner.isStruct || typeOf(v) != s.typ:
		return replace(Leaf{path, own, jsonx.Raw(v.Raw)})
	}
	out, end := jsonx.Raw("{"), byte('}')
	if s.typ == typeArray {
		out, end = jsonx.Raw("["), ']'
	}
	for key, member := range v.ForEach {
		out = jsonx.AppendComma(out)
		switch i, known := s.find(key.Str); {
		case s.typ == typeArray:
			out = append(out, replace.value(member, s.elem, r, path)...)
		case !s.isStruct:
			out = append(append(out, replace(Leaf{Path: path, Value: jsonx.Raw(key.Raw)})...), ':')
			out = append(out, replace.value(member, s.elem, r, path)...)
		case known:
			f := s.fields[i]
			out = append(append(out, key.Raw+":"...), replace.value(member, f.shape, f.rules, append(slices.Clip(path), f.name))...)
		default:
			out = append(append(out, replace(Leaf{Value: jsonx.Raw(key.Raw)})...), ":"+member.Raw...)
		}
	}
	return append(out, end)
}
