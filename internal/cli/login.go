package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/cli/remotes"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func loadRemotes() (*remotes.Config, app.Settings, error) {
	settings, err := app.ReadSettings(os.Getenv)
	if err != nil {
		return nil, settings, err
	}
	saved, err := remotes.Load(settings.Home)
	return saved, settings, err
}

// onRemotes makes a command's RunE from a function that needs the saved remotes.
func onRemotes(run func(cmd *cobra.Command, saved *remotes.Config, settings app.Settings, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		saved, settings, err := loadRemotes()
		if err != nil {
			return err
		}
		return run(cmd, saved, settings, args)
	}
}

func loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "login [URL]",
		Short:   "Check a hub's address and token, save them, and make that hub current",
		Long:    "Check a hub's address and token, save them, and make that hub current.\nIt asks for what is missing; the token may be piped in.",
		Example: "  stepwell login https://hub.example.com\n  stepwell login --remote staging https://staging.example.com < token.txt",
		Args:    takes(cobra.MaximumNArgs(1)),
		RunE: onRemotes(func(cmd *cobra.Command, saved *remotes.Config, settings app.Settings, args []string) error {
			choice := hubChoice(cmd, settings)
			name := cmp.Or(choice.Name, remotes.Default)
			if err := remotes.CheckName(name); err != nil {
				return err
			}
			choice.Name, choice.Flags.URL = "", cmp.Or(strings.Join(args, ""), choice.Flags.URL)
			remote, err := askRemote(cmd, choice, saved.Remotes[name])
			if err != nil {
				return err
			}
			h, err := remoteHub(cmd, name, remote)
			if err != nil {
				return err
			}
			me, err := h.Call(cmd.Context(), "whoami", nil)
			if err != nil {
				return fmt.Errorf("nothing was saved: %w", err)
			}
			saved.Remotes[name], saved.Current = remote, name
			if err := saved.Save(); err != nil {
				return err
			}
			warnOfEnvironment(cmd, settings, remote)
			if wantJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), jsonx.Must(remoteRow{name, remote.URL, true}))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Logged in to %s as %s. Connect an agent with `stepwell mcp install`.\n", h, identity(me))
			return nil
		}),
	}
}

// askRemote completes a choice. Of an earlier login only the address is used: logging in again is how a token is replaced.
func askRemote(cmd *cobra.Command, choice remotes.Choice, earlier remotes.Remote) (r remotes.Remote, err error) {
	lines := bufio.NewReader(cmd.InOrStdin())
	if cmp.Or(choice.Flags.URL, choice.Env.URL) == "" {
		if choice.Flags.URL = earlier.URL; earlier.URL != "" {
			choice.Flags.AllowHTTP = choice.Flags.AllowHTTP || earlier.AllowHTTP
		} else if choice.Flags.URL, err = askLine(cmd, lines, "Hub URL: "); err != nil {
			return r, fmt.Errorf("%w; give the hub's address, as in `stepwell login URL`", err)
		}
	}
	if _, r, err = new(remotes.Config).Resolve(choice); err != nil || r.Token != "" {
		return r, err
	}
	if r.Token, err = askHidden(cmd, lines, "Token for "+r.URL+": "); err != nil {
		return r, fmt.Errorf("%w; type or pipe in the token, or set STEPWELL_HUB_TOKEN", err)
	}
	return r, nil
}

var errNoAnswer = errors.New("no answer was given")

func askLine(cmd *cobra.Command, lines *bufio.Reader, prompt string) (string, error) {
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprint(cmd.ErrOrStderr(), prompt)
	}
	return awaitTyping(cmd, func() ([]byte, error) { return lines.ReadBytes('\n') })
}

func askHidden(cmd *cobra.Command, lines *bufio.Reader, prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	if !term.IsTerminal(fd) {
		return askLine(cmd, lines, prompt)
	}
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(cmd.ErrOrStderr(), prompt)
	text, err := awaitTyping(cmd, func() ([]byte, error) { return term.ReadPassword(fd) })
	fmt.Fprintln(cmd.ErrOrStderr())
	// An interrupt would otherwise leave the echo off.
	return text, errors.Join(err, term.Restore(fd, state))
}

// interruptible lets ctx end the wait for a read, which cannot itself be cancelled.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// awaitTyping reads an answer, unless the person interrupts.
func awaitTyping(cmd *cobra.Command, read func() ([]byte, error)) (string, error) {
	line, err := interruptible(cmd.Context(), read)
	switch text := strings.TrimSpace(string(line)); {
	case cmd.Context().Err() != nil:
		return "", exitCode(130, nil)
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case text != "":
		return text, nil
	}
	return "", errNoAnswer
}

func warnOfEnvironment(cmd *cobra.Command, settings app.Settings, chosen remotes.Remote) {
	if settings.HubURL != "" && !(remotes.Remote{URL: settings.HubURL}).At(chosen.URL) {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: STEPWELL_HUB_URL (or RUNYARD_HUB_URL, SMITHERS_HUB_URL or HUB_URL) names another hub, and wins while it is set")
	}
}

func logoutCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "logout",
		Short: "Forget the current remote, or the one that --remote names",
		Args:  takes(cobra.NoArgs),
		RunE: onRemotes(func(cmd *cobra.Command, saved *remotes.Config, _ app.Settings, _ []string) error {
			names := saved.Names()
			if name := cmp.Or(globalText(cmd, "remote"), saved.Current); !all && name != "" {
				names = []string{name}
			} else if !all || len(names) == 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "Not logged in.")
				return nil
			}
			return forgetRemotes(cmd, saved, names)
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "forget every remote")
	return cmd
}

func ownerTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "new-owner",
		Short:   "Make an owner's token and its digest, for a first deploy; nothing is stored",
		Example: `  eval "$(stepwell token new-owner)"`,
		Args:    takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			token := rand.Text() + rand.Text()
			if wantJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), jsonx.Must(struct {
					Token  string `json:"token"`
					SHA256 string `json:"sha256"`
				}{token, tokens.Digest(token)}))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "STEPWELL_TOKEN=%s\nSTEPWELL_TOKEN_SHA256=%s\n", token, tokens.Digest(token))
			fmt.Fprintln(cmd.ErrOrStderr(), "Keep the token: it is stored nowhere. The digest is the stack's TokenSha256.")
			return nil
		},
	}
}
