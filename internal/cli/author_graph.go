package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
)

func workflowGraphCommand() *cobra.Command {
	var projectDir string
	cmd := &cobra.Command{
		Use:   "graph PATH|ID",
		Short: "Print a workflow's steps as a Mermaid flowchart",
		Args:  takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			proj, err := openProject(projectDir)
			if err != nil {
				return err
			}
			steps, err := stepsToDraw(cmd, args[0], proj)
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), mermaid(steps))
			return err
		},
	}
	cmd.Flags().StringVar(&projectDir, "project", "", projectUsage)
	return cmd
}

// stepsToDraw returns steps of which only the name, kind, dependencies, loop, list, child and whether there is a gate are sure to be set.
func stepsToDraw(cmd *cobra.Command, arg string, proj *project.Project) (steps []*definition.Step, err error) {
	if isWorkflowPath(arg, proj) {
		bundle, err := loadOne(cmd.ErrOrStderr(), arg, proj)
		if err != nil {
			return nil, err
		}
		return bundle.Def.Steps, nil
	}
	h, err := connect(cmd)
	if err != nil {
		return nil, err
	}
	defer h.Close()
	source, err := registeredSource(cmd, h, arg, "")
	if err != nil {
		return nil, err
	}
	needs := map[string][]string{}
	for _, edge := range source.Get("graph.edges").Array() {
		to := edge.Get("target").Str
		needs[to] = append(needs[to], edge.Get("source").Str)
	}
	for _, node := range source.Get("graph.nodes").Array() {
		name := node.Get("id").Str
		step := &definition.Step{Name: name, Kind: definition.Kind(node.Get("kind").Str), DependsOn: needs[name]}
		if node.Get("gate").Bool() {
			step.Gate = new(definition.Gate)
		}
		if err := jsonx.Unmarshal([]byte(node.Get("{for_each,repeat,workflow}").Raw), step); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// mermaid numbers its nodes, since a step may have the name of a keyword such as end.
func mermaid(steps []*definition.Step) string {
	shapes := map[definition.Kind][2]string{
		definition.Agent: {"(", ")"}, definition.Auto: {"[", "]"}, definition.Guard: {"{", "}"}, definition.Finalizer: {"[[", "]]"},
		definition.Child: {"[/", "/]"},
	}
	var b strings.Builder
	b.WriteString("flowchart TD\n")
	places := map[string]int{}
	for i, step := range steps {
		places[step.Name] = i
		kind, shape := mermaidText(string(step.Kind)), cmp.Or(shapes[step.Kind], [2]string{"([", "])"})
		if step.AnsweredBy != definition.ByRun {
			kind += ", by a " + step.AnsweredBy
		}
		if step.Workflow != "" {
			kind += " " + mermaidText(step.Workflow)
		}
		if step.Wait != nil {
			kind += " " + mermaidText(step.Wait.String())
		}
		if step.ForEach != nil {
			kind += ", for each of " + mermaidText(step.ForEach.In.String())
		}
		if step.AsksFirst() {
			kind += ", after a gate"
		} else if step.Gate != nil {
			kind += ", then a gate"
		}
		if step.Gate != nil && step.Gate.Branch {
			kind += " on its branch"
		}
		fmt.Fprintf(&b, "  s%d%s\"%s<br>%s\"%s\n", i, shape[0], mermaidText(step.Name), kind, shape[1])
	}
	for i, step := range steps {
		for _, need := range step.DependsOn {
			fmt.Fprintf(&b, "  s%d --> s%d\n", places[need], i)
		}
		if r := step.Repeat; r != nil {
			fmt.Fprintf(&b, "  s%d -.->|at most %d passes| s%d\n", i, r.Max, places[r.From])
		}
	}
	return b.String()
}

// mermaidText writes as entity codes whatever Mermaid, HTML or Markdown might read as syntax.
func mermaidText(text string) string {
	var b strings.Builder
	runes := []rune(text)
	word := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		if word(i) || strings.ContainsRune(" _-", r) && word(i-1) && word(i+1) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
