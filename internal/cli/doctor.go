package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/cli/doctor"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func doctorCommand() *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a hub end to end",
		Long:  "Check a hub end to end, with real runs. The scheduler of a deployed hub may take a minute to show itself.",
		Args:  takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			if h.client == nil {
				return errors.New("there is no hub to check; run `stepwell login`, or pass --url")
			}
			var report struct {
				OK     bool             `json:"ok"`
				Checks []doctor.Finding `json:"checks"`
			}
			failed := 0
			for f := range doctor.Examine(cmd.Context(), h.client, h, wait) {
				report.Checks = append(report.Checks, f)
				if f.Outcome == doctor.Failed {
					failed++
				}
				if !wantJSON(cmd) {
					fmt.Fprintf(cmd.OutOrStdout(), "%-7s  %-9s  %s\n", f.Outcome, f.Check, printable(f.Detail))
				}
			}
			if report.OK = failed == 0; wantJSON(cmd) {
				if err := printJSON(cmd.OutOrStdout(), jsonx.Must(report)); err != nil {
					return err
				}
			}
			if failed > 0 {
				return fmt.Errorf("%s failed at %s", count(failed, "check"), h)
			}
			return nil
		}),
	}
	cmd.Flags().DurationVar(&wait, "wait", 90*time.Second, "how long to wait for the worker, and for the scheduler; 0 skips both")
	return cmd
}
