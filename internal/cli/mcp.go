package cli

import (
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/mcpapi"
	"github.com/stepwell/stepwell/internal/ops"
)

func mcpCommand() *cobra.Command {
	var (
		projectDir string
		module     extensionsModule
		toolsets   []string
	)
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP over stdio: as a client of the hub, or else from the store",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			proj, bundles, err := loadProject(cmd.ErrOrStderr(), projectDir)
			if err != nil {
				return err
			}
			h, err := connectProject(cmd, proj)
			if err != nil {
				return err
			}
			defer h.Close()
			if h.client != nil {
				if projectDir != "" || module != "" {
					return fmt.Errorf("--project and --extensions-module are for the local store, and the hub is %s; "+
						"pass --local, or use `stepwell workflow register`", h)
				}
				return mcpapi.NewThin(h.registry, app.Version(), h.client).ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout(), ops.Origin{}, toolsets)
			}
			a := h.app
			a.Workflows.ExtensionsModule = string(module)
			if err := register(ctx, io.Discard, a, bundles); err != nil {
				return err
			}
			// A reply to a client that has gone must not kill the steps in flight.
			signal.Ignore(syscall.SIGPIPE)
			defer startWork(ctx, a)()
			return a.MCP().ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout(), owner(a, "mcp-stdio"), toolsets)
		},
	}
	cmd.Flags().StringVar(&projectDir, "project", "", "project `folder`, whose workflows are registered at start")
	cmd.Flags().StringSliceVar(&toolsets, "toolsets", nil, "`names` of toolsets to list besides the core tools, or all")
	module.addFlag(cmd)
	return cmd
}
