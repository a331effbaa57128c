package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// operations says what each tool takes, without opening a hub.
var operations = sync.OnceValues(app.Operations)

// parameter is what a tool's schema says of one argument.
type parameter struct {
	kind, doc string
	choices   []string
}

func findParameter(tool, path string) (parameter, error) {
	registry, err := operations()
	if err != nil {
		return parameter{}, err
	}
	schema := gjson.GetBytes(registry.Lookup(tool).FullInputSchema(), "properties."+strings.ReplaceAll(path, ".", ".properties."))
	if !schema.Exists() {
		return parameter{}, fmt.Errorf("%s has no argument %s", tool, path)
	}
	return parameter{kind: schema.Get("type").Str, doc: schema.Get("description").Str, choices: textsIn(schema.Get("enum"))}, nil
}

// parse gives a word of the command line the argument's type.
func (p parameter) parse(stdin io.Reader, text string) (jsonx.Raw, error) {
	switch p.kind {
	case "boolean":
		return jsonx.Raw(text), nil
	case "integer", "number":
		if number := jsonx.Raw(text); number.Kind() == '0' && number.IsValid() {
			return number, nil
		}
		return nil, fmt.Errorf("%q is not a number", text)
	case "object":
		return readDocument(stdin, text)
	case "array":
		if text == "-" || strings.IndexAny(text, "[@") == 0 {
			return readDocument(stdin, text)
		}
		return jsonx.Must(append([]string{}, strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })...)), nil
	}
	if p.choices != nil && !slices.Contains(p.choices, text) {
		return nil, fmt.Errorf("%q is not one of %s", text, strings.Join(p.choices, ", "))
	}
	return jsonx.Marshal(text)
}

// readDocument reads JSON that is given in place, in a file (whose name may follow an @), or as - on standard input.
func readDocument(stdin io.Reader, source string) (document jsonx.Raw, err error) {
	reader := stdin
	switch {
	case strings.IndexAny(strings.TrimSpace(source), "{[") == 0:
		reader = strings.NewReader(source)
	case source != "-":
		file, err := os.Open(strings.TrimPrefix(source, "@"))
		if err != nil {
			return nil, fmt.Errorf("give JSON, a file of it, or - for standard input: %w", err)
		}
		defer file.Close()
		reader = file
	}
	text, err := io.ReadAll(io.LimitReader(reader, ops.MaxRequestBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > ops.MaxRequestBytes {
		return nil, fmt.Errorf("over %d MiB, the most that one call takes", ops.MaxRequestBytes>>20)
	}
	if err := jsonx.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	return document, nil
}

// usage is a flag's line of help. pflag shows the word in back quotes as the flag's value.
func (p parameter) usage(name string) string {
	text := cmp.Or(strings.TrimSuffix(strings.ReplaceAll(p.doc, "`", ""), "."), name)
	switch {
	case p.choices != nil:
		text += " (" + strings.Join(p.choices, ", ") + ")"
	case p.kind == "object":
		text += " (`JSON`, a file of it, or -)"
	case p.kind == "array":
		text += " (a `list` with commas, JSON, or @file)"
	case p.kind == "integer" || p.kind == "number":
		text += " (a `number`)"
	}
	return text
}
