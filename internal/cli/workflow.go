package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/workflows"
)

const projectUsage = "project `folder` (default: the nearest one above each file)"

func validateCommand() *cobra.Command {
	var (
		projectDir, registered string
		strict, asJSON         bool
	)
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check workflow files, or their folders, and store nothing",
		Args: takes(func(cmd *cobra.Command, paths []string) error {
			if registered != "" {
				return cobra.MaximumNArgs(0)(cmd, paths)
			}
			return cobra.MinimumNArgs(1)(cmd, paths)
		}),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if registered != "" {
				return validateRegistered(cmd, registered, strict, asJSON)
			}
			proj, err := openProject(projectDir)
			if err != nil {
				return err
			}
			return validate(cmd, load(paths, proj), strict, asJSON)
		},
	}
	cmd.Flags().StringVar(&projectDir, "project", "", projectUsage)
	cmd.Flags().StringVar(&registered, "registered", "", "check the registered workflow with this `id`, in place of files")
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func validate(cmd *cobra.Command, all loaded, strict, asJSON bool) error {
	result := struct {
		Valid    bool                   `json:"valid"`
		Errors   definition.Diagnostics `json:"errors"`
		Warnings definition.Diagnostics `json:"warnings"`
	}{Errors: all.diagnostics.Errors(), Warnings: all.diagnostics.Warnings()}
	result.Valid = len(result.Errors) == 0 && (!strict || len(result.Warnings) == 0)

	if asJSON {
		if err := printJSON(cmd.OutOrStdout(), jsonx.Must(result)); err != nil || result.Valid {
			return err
		}
		return errReported
	}
	all.printDiagnostics(cmd.ErrOrStderr())
	if len(result.Errors) > 0 {
		return fmt.Errorf("not valid: %s", count(len(result.Errors), "error"))
	}
	if !result.Valid {
		return fmt.Errorf("not valid with --strict: %s", count(len(result.Warnings), "warning"))
	}
	for _, bundle := range all.bundles {
		fmt.Fprintf(cmd.OutOrStdout(), "Valid: %s (%s)\n", printable(bundle.Def.ID), count(len(bundle.Def.Steps), "step"))
	}
	return nil
}

// register stores the bundles in the hub or the store, and tells out of each.
func (h *hub) register(cmd *cobra.Command, out io.Writer, bundles []*workflows.Bundle) error {
	if h.client != nil {
		return submit(cmd, out, h, bundles)
	}
	for _, bundle := range bundles {
		saved, err := h.app.Register(cmd.Context(), bundle)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Registered %s (version %d) in %s\n", printable(saved.Slug), saved.Version, h)
	}
	return nil
}

func registerCommand() *cobra.Command {
	var projectDir string
	cmd := &cobra.Command{
		Use:   "register PATH...",
		Short: "Check workflow files, or their folders, and store them",
		Args:  takes(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, paths []string) error {
			proj, err := openProject(projectDir)
			if err != nil {
				return err
			}
			bundles, err := loadAll(cmd.ErrOrStderr(), paths, proj)
			if err != nil {
				return err
			}
			h, err := connectProject(cmd, proj)
			if err != nil {
				return err
			}
			defer h.Close()
			return h.register(cmd, cmd.OutOrStdout(), bundles)
		},
	}
	cmd.Flags().StringVar(&projectDir, "project", "", projectUsage)
	return cmd
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the registered workflows",
		Args:  takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			list, err := readList(cmd.Context(), h, "list_workflows", "workflows", jsonx.Raw("{}"), 0)
			rows := list.Get("workflows").Array()
			switch {
			case err != nil:
				return err
			case wantJSON(cmd):
				return printJSON(cmd.OutOrStdout(), jsonx.Raw(list.Get("{workflows}").Raw))
			case len(rows) == 0:
				fmt.Fprintf(cmd.OutOrStdout(), "No workflows in %s. Add one with `stepwell workflow register PATH`.\n", h)
				return nil
			}
			return printWorkflows(cmd.OutOrStdout(), rows)
		}),
	}
}

func printWorkflows(out io.Writer, rows []gjson.Result) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tVERSION\tNAME")
	for _, row := range rows {
		cell := func(name string) string { return printable(row.Get(name).String()) }
		fmt.Fprintf(table, "%s\t%s\t%s\n", cell("id"), cell("version"), cell("name"))
	}
	return table.Flush()
}
