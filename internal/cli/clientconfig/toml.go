package clientconfig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

type tomlSyntax struct{}

// entryDepth is the length of an entry's path: its section and its name.
const entryDepth = 2

func (tomlSyntax) get(text string, path []string) (any, error) {
	var value any
	if err := toml.Unmarshal([]byte(text), &value); err != nil {
		cause := strings.TrimPrefix(err.Error(), "toml: ")
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := located.Position()
			cause = fmt.Sprintf("line %d, column %d: %s", line, column, cause)
		}
		return nil, fmt.Errorf("it is not TOML: %s", cause)
	}
	for _, key := range path {
		table, _ := value.(map[string]any)
		value = table[key]
	}
	return value, nil
}

func (s tomlSyntax) set(text string, path []string, literal string) (string, error) {
	search := tomlSearch{path: path}
	if err := search.scan(text); err != nil {
		return "", err
	}
	if search.valueEnd > 0 {
		start := len(text) - len(strings.TrimLeft(text[search.keyEnd:], " \t="))
		return text[:start] + literal + text[search.valueEnd:], nil
	}
	in := search.nearest
	pair := dotted(path[in.depth:]) + " = " + literal
	switch {
	case in.inline && in.empty:
		return text[:in.end] + " " + pair + " " + text[in.end:], nil
	case in.inline:
		return text[:in.end] + ", " + pair + text[in.end:], nil
	}
	entry, err := s.get(text, path[:entryDepth])
	if err != nil {
		return "", err
	}
	eol := newline(text)
	if in.depth < entryDepth && entry == nil {
		if text = endLine(text); text != "" {
			text += eol
		}
		return text + "[" + dotted(path[:entryDepth]) + "]" + eol + dotted(path[entryDepth:]) + " = " + literal + eol, nil
	}
	end := in.end + strings.IndexAny(text[in.end:]+"\n", "\r\n")
	return text[:end] + eol + indentAt(text, in.end) + pair + text[end:], nil
}

func dotted(path []string) string {
	keys := slices.Clone(path)
	for i, key := range keys {
		if key == "" || strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			keys[i] = strconv.Quote(key)
		}
	}
	return strings.Join(keys, ".")
}

// tomlTable is a table on the way to a path.
type tomlTable struct {
	// depth is how much of the path leads to it, and end is where its last key's value, or its opening, ends.
	depth, end    int
	inline, empty bool
}

// tomlSearch finds a path's value, or else the table nearest to it.
type tomlSearch struct {
	path             []string
	keyEnd, valueEnd int
	nearest          *tomlTable
}

func (s *tomlSearch) scan(text string) error {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	table := &tomlTable{}
	s.nearest = table
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			s.pair(table, node)
		} else if depth, end, ok := s.follow(0, node); ok {
			table = s.enter(&tomlTable{depth: depth, end: end})
		} else {
			table = nil
		}
	}
	return parser.Error()
}

// pair visits a key and its value. table is nil when it is off the path.
func (s *tomlSearch) pair(table *tomlTable, node *unstable.Node) {
	if table == nil {
		return
	}
	table.end, table.empty = int(node.Raw.Offset+node.Raw.Length), false
	depth, keyEnd, ok := s.follow(table.depth, node)
	switch value := node.Value(); {
	case ok && depth == len(s.path):
		s.keyEnd, s.valueEnd = keyEnd, table.end
	case ok && value.Kind == unstable.InlineTable:
		inner := s.enter(&tomlTable{depth: depth, end: int(value.Raw.Offset) + len("{"), inline: true, empty: true})
		for children := value.Children(); children.Next(); {
			s.pair(inner, children.Node())
		}
	}
}

func (s *tomlSearch) enter(table *tomlTable) *tomlTable {
	if table.depth > s.nearest.depth {
		s.nearest = table
	}
	return table
}

// follow matches a node's dotted key with the path from a depth on, and returns the depth and the offset at its end.
func (s *tomlSearch) follow(from int, node *unstable.Node) (depth, end int, ok bool) {
	depth = from
	for keys := node.Key(); keys.Next(); depth++ {
		key := keys.Node()
		if depth == len(s.path) || string(key.Data) != s.path[depth] {
			return 0, 0, false
		}
		end = int(key.Raw.Offset + key.Raw.Length)
	}
	return depth, end, true
}
