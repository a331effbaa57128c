package definition

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// YAMLToJSON reads a YAML or JSON file under the rules and limits of workflow files.
// Keys keep their order, and an empty file gives null. The JSON is nil if there is any error.
func YAMLToJSON(file string, source []byte) (jsonx.Raw, Diagnostics) {
	r := &report{file: file}
	root := parseSource(r, source)
	return root.json(), r.sorted()
}

// decodeText drops a byte-order mark and ends every line with LF.
func decodeText(data []byte) (string, error) {
	if len(data) > MaxSourceBytes {
		return "", errors.New("it is larger than 1 MiB")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// parseSource returns nil after reporting an error.
func parseSource(r *report, source []byte) *node {
	text, err := decodeText(source)
	if err != nil {
		r.fail(position{}, codeFile, "cannot read the file: %v", err)
		return nil
	}
	var root *node
	// YAML parsers refuse some valid JSON, such as an emoji escaped as a surrogate pair.
	if jsonx.Raw(text).IsValid(lenientJSON()...) {
		j := jsonReader{report: r, text: text, decoder: jsontext.NewDecoder(strings.NewReader(text), lenientJSON()...)}
		root = j.read()
	} else {
		root = parseYAML(r, text)
	}
	if r.errors > 0 {
		return nil
	}
	return root
}

// keySet refuses a map's repeated keys.
type keySet map[string]position

func (s keySet) add(r *report, key string, at position) {
	if first, repeated := s[key]; repeated {
		r.fail(at, "DUPLICATE_KEY", "duplicate key %q, first set on line %d; remove or rename one", key, first.line)
		return
	}
	s[key] = at
}

func (r *report) tooDeep(at position) {
	r.fail(at, codeLimit, "values are nested more than %d levels deep", maxNesting)
}

// jsonReader builds nodes from text that is known to be valid JSON.
type jsonReader struct {
	*report
	text    string
	decoder *jsontext.Decoder
	// offset is where the last token began; lines counts the line ends before it.
	offset, lines, lineStart int
}

func (j *jsonReader) next() (jsontext.Token, position) {
	rest := strings.TrimLeft(j.text[j.decoder.InputOffset():], " \t\r\n,:")
	for ; j.offset < len(j.text)-len(rest); j.offset++ {
		if j.text[j.offset] == '\n' {
			j.lines, j.lineStart = j.lines+1, j.offset+1
		}
	}
	token, _ := j.decoder.ReadToken()
	return token, position{j.lines + 1, j.offset - j.lineStart + 1}
}

func (j *jsonReader) read() *node {
	token, at := j.next()
	switch token.Kind() {
	case '"':
		return scalarNode(at, textNode, token.String(), "")
	case '0':
		return scalarNode(at, numberNode, token.String(), token.String())
	case 't', 'f':
		return scalarNode(at, booleanNode, token.String(), token.String())
	case '[':
		return j.container(&node{position: at, kind: listNode, size: nodeOverhead})
	case '{':
		return j.container(&node{position: at, kind: mapNode, size: nodeOverhead})
	default:
		return scalarNode(at, nullNode, "", "null")
	}
}

func (j *jsonReader) container(n *node) *node {
	if j.decoder.StackDepth() > maxNesting {
		j.tooDeep(n.position)
	}
	seen := keySet{}
	for kind := j.decoder.PeekKind(); kind != ']' && kind != '}' && j.errors == 0; kind = j.decoder.PeekKind() {
		if n.kind == listNode {
			n.addItem(j.read())
			continue
		}
		token, at := j.next()
		key := token.String()
		seen.add(j.report, key, at)
		n.addEntry(entry{at, key, j.read()})
	}
	j.next()
	return n
}
