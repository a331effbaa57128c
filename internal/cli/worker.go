package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
)

func workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "worker",
		Short: "Run only the worker and the scheduler, as beside `sam local`",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.ReadSettings(os.Getenv)
			if err != nil {
				return err
			}
			a, err := open(cmd.Context(), settings, nil)
			if err != nil {
				return err
			}
			defer a.Close()
			defer startWork(cmd.Context(), a)()
			fmt.Fprintln(cmd.OutOrStdout(), "Working on", a.Backends.Name)
			<-cmd.Context().Done()
			return nil
		},
	}
}
