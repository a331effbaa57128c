package cli

import (
	"context"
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
	return register(cmd.Context(), out, h.app, bundles)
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

// workflowPage is a reply of list_workflows.
type workflowPage struct {
	Workflows  []jsonx.Raw `json:"workflows"`
	NextCursor string      `json:"nextCursor,omitzero"`
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the registered workflows",
		Args:  takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			rows, err := listWorkflows(cmd.Context(), h)
			switch {
			case err != nil:
				return err
			case wantJSON(cmd):
				return printJSON(cmd.OutOrStdout(), jsonx.Must(workflowPage{Workflows: rows}))
			case len(rows) == 0:
				fmt.Fprintf(cmd.OutOrStdout(), "No workflows in %s. Add one with `stepwell workflow register PATH`.\n", h)
				return nil
			}
			return printWorkflows(cmd.OutOrStdout(), rows)
		}),
	}
}

func listWorkflows(ctx context.Context, h *hub) (rows []jsonx.Raw, err error) {
	var arguments struct {
		Cursor string `json:"cursor,omitzero"`
	}
	for {
		reply, err := h.Call(ctx, "list_workflows", arguments)
		if err != nil {
			return nil, err
		}
		var page workflowPage
		if err := jsonx.Unmarshal([]byte(reply.Raw), &page); err != nil {
			return nil, err
		}
		rows = append(rows, page.Workflows...)
		if arguments.Cursor = page.NextCursor; page.NextCursor == "" {
			return rows, nil
		}
	}
}

func printWorkflows(out io.Writer, rows []jsonx.Raw) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tVERSION\tNAME")
	for _, row := range rows {
		cell := func(name string) string { return printable(gjson.GetBytes(row, name).String()) }
		fmt.Fprintf(table, "%s\t%s\t%s\n", cell("id"), cell("version"), cell("name"))
	}
	return table.Flush()
}
