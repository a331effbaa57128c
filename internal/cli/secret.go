package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

func secretCommand() *cobra.Command {
	set := declared{
		use: "set KEY", short: "Store a secret, read from standard input or a hidden prompt", tool: "set_secret", args: "key", flags: "description,d",
		view: view{fields: "stored=secret.key note"}, prepare: addSecretValue,
		example: "  stepwell secret set GITHUB_TOKEN < token.txt",
	}.command()
	set.Args = takes(func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "=") {
			return errors.New("give only the key, and the value on standard input or at the prompt: other users can see arguments")
		}
		return cobra.ExactArgs(1)(cmd, args)
	})
	return group("secret", "Keep secrets for workflows", append(commands(
		declared{
			use: "list", short: "List secrets, without their values", tool: "list_secrets", paged: true,
			view: view{rows: "secrets", columns: "key description updated=updatedAt", none: "No secrets."},
		},
		declared{use: "delete KEY", short: "Delete a secret", tool: "delete_secret", args: "key", view: view{fields: "deleted=key"}},
	), set)...)
}

func addSecretValue(cmd *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
	text, err := readSecretValue(cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot read the value: %w", err)
	}
	// The last line break comes from echo or an editor.
	value := strings.TrimSuffix(strings.TrimSuffix(string(text), "\n"), "\r")
	switch {
	case value == "":
		return nil, errors.New("the value is empty; give it on standard input")
	case strings.ToValidUTF8(value, "") != value:
		return nil, errors.New("the value is not UTF-8 text; encode it first, for example as base64")
	}
	return jsonx.Set(args, "value", jsonx.Must(value)), nil
}

func readSecretValue(cmd *cobra.Command) ([]byte, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return io.ReadAll(io.LimitReader(cmd.InOrStdin(), ops.MaxRequestBytes))
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Value: ")
	defer fmt.Fprintln(cmd.ErrOrStderr())
	value, err := interruptible(cmd.Context(), func() ([]byte, error) { return term.ReadPassword(terminal) })
	// An interrupt would otherwise leave the echo off.
	return value, errors.Join(err, term.Restore(terminal, state))
}
