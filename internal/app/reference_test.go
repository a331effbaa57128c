package app_test

//go:generate go test -run TestTheToolReferenceIsCurrent -update

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/ops"
)

var update = flag.Bool("update", false, "rewrite docs/reference/tools.md from the registry")

func TestTheToolReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/tools.md"
	want := toolReference(newWorld(t).Registry.All())
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/reference/tools.md is stale (read error: %v). Run: go generate ./internal/app", err)
	}
}

const referenceIntro = `# Tools

Generated from the registry by ` + "`go generate ./internal/app`" + `. A test fails when this page is stale.

Each operation is an MCP tool and a [REST](protocol.md#rest) route. **Core** tools are listed by default, and the others with their
[toolset](protocol.md#toolsets). A token needs any one of the scopes shown; admin satisfies all. **Key** marks the tools that
require ` + "`idempotencyKey`" + `, which other writes accept. An argument is a string unless a type is shown, and \* marks a required one.
Aliases are accepted and never listed. The OpenAPI document has the replies, the limits and the members of objects.

`

const restOnly = "REST only"

func toolReference(all []*ops.Operation) string {
	var toolsets, links []string
	sections := map[string]string{}
	for _, op := range all {
		toolset := op.Toolset
		if op.NoTool != "" {
			toolset = restOnly
		}
		if !slices.Contains(toolsets, toolset) {
			toolsets = append(toolsets, toolset)
		}
		sections[toolset] += entry(op)
	}
	var body strings.Builder
	for _, toolset := range toolsets {
		links = append(links, fmt.Sprintf("[%s](#%s)", toolset, strings.ToLower(strings.ReplaceAll(toolset, " ", "-"))))
		fmt.Fprintf(&body, "\n## %s\n\n| Operation | Description | Arguments |\n|---|---|---|\n%s", toolset, sections[toolset])
	}
	return referenceIntro + strings.Join(links, " · ") + "\n" + body.String()
}

// entry is an operation's row.
func entry(op *ops.Operation) string {
	var facts []string
	for _, scope := range op.Scopes {
		facts = append(facts, string(scope))
	}
	access := cmp.Or(strings.Join(facts, ", "), "any token")
	if op.Core {
		access += " · **Core**"
	}
	if op.NeedsKey {
		access += " · **Key**"
	}
	head := []string{"**`" + op.Name + "`**" + alsoCalled(op.Aliases), "`" + op.Method + " /api" + op.Path + "`", access}

	var args []string
	schema := gjson.ParseBytes(op.FullInputSchema()).Get("properties")
	for _, arg := range op.Arguments() {
		if property := schema.Get(arg.Name); property.Exists() {
			args = append(args, argument(arg, property))
		}
	}
	return fmt.Sprintf("| %s | %s | %s |\n", strings.Join(head, "<br>"), cell(op.Description), strings.Join(args, "<br>"))
}

func argument(arg ops.Argument, property gjson.Result) string {
	text := "`" + arg.Name + "`"
	if arg.Required {
		text += `\*`
	}
	text += alsoCalled(arg.Aliases)
	var choices []string
	for _, choice := range append(property.Get("enum").Array(), property.Get("items.enum").Array()...) {
		choices = append(choices, choice.String())
	}
	if arg.Type != "string" {
		text += " _" + cmp.Or(arg.Type, "any") + "_"
	}
	if choices != nil {
		text += " [" + strings.Join(choices, ", ") + "]"
	}
	if arg.Doc != "" {
		text += ": " + cell(arg.Doc)
	}
	return text
}

func alsoCalled(aliases []string) string {
	if aliases == nil {
		return ""
	}
	return " (`" + strings.Join(aliases, "`, `") + "`)"
}

var cell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;", "\n", " ").Replace
