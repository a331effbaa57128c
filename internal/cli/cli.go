// Package cli is the stepwell command. docs/reference/cli.md is its manual.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

// Main runs the process's command line and returns its exit code.
func Main() int {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	ctx, stop := untilSignal()
	defer stop()

	root := group("stepwell", "A workflow server that AI agents drive over MCP",
		serveCommand(),
		mcpCommand(),
		hidden("mcp-config", configCommand()),
		workerCommand(),
		withRunnerAliases(runnerCommand()),
		approvalCommand(), scheduleCommand(), tokenCommand(), secretCommand(), varCommand(), factoryCommand(),
		artifactCommand(), preflightCommand(), workflowPackageCommand(),
		callCommand(),
		runCommand(),
		loginCommand(),
		logoutCommand(),
		remotesCommand("remotes"),
		group("remote", "List, choose and remove saved hubs", remotesCommand("list"), useRemoteCommand(), removeRemoteCommand()),
		hubStatusCommand(),
		menuCommand(),
		doctorCommand(),
		backupCommand(), restoreCommand(),
		withVersionCommands(group("workflow", "Write, test, register and run workflows",
			workflowInitCommand(),
			workflowRunCommand(),
			workflowTestCommand(),
			workflowWatchCommand(),
			workflowGraphCommand(),
			workflowSchemaCommand(),
			validateCommand(),
			registerCommand(),
			listCommand(),
		)),
	)
	root.AddCommand(slices.Concat(catalogCommands(), adminCommands(), runyardAliases())...)
	addTopics(root)
	root.AddCommand(runAliases()...)
	addGlobalFlags(root)
	root.Version = app.Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "stepwell:", plain(err.Error()))
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return 1
}

type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return e.cause.Error() }
func (e *exitError) Unwrap() error { return e.cause }

// exitCode makes a command end with code n. With a nil err, nothing is printed.
func exitCode(n int, err error) error { return &exitError{n, cmp.Or(err, errReported)} }

// group makes a command that only holds others. Left to itself, cobra would
// answer an unknown subcommand with help and exit code 0.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: summary, Args: takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func takes(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

func printJSON(w io.Writer, value jsonx.Raw) error {
	if err := value.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "%s\n", value)
	return err
}
