package definition

import (
	"errors"
	"io"
	"math/big"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func parseYAML(r *report, text string) *node {
	y := yamlReader{report: r, anchored: map[*yaml.Node]*node{}}
	root := scalarNode(position{}, nullNode, "", "null")
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for r.errors == 0 {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			y.syntaxError(err, text)
			break
		}
		for _, content := range document.Content {
			switch n := y.read(content, 0); {
			case root.kind == nullNode:
				root = n
			case n.kind != nullNode:
				r.fail(n.position, codeSyntax, "a second YAML document starts here; keep one to a file")
			}
		}
	}
	return root
}

type yamlReader struct {
	*report
	// anchored holds each anchor's value; nil while that value is being read.
	anchored map[*yaml.Node]*node
	// merged counts the size of everything merged, whether or not its keys were kept.
	merged int
	// stopped is set once a limit is passed.
	stopped bool
}

func (y *yamlReader) syntaxError(err error, text string) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		y.fail(position{}, codeSyntax, "not valid YAML: %v", err)
		return
	}
	at, number := position{e.Mark.Line, e.Mark.Column}, 0
	for line := range strings.Lines(text) {
		margin := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		if number++; number == at.line && strings.Contains(margin, "\t") {
			y.fail(at, codeSyntax, "this line is indented with a tab; YAML needs spaces")
			return
		}
		// The parser notices only on the next line that a key had no space after it.
		if (number == at.line || number == at.line-1) && strings.Contains(line, ":\u00a0") {
			y.fail(position{line: number}, codeSyntax, "a no-break space follows the colon; type an ordinary space there")
			return
		}
	}
	if e.ContextMsg != "" && e.ContextMark.Line != at.line {
		y.fail(at, codeSyntax, "not valid YAML: %s, %s that starts on line %d", e.Message, e.ContextMsg, e.ContextMark.Line)
		return
	}
	y.fail(at, codeSyntax, "not valid YAML: %s", e.Message)
}

func positionOf(n *yaml.Node) position { return position{n.Line, n.Column} }

func (y *yamlReader) read(source *yaml.Node, depth int) *node {
	at := positionOf(source)
	n := scalarNode(at, nullNode, "", "null")
	if source.Anchor != "" {
		y.anchored[source] = nil
		defer func() { y.anchored[source] = n }()
	}
	switch {
	case y.stopped:
		return n
	case depth > maxNesting:
	case source.Kind == yaml.AliasNode:
		if y.anchored[source.Alias] == nil {
			y.fail(at, codeSyntax, "the alias *%s makes a cycle: it is inside the value that it names", source.Value)
			return n
		}
		n = y.anchored[source.Alias]
	case source.Kind == yaml.SequenceNode:
		n = &node{position: at, kind: listNode, size: nodeOverhead}
		for _, item := range source.Content {
			n.addItem(y.read(item, depth+1))
		}
	case source.Kind == yaml.MappingNode:
		n = y.mapping(source, depth)
	default:
		n = y.scalar(source)
	}
	if !y.stopped && depth+n.height > maxNesting {
		y.stopped = true
		y.tooDeep(at)
	}
	y.checkSize(at, n.size)
	return n
}

func (y *yamlReader) checkSize(at position, size int) {
	if !y.stopped && size > maxExpandedBytes {
		y.stopped = true
		y.fail(at, codeLimit, "aliases expand the file past %d MiB; repeat less", maxExpandedBytes>>20)
	}
}

func isMergeKey(key *yaml.Node) bool {
	return key.Kind == yaml.ScalarNode && key.Value == "<<" && key.Style == 0
}

// mapping puts merged keys where the << stands. The map's own keys win, and then the earliest merge.
func (y *yamlReader) mapping(source *yaml.Node, depth int) *node {
	entries := make([]entry, len(source.Content)/2)
	seen := keySet{}
	for i := range entries {
		at, key := positionOf(source.Content[2*i]), y.read(source.Content[2*i], depth+1)
		entries[i] = entry{at, key.text, y.read(source.Content[2*i+1], depth+1)}
		switch {
		case y.stopped:
		case key.kind == listNode || key.kind == mapNode:
			y.fail(at, codeSyntax, "a key must be text; put quotes around a value that starts with {{")
		case !isMergeKey(source.Content[2*i]):
			seen.add(y.report, key.text, at)
		}
	}
	n := &node{position: positionOf(source), kind: mapNode, size: nodeOverhead}
	for i, e := range entries {
		switch {
		case !isMergeKey(source.Content[2*i]):
			n.addEntry(e)
		case e.value.kind == listNode:
			for _, item := range e.value.items {
				y.merge(n, item, e.position, seen)
			}
		default:
			y.merge(n, e.value, e.position, seen)
		}
	}
	return n
}

func (y *yamlReader) merge(into, from *node, at position, seen keySet) {
	y.merged += from.size
	if y.checkSize(at, y.merged); y.stopped {
		return
	}
	if from.kind != mapNode {
		y.fail(at, codeSyntax, "<< takes a map or a list of maps, not %s", from.kind)
	}
	for _, e := range from.entries {
		if _, taken := seen[e.key]; !taken {
			seen[e.key] = e.position
			into.addEntry(e)
		}
	}
}

// scalar follows YAML 1.2's core schema, so yes, no and dates are text. Numbers keep every digit.
func (y *yamlReader) scalar(source *yaml.Node) *node {
	at, text := positionOf(source), source.Value
	plain := source.Style == 0
	if source.Style&yaml.TaggedStyle != 0 {
		switch source.ShortTag() {
		case "!!null", "!!bool", "!!int", "!!float":
			plain = true
		case "!!str", "!!timestamp":
		default:
			y.fail(at, codeSyntax, "the tag %s is not supported; put quotes around text that starts with !", source.Tag)
		}
	}
	if !plain {
		n := scalarNode(at, textNode, text, "")
		n.lineByLine = source.Style&yaml.LiteralStyle != 0
		if source.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			n.textColumn = at.column + 1
		}
		return n
	}
	switch text {
	case "", "~", "null", "Null", "NULL":
		return scalarNode(at, nullNode, text, "null")
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return scalarNode(at, booleanNode, text, strings.ToLower(text))
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF", ".nan", ".NaN", ".NAN":
		y.fail(at, codeSyntax, "%s is not a number that JSON can hold; put it in quotes if it is text", text)
	}
	if number, ok := yamlNumber(text); ok {
		return scalarNode(at, numberNode, text, number)
	}
	n := scalarNode(at, textNode, text, "")
	n.textColumn = at.column
	return n
}

func yamlNumber(text string) (string, bool) {
	based := strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0o")
	if !based || len(text) > jsonx.MaxNumberSize || strings.Contains(text, "_") {
		return jsonNumber(text)
	}
	n, ok := new(big.Int).SetString(text, 0)
	return n.String(), ok
}
