package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const watchInterval = 500 * time.Millisecond

func workflowWatchCommand() *cobra.Command {
	var projectDir string
	cmd := &cobra.Command{
		Use:   "watch PATH",
		Short: "Register a workflow again whenever it, or a file that it reads, changes",
		Args:  takes(cobra.ExactArgs(1)),
		RunE: onHub(func(cmd *cobra.Command, h *hub, args []string) error {
			w := watcher{cmd: cmd, hub: h, path: args[0], projectDir: projectDir}
			ticker := time.NewTicker(watchInterval)
			defer ticker.Stop()
			fmt.Fprintf(cmd.ErrOrStderr(), "Watching %s. Press Ctrl-C to stop.\n", printable(w.path))
			for {
				w.look()
				select {
				case <-cmd.Context().Done():
					return nil
				case <-ticker.C:
				}
			}
		}),
	}
	cmd.Flags().StringVar(&projectDir, "project", "", projectUsage)
	return cmd
}

// watcher loads the workflow afresh at each look. A bundle's hash covers all that
// was read for it, so no list of files is kept, and a save that changes nothing is ignored.
type watcher struct {
	cmd              *cobra.Command
	hub              *hub
	path, projectDir string
	// registered is the hash last stored, and problems is the text last shown.
	registered, problems string
}

func (w *watcher) look() {
	var problems strings.Builder
	if err := w.refresh(&problems); err != nil && w.cmd.Context().Err() == nil {
		w.registered = ""
		fmt.Fprintln(&problems, err)
	}
	if problems.String() != w.problems {
		w.problems = problems.String()
		fmt.Fprint(w.cmd.ErrOrStderr(), plain(w.problems))
	}
}

func (w *watcher) refresh(problems *strings.Builder) error {
	proj, err := openProject(w.projectDir)
	if err != nil {
		return err
	}
	bundles, err := loadAll(problems, []string{w.path}, proj)
	if err != nil || bundles[0].Hash == w.registered {
		return err
	}
	w.registered = bundles[0].Hash
	return w.hub.register(w.cmd, w.cmd.OutOrStdout(), bundles)
}
