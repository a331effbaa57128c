package cli

import (
	"cmp"
	_ "embed" // For the starter's files.
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/schema"
)

var (
	//go:embed starter/workflow.yaml
	starterWorkflow string
	//go:embed starter/fixtures/approved.yaml
	starterFixture string
)

func workflowInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a small workflow and its test, in the current folder by default",
		Args:  takes(cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return writeStarter(cmd.OutOrStdout(), append(args, ".")[0])
		},
	}
}

func writeStarter(out io.Writer, dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	id := cmp.Or(definition.Slug(filepath.Base(absolute)), "starter")
	files := []struct{ path, text string }{
		{filepath.Join(dir, "workflow.yaml"), strings.Replace(starterWorkflow, "id: starter", "id: "+strconv.Quote(id), 1)},
		{filepath.Join(dir, "workflow.schema.json"), schema.Workflow},
		{filepath.Join(dir, "fixtures", "approved.yaml"), starterFixture},
	}
	for _, file := range files {
		if _, err := os.Lstat(file.path); err == nil {
			return fmt.Errorf("%s already exists, so nothing was written; name a new folder", file.path)
		}
	}
	if err := os.MkdirAll(filepath.Join(dir, "fixtures"), 0o750); err != nil {
		return err
	}
	for _, file := range files {
		f, err := os.OpenFile(file.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // Source files, in the folder that the user named.
		if err != nil {
			return err
		}
		_, err = f.WriteString(file.text)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		fmt.Fprintln(out, "Wrote", file.path)
	}
	if strings.Contains(dir, " ") {
		dir = `"` + dir + `"`
	}
	_, err = fmt.Fprintf(out, `
Next:
  stepwell workflow run %[1]s       # answer its steps yourself
  stepwell workflow test %[1]s      # check it against its fixtures
  stepwell workflow register %[1]s  # offer it to agents as %[2]s
`, dir, id)
	return err
}

func workflowSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a workflow file, for editors",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), schema.Workflow)
			return err
		},
	}
}
