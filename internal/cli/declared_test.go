package cli

import (
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A declared flag gets its help from the tool, so one without any names an argument that the tool lacks.
func TestEveryDeclaredFlagFitsItsTool(t *testing.T) {
	root := group("stepwell", "", slices.Concat(catalogCommands(), adminCommands(), runyardAliases(), []*cobra.Command{
		approvalCommand(), scheduleCommand(), tokenCommand(), secretCommand(), varCommand(), factoryCommand(), artifactCommand(), preflightCommand(),
		workflowPackageCommand(), withVersionCommands(group("workflow", "")), withRunnerAliases(group("runner", "")),
	})...)
	root.SetHelpFunc(func(*cobra.Command, []string) {})
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		cmd.HelpFunc()(cmd, nil)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Usage == "" {
				t.Errorf("%s --%s is no argument of its tool", cmd.CommandPath(), flag.Name)
			}
		})
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(root)
}
