package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/cli/remotes"
	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/runner/daemon"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

func runnerCommand() *cobra.Command {
	var file, address, token, name string
	cmd := &cobra.Command{
		Use:   "runner",
		Short: "Pull tasks from a hub, and do them with the commands in a file",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := app.ReadSettings(os.Getenv)
			if err != nil {
				return err
			}
			if address = cmp.Or(address, settings.HubURL); address == "" {
				return errors.New("name the hub with STEPWELL_HUB_URL or --url, and give a token that has the runner scope in STEPWELL_HUB_TOKEN")
			}
			hub, err := hubclient.New(address, cmp.Or(token, settings.HubToken))
			if err != nil {
				return err
			}
			if err := (remotes.Remote{URL: hub.URL, AllowHTTP: globalSwitch(cmd, "allow-http")}).CheckTransport(); err != nil {
				return err
			}
			config, err := daemon.Load(file)
			if err != nil {
				return err
			}
			config.Name = cmp.Or(name, config.Name)
			cache, err := os.UserCacheDir()
			if err != nil && config.WorkDir == "" {
				return fmt.Errorf("set work_dir in %s: %w", file, err)
			}
			r := &daemon.Runner{
				Config: config, Hub: hub, Version: app.Version(), Home: filepath.Join(cache, "stepwell"), Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
			}
			return r.Run(cmd.Context(), func(v protocol.View) {
				fmt.Fprintf(cmd.OutOrStdout(), "Runner %s (%s) works for %s\n", v.Name, v.ID, hub.URL)
			})
		},
	}
	cmd.Flags().StringVar(&file, "config", "stepwell-runner.yaml", "the runner's file")
	cmd.Flags().StringVar(&address, "url", "", "the hub, in place of STEPWELL_HUB_URL")
	cmd.Flags().StringVar(&token, "token", "", "a runner token; STEPWELL_HUB_TOKEN is safer, as other users can see arguments")
	cmd.Flags().StringVar(&name, "name", "", "the runner's name, in place of the file's")
	return cmd
}
