package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/api/mcp"
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/cli/clientconfig"
	"github.com/stepwell/stepwell/internal/cli/remotes"
	"github.com/stepwell/stepwell/internal/ops"
)

func installCommand() *cobra.Command {
	var (
		server      serverFlags
		names       []string
		all, global bool
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Add Stepwell to an MCP client's config",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			clients, err := chooseClients(names, all, global)
			if err != nil {
				return err
			}
			entry, err := server.entry(cmd)
			if err != nil {
				return err
			}
			for _, client := range clients {
				err = errors.Join(err, install(cmd.OutOrStdout(), client, entry))
			}
			return err
		},
	}
	cmd.Flags().StringSliceVar(&names, "client", []string{"claude-code"}, "`names` from "+clientconfig.Names())
	cmd.Flags().BoolVar(&all, "all", false, "every client whose config folder exists")
	cmd.Flags().BoolVar(&global, "global", false, "for claude-code and vscode, the user's config in place of this folder's")
	cmd.MarkFlagsMutuallyExclusive("client", "all")
	server.addFlags(cmd)
	return cmd
}

func configCommand() *cobra.Command {
	var (
		server serverFlags
		client string
	)
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Print the entry that `mcp install` would write",
		Args:  takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			clients, err := chooseClients([]string{client}, false, false)
			if err != nil {
				return err
			}
			entry, err := server.entry(cmd)
			if err != nil {
				return err
			}
			return printSnippet(cmd.OutOrStdout(), clients[0], entry)
		},
	}
	cmd.Flags().StringVar(&client, "client", "claude-code", "`name` of the client whose format to print")
	server.addFlags(cmd)
	return cmd
}

func chooseClients(names []string, all, global bool) (chosen []clientconfig.Client, err error) {
	work, workErr := os.Getwd()
	home, homeErr := os.UserHomeDir()
	config, configErr := os.UserConfigDir()
	if err := errors.Join(workErr, homeErr, configErr); err != nil {
		return nil, fmt.Errorf("cannot tell where clients keep their configs: %w", err)
	}
	known := clientconfig.Clients(clientconfig.Folders{Work: work, Home: home, Config: config}, global)
	if all {
		names, chosen = nil, slices.DeleteFunc(known, func(c clientconfig.Client) bool { return !c.Present() })
	}
	for _, name := range names {
		client, err := clientconfig.Named(known, name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, client)
	}
	if len(chosen) == 0 {
		return nil, errors.New("found no client; pass --client with one of " + clientconfig.Names())
	}
	return chosen, nil
}

func install(out io.Writer, client clientconfig.Client, entry clientconfig.Entry) error {
	changed, err := client.Install(entry)
	switch {
	case err != nil:
		return errors.Join(fmt.Errorf("%s was left as it is: %w. Correct it and install again, or add the entry above by hand", client.Path, err),
			printSnippet(out, client, entry))
	case changed:
		fmt.Fprintf(out, "%s: wrote %s to %s. %s\n", client.Name, entry.Name, client.Path, client.Activate)
	default:
		fmt.Fprintf(out, "%s: %s is already in %s.\n", client.Name, entry.Name, client.Path)
	}
	return nil
}

func printSnippet(out io.Writer, client clientconfig.Client, entry clientconfig.Entry) error {
	snippet, err := client.Snippet(entry)
	fmt.Fprint(out, snippet)
	return err
}

// serverFlags are handed on to the `stepwell mcp` that a client starts.
type serverFlags struct {
	relay    bool
	project  string
	toolsets []string
}

func (f *serverFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.project, "project", "", "project `folder` for the embedded server")
	cmd.Flags().BoolVar(&f.relay, "relay-gates", false, relayGatesUsage)
	cmd.Flags().StringSliceVar(&f.toolsets, "toolsets", nil, "`names` of toolsets to list besides the core tools, or all")
}

// entry works out what a client is to start. Its paths are absolute, since a client starts it in any folder.
func (f *serverFlags) entry(cmd *cobra.Command) (e clientconfig.Entry, err error) {
	saved, settings, err := loadRemotes()
	if err != nil {
		return e, err
	}
	e = clientconfig.Entry{Name: "stepwell", Args: []string{"mcp"}, PinHome: settings.Home != ""}
	if e.Home, err = filepath.Abs(filepath.Dir(saved.Path())); err != nil {
		return e, err
	}
	if e.Command, err = lastingExecutable(); err != nil {
		return e, err
	}
	if len(f.toolsets) > 0 {
		if err := f.checkToolsets(cmd); err != nil {
			return e, err
		}
		e.Args = append(e.Args, "--toolsets", strings.Join(f.toolsets, ","))
	}

	name, remote, err := resolveHub(cmd, settings)
	switch {
	case err != nil:
		return e, err
	case remote.URL == "":
		args, err := f.embeddedArgs(cmd.ErrOrStderr(), settings)
		e.Args = append(e.Args, args...)
		return e, err
	case f.project != "":
		return e, fmt.Errorf("--project is for the embedded server, and the hub is %s; add --local, or leave --project out", remote.URL)
	case f.relay:
		return e, fmt.Errorf("--relay-gates is for the embedded server, and the hub is %s; add --local, or leave --relay-gates out", remote.URL)
	case name != "" && name != remotes.Default:
		e.Name += "-" + name
	}
	agent, err := agentRemote(cmd, saved, name, remote)
	e.Args = append(e.Args, "--remote", agent)
	if err == nil && settings.HubToken != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: a hub's token is set in this shell's environment, and an agent started from here can use it. Unset it first.")
	}
	return e, err
}

// checkToolsets starts a server with no input, which refuses unknown toolsets and otherwise just ends.
func (f *serverFlags) checkToolsets(cmd *cobra.Command) error {
	h, err := connect(cmd)
	if err != nil {
		return err
	}
	defer h.Close()
	return mcp.New(h.registry, app.Version()).ServeStdio(cmd.Context(), strings.NewReader(""), io.Discard, ops.Origin{}, f.toolsets)
}

func (f *serverFlags) embeddedArgs(stderr io.Writer, settings app.Settings) ([]string, error) {
	if settings.OnAWS() {
		return nil, errors.New("STEPWELL_TABLE is set, which a client would not pass on; unset it, and use `stepwell login` to reach that stack's hub")
	}
	args := []string{"--local"}
	if f.project != "" {
		if _, _, err := loadProject(stderr, f.project); err != nil {
			return nil, err
		}
		folder, err := filepath.Abs(f.project)
		if err != nil {
			return nil, err
		}
		args = append(args, "--project", folder)
	}
	rights := "except that only you decide gates"
	if f.relay {
		args, rights = append(args, "--relay-gates"), "and relays your decisions at gates"
	}
	fmt.Fprintf(stderr, "The client will start the embedded server. There the agent is the owner, %s.\n", rights)
	return args, nil
}

// lastingExecutable is the path that started this program. Links are kept, because a package manager's link outlives an upgrade.
func lastingExecutable() (string, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		return "", err
	}
	if strings.Contains(filepath.ToSlash(path), "/go-build") {
		return "", errors.New("`go run` leaves no program for a client to start; run `go install ./cmd/stepwell`, and use that")
	}
	return filepath.Abs(path)
}
