package cli

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/cli/fixture"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
)

func workflowTestCommand() *cobra.Command {
	var fixtures, projectDir string
	cmd := &cobra.Command{
		Use:   "test PATH",
		Short: "Run a workflow's fixtures in memory, with services and handlers mocked",
		Args:  takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			proj, err := openProject(projectDir)
			if err != nil {
				return err
			}
			bundle, err := loadOne(cmd.ErrOrStderr(), args[0], proj)
			if err != nil {
				return err
			}
			results, err := fixture.CheckFolder(bundle.Def, cmp.Or(fixtures, filepath.Join(bundle.Dir, "fixtures")))
			if err != nil {
				return err
			}
			return reportFixtures(cmd, results)
		},
	}
	cmd.Flags().StringVarP(&fixtures, "fixtures", "f", "", "`folder` of fixtures (default: fixtures, beside the workflow)")
	cmd.Flags().StringVar(&projectDir, "project", "", projectUsage)
	return cmd
}

func loadOne(stderr io.Writer, path string, proj *project.Project) (*workflows.Bundle, error) {
	all := load([]string{path}, proj)
	all.printDiagnostics(stderr)
	if len(all.bundles) == 0 {
		return nil, fmt.Errorf("not valid: %s", count(len(all.diagnostics.Errors()), "error"))
	}
	return all.bundles[0], nil
}

func reportFixtures(cmd *cobra.Command, results []fixture.Result) (err error) {
	report := struct {
		Passed  int              `json:"passed"`
		Failed  int              `json:"failed"`
		Results []fixture.Result `json:"results"`
	}{Results: results}
	var lines []byte
	for _, result := range results {
		verdict, tally := "PASS", &report.Passed
		if !result.Passed {
			verdict, tally = "FAIL", &report.Failed
		}
		*tally++
		lines = fmt.Appendf(lines, "%s  %s  %s\n", verdict, printable(filepath.Base(result.File)), printable(result.Name))
		for _, problem := range result.Problems {
			lines = fmt.Appendf(lines, "      %s\n", plain(problem))
		}
	}
	if wantJSON(cmd) {
		err = printJSON(cmd.OutOrStdout(), jsonx.Must(report))
	} else {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s%d passed, %d failed\n", lines, report.Passed, report.Failed)
	}
	if err == nil && report.Failed > 0 {
		return errReported
	}
	return err
}

// registeredSource reads a registered workflow's source, or only one of its files.
func registeredSource(cmd *cobra.Command, h *hub, id, file string) (gjson.Result, error) {
	return h.Call(cmd.Context(), "get_workflow_source", struct {
		ID   string `json:"id"`
		File string `json:"file,omitzero"`
	}{id, file})
}

// validateRegistered checks a stored workflow's source as this release would check its file.
func validateRegistered(cmd *cobra.Command, id string, strict, asJSON bool) error {
	h, err := connect(cmd)
	if err != nil {
		return err
	}
	defer h.Close()
	source, err := registeredSource(cmd, h, id, "")
	if err != nil {
		return err
	}
	if !source.Get("available").Bool() {
		return fmt.Errorf("%s was made from an agent's plan, so it has no file to check", printable(id))
	}
	files := source.Get("files").Map()
	for _, name := range textsIn(source.Get("omittedFiles")) {
		one, err := registeredSource(cmd, h, id, name)
		if err != nil {
			return err
		}
		files[name] = one.Get("files").Map()[name]
	}
	def, diagnostics := definition.Load(id, []byte(source.Get("code").Str), func(rel string) ([]byte, error) {
		if text, ok := files[rel]; ok {
			return []byte(text.Str), nil
		}
		return nil, fs.ErrNotExist
	})
	all := loaded{diagnostics: diagnostics}
	if def != nil {
		all.bundles = []*workflows.Bundle{{Def: def}}
	}
	return validate(cmd, all, strict, asJSON)
}
