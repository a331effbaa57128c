package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

var errInputEnded = errors.New("the input ended")

// form puts questions to a person, or to a pipe, one line for each answer.
type form struct {
	in  *bufio.Scanner
	out io.Writer
}

func newForm(in io.Reader, out io.Writer) *form {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, ops.MaxRequestBytes)
	return &form{lines, out}
}

func (f *form) say(texts ...string) {
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			fmt.Fprintln(f.out, strings.TrimRight(plain(text), "\n"))
		}
	}
}

func (f *form) ask(ctx context.Context, label string) (string, error) {
	fmt.Fprint(f.out, plain(label), ": ")
	scanned, err := interruptible(ctx, func() (bool, error) { return f.in.Scan(), nil })
	if scanned {
		return strings.TrimSpace(f.in.Text()), nil
	}
	fmt.Fprintln(f.out)
	if err != nil {
		return "", errors.New("interrupted")
	}
	return "", cmp.Or(f.in.Err(), errInputEnded)
}

// choose asks until it is given one of the choices. There is no default: a stray Enter decides nothing.
func (f *form) choose(ctx context.Context, choices []string) (string, error) {
	for {
		line, err := f.ask(ctx, "Choice ("+strings.Join(choices, ", ")+")")
		if err != nil || slices.Contains(choices, line) {
			return line, err
		}
		f.say("Type one of the choices.")
	}
}

// fill asks for an object field by field. A JSON object in place of the first field is the whole answer.
func (f *form) fill(ctx context.Context, schema gjson.Result) (jsonx.Raw, error) {
	properties, required := schema.Get("properties"), textsIn(schema.Get("required"))
	if len(properties.Map()) == 0 {
		return f.object(ctx)
	}
	var pairs []jsonx.Pair
	first := true
	for key, property := range properties.ForEach {
		needed := slices.Contains(required, key.Str)
		for {
			line, err := f.ask(ctx, fieldLabel(key.Str, property, needed))
			if err != nil {
				return nil, err
			}
			if first && isWholeAnswer(line, property, properties) {
				return jsonx.Raw(line), nil
			}
			if line == "" && !needed {
				break
			}
			value, err := f.value(ctx, line, property)
			if mistake, ok := errors.AsType[typingMistake](err); ok {
				f.say(string(mistake))
				continue
			} else if err != nil {
				return nil, err
			}
			pairs = append(pairs, jsonx.Pair{Name: key.Str, Value: value})
			break
		}
		first = false
	}
	return jsonx.Object(pairs...), nil
}

func (f *form) object(ctx context.Context) (jsonx.Raw, error) {
	for {
		line, err := f.ask(ctx, "Answer (a JSON object; Enter for {})")
		if answer := jsonx.Raw(cmp.Or(line, "{}")); err != nil || answer.IsValid() && answer.Kind() == '{' {
			return answer, err
		}
		f.say(`Type one JSON object on one line, such as {"done": true}.`)
	}
}

func isWholeAnswer(line string, first, properties gjson.Result) bool {
	if raw := jsonx.Raw(line); !raw.IsValid() || raw.Kind() != '{' {
		return false
	}
	if first.Get("type").Str != "object" {
		return true
	}
	fields, given := properties.Map(), gjson.Parse(line).Map()
	for name := range given {
		if !fields[name].Exists() {
			return false
		}
	}
	return len(given) > 0
}

func textsIn(list gjson.Result) (texts []string) {
	for _, item := range list.Array() {
		texts = append(texts, item.String())
	}
	return texts
}

func fieldLabel(name string, property gjson.Result, required bool) string {
	hint := fieldHint(property)
	if !required {
		hint += "; optional"
	}
	label := name + " (" + hint + ")"
	if description := property.Get("description").Str; description != "" {
		return "# " + strings.TrimSpace(description) + "\n" + label
	}
	return label
}

func fieldHint(property gjson.Result) string {
	if enum := textsIn(property.Get("enum")); enum != nil {
		return strings.Join(enum, ", ")
	}
	switch kind := property.Get("type").Str; kind {
	case "string":
		return "text"
	case "boolean":
		return "yes, no"
	case "number", "integer":
		return kind
	case "array":
		return fieldHint(property.Get("items")) + "; one a line, then an empty line"
	case "object":
		return "a JSON object"
	default:
		return "text or JSON"
	}
}

// typingMistake is a line that cannot be read as its field's type.
type typingMistake string

func (m typingMistake) Error() string { return string(m) }

// value reads a field that begins with line. Whether it fits its schema is for the server to say.
func (f *form) value(ctx context.Context, line string, property gjson.Result) (jsonx.Raw, error) {
	if raw := jsonx.Raw(line); property.Get("type").Str != "array" || raw.IsValid() && raw.Kind() == '[' {
		return typedValue(line, property)
	}
	items := []jsonx.Raw{}
	for line != "" {
		item, err := typedValue(line, property.Get("items"))
		if err != nil {
			f.say(err.Error())
		} else {
			items = append(items, item)
		}
		if line, err = f.ask(ctx, "  and"); err != nil {
			return nil, err
		}
	}
	return jsonx.Marshal(items)
}

func typedValue(line string, property gjson.Result) (jsonx.Raw, error) {
	for _, option := range property.Get("enum").Array() {
		if option.String() == line {
			return jsonx.Raw(option.Raw), nil
		}
	}
	raw := jsonx.Raw(line)
	switch kind := property.Get("type").Str; {
	case kind == "boolean":
		switch strings.ToLower(line) {
		case "y", "yes", "true":
			return jsonx.Raw("true"), nil
		case "n", "no", "false":
			return jsonx.Raw("false"), nil
		}
		return nil, typingMistake("Type yes or no.")
	case kind != "string" && raw.IsValid():
		return raw, nil
	case kind == "string" || kind == "":
		return jsonx.Marshal(strings.ToValidUTF8(line, "\uFFFD"))
	default:
		return nil, typingMistake("Expected: " + fieldHint(property) + ".")
	}
}
