package clientconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// jsonSyntax is JSON with comments and trailing commas.
type jsonSyntax struct{}

// parseJSON also returns the text that the offsets refer to: one that holds no value gains an empty object.
func parseJSON(text string) (string, *hujson.Value, error) {
	// The parser wants a line comment to end.
	root, err := hujson.Parse([]byte(endLine(text)))
	if err == nil {
		return text, &root, nil
	}
	text = endLine(text) + "{}" + newline(text)
	if root, blankErr := hujson.Parse([]byte(text)); blankErr == nil {
		return text, &root, nil
	}
	return "", nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
}

// descend follows a path as far as it exists. Of members with one name the last counts, as it does for clients.
func descend(value *hujson.Value, path []string) (*hujson.Value, []string) {
	if object, ok := value.Value.(*hujson.Object); ok && len(path) > 0 {
		for _, member := range slices.Backward(object.Members) {
			if member.Name.Value.(hujson.Literal).String() == path[0] {
				return descend(&member.Value, path[1:])
			}
		}
	}
	return value, path
}

func (jsonSyntax) get(text string, path []string) (decoded any, err error) {
	_, root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	value, missing := descend(root, path)
	if len(missing) > 0 {
		return nil, nil
	}
	value.Standardize()
	err = jsonx.Unmarshal(value.Pack(), &decoded)
	return decoded, err
}

func (s jsonSyntax) set(text string, path []string, literal string) (string, error) {
	text, root, err := parseJSON(text)
	if err != nil {
		return "", err
	}
	value, missing := descend(root, path)
	switch {
	case len(missing) == 0:
		return text[:value.StartOffset] + literal + text[value.EndOffset:], nil
	case value.Value.Kind() == 'n':
		return s.set(text[:value.StartOffset]+"{}"+text[value.EndOffset:], path, literal)
	case value.Value.Kind() != '{':
		return "", fmt.Errorf("%s is not an object", cmp.Or(strings.Join(path[:len(path)-len(missing)], "."), "its value"))
	}
	name, err := jsonx.Marshal(missing[0])
	if err != nil {
		return "", err
	}
	return s.set(addMember(text, root, value, string(name)+": null"), path, literal)
}

// addMember adds to the end of an object, laid out as its neighbours are.
func addMember(text string, root, object *hujson.Value, member string) string {
	members := object.Value.(*hujson.Object).Members
	brace := object.EndOffset - 1
	// The member goes after any comment, so that the comment stays on its line.
	end := len(strings.TrimRight(text[:brace], " \t\r\n"))
	before, after := text[:end], text[end:]
	outer, step := indentAt(text, object.StartOffset), indentStep(text, root)
	lead := newline(text) + outer + step

	if len(members) == 0 {
		if step == "" {
			return text[:brace] + member + text[brace:]
		}
		if !strings.Contains(text[end:brace], "\n") {
			after = newline(text) + outer + text[brace:]
		}
		return before + lead + member + after
	}
	last := members[len(members)-1]
	if strings.Contains(string(last.Name.BeforeExtra), "\n") {
		lead = newline(text) + indentAt(text, last.Name.StartOffset)
	} else if !strings.Contains(text[end:brace], "\n") {
		lead = " "
	}
	if trailingComma := last.Value.AfterExtra != nil; trailingComma {
		return before + lead + member + "," + after
	}
	return text[:last.Value.EndOffset] + "," + text[last.Value.EndOffset:end] + lead + member + after
}

// indentStep is one level of a file's indentation, or nothing if the file does not indent.
func indentStep(text string, root *hujson.Value) string {
	members := root.Value.(*hujson.Object).Members
	if len(members) == 0 {
		return "  "
	}
	return indentAt(text, members[0].Name.StartOffset)
}
