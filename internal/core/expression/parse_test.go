package expression

import (
	"fmt"
	"go/build"
	"slices"
	"strings"
	"testing"

	library "github.com/expr-lang/expr/parser"
)

// spell writes a tree with all its parentheses.
func spell(n *node) string {
	var parts []any
	var texts []string
	for _, part := range n.parts {
		text := spell(part)
		parts, texts = append(parts, text), append(texts, text)
	}
	dot, index := ".", ""
	if n.optional {
		dot, index = "?.", "?."
	}
	switch n.kind {
	case literalNode:
		return strings.Replace(string(new(machine).encode(nil, n.value, 0)), "null", "nil", 1)
	case pointerNode:
		return "#" + n.text
	case listNode:
		return "[" + strings.Join(texts, ",") + "]"
	case objectNode:
		return fmt.Sprintf("{"+strings.Repeat("(%s):%s,", len(parts)/2)+"}", parts...)
	case unaryNode:
		return "(" + n.text + " " + texts[0] + ")"
	case binaryNode:
		return "(" + texts[0] + " " + n.text + " " + texts[1] + ")"
	case conditionalNode:
		return fmt.Sprintf("(%s ? %s : %s)", parts...)
	case letNode:
		return fmt.Sprintf("(let "+n.text+" = %s; %s)", parts...)
	case callNode:
		return n.text + "(" + strings.Join(texts, ",") + ")"
	case predicateNode:
		return "{" + texts[0] + "}"
	case memberNode:
		return fmt.Sprintf("(%s)"+index+"[%s]", parts...)
	case sliceNode:
		return fmt.Sprintf("(%s)"+index+"[%s:%s]", parts...)
	case methodNode:
		return "(" + texts[0] + ")" + dot + n.text + "(" + strings.Join(texts[1:], ",") + ")"
	default:
		return n.text
	}
}

func TestParserGroupsAsTheLibrarysDoes(t *testing.T) {
	sources := []string{"a ? b : c ? d : e", "a ?: b", "-a.b[1:2]", "!a.b ?? c", "x | map(.a + #index) | sum()", "let x = a or b; x and c", "a?.[0]"}
	marks := strings.Split("or,and,==,<,>=,in,not in,not contains,matches,..,+,-,*,%,**,^,??", ",")
	for _, first := range marks {
		for _, second := range marks {
			sources = append(sources, "a "+first+" b "+second+" c", "not a "+first+" -b "+second+" c ? d : e")
		}
	}
	for _, source := range sources {
		want, wantErr := library.Parse(source)
		if _, err := Parse(source); err != nil || wantErr != nil {
			if (err == nil) != (wantErr == nil) {
				t.Errorf("%s: got %v, and the library %v", source, err, wantErr)
			}
			continue
		}
		spelt := spell(parse(source))
		if got, err := library.Parse(spelt); err != nil || got.Node.String() != want.Node.String() {
			t.Errorf("%s is read as %s (%v)", source, spelt, err)
		}
	}
}

func TestOnlyTheLibrarysLexerIsLinked(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	allowed := []string{"file", "parser/lexer", "parser/operator", "parser/utils"}
	for _, path := range pkg.Imports {
		if part, ours := strings.CutPrefix(path, "github.com/expr-lang/expr"); ours && !slices.Contains(allowed, strings.TrimPrefix(part, "/")) {
			t.Errorf("%s finds methods by reflection, which makes the linker keep every method of every type", path)
		}
	}
}
