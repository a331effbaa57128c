package cli

import (
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/api/mcp"
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/ops"
)

const relayGatesUsage = "let the agent submit your decisions, which are recorded as relayed"

func mcpCommand() *cobra.Command {
	var (
		projectDir string
		module     extensionsModule
		toolsets   []string
		relay      bool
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
				if relay {
					return fmt.Errorf("--relay-gates is for the local store, and the hub is %s, where the token's scopes say who decides; pass --local, or leave it out", h)
				}
				return mcp.NewThin(h.registry, app.Version(), h.client).ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout(), ops.Origin{}, toolsets)
			}
			a := h.app
			a.Workflows.ExtensionsModule = string(module)
			if err := a.RegisterListed(ctx, bundles); err != nil {
				return err
			}
			// A reply to a client that has gone must not kill the steps in flight.
			signal.Ignore(syscall.SIGPIPE)
			defer startWork(ctx, a)()
			agent := owner(a, "mcp-stdio")
			agent.Caller = ops.OwnersAgent(relay)
			return a.MCP().ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout(), agent, toolsets)
		},
	}
	cmd.Flags().StringVar(&projectDir, "project", "", "project `folder`, whose workflows are registered at start")
	cmd.Flags().StringSliceVar(&toolsets, "toolsets", nil, "`names` of toolsets to list besides the core tools, or all")
	cmd.Flags().BoolVar(&relay, "relay-gates", false, relayGatesUsage)
	module.addFlag(cmd)
	cmd.AddCommand(installCommand(), configCommand())
	return cmd
}
