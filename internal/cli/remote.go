package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/cli/remotes"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// remoteRow is a remote without its token.
type remoteRow struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Current bool   `json:"current"`
}

func remotesCommand(name string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: "List the saved hubs", Args: takes(cobra.NoArgs),
		RunE: onRemotes(func(cmd *cobra.Command, saved *remotes.Config, _ app.Settings, _ []string) error {
			var list struct {
				Remotes []remoteRow `json:"remotes"`
			}
			for _, name := range saved.Names() {
				list.Remotes = append(list.Remotes, remoteRow{name, saved.Remotes[name].URL, name == saved.Current})
			}
			if wantJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), jsonx.Must(list))
			}
			if len(list.Remotes) == 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "No remotes. Add one with `stepwell login`.")
				return nil
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "\tNAME\tURL")
			for _, row := range list.Remotes {
				mark := ""
				if row.Current {
					mark = "*"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", mark, printable(row.Name), printable(row.URL))
			}
			return table.Flush()
		}),
	}
}

func savedRemoteNames(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	saved, _, err := loadRemotes()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return saved.Names(), cobra.ShellCompDirectiveNoFileComp
}

func useRemoteCommand() *cobra.Command {
	return &cobra.Command{
		Use: "use NAME", Short: "Make a saved hub current", Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: savedRemoteNames,
		RunE: onRemotes(func(cmd *cobra.Command, saved *remotes.Config, settings app.Settings, args []string) error {
			remote, err := saved.Get(args[0])
			if err != nil {
				return err
			}
			saved.Current = args[0]
			if err := saved.Save(); err != nil {
				return err
			}
			warnOfEnvironment(cmd, settings, remote)
			fmt.Fprintf(cmd.OutOrStdout(), "The current remote is %s (%s).\n", printable(args[0]), printable(remote.URL))
			return nil
		}),
	}
}

func removeRemoteCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME...", Short: "Forget saved hubs", Args: takes(cobra.MinimumNArgs(1)), ValidArgsFunction: savedRemoteNames,
		RunE: onRemotes(func(cmd *cobra.Command, saved *remotes.Config, _ app.Settings, names []string) error {
			return forgetRemotes(cmd, saved, names)
		}),
	}
}

func forgetRemotes(cmd *cobra.Command, saved *remotes.Config, names []string) error {
	for _, name := range names {
		if _, err := saved.Get(name); err != nil {
			return err
		}
		saved.Remove(name)
	}
	if err := saved.Save(); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Forgot %s. A token works until it is revoked.\n", printable(strings.Join(names, ", ")))
	if saved.Current == "" {
		fmt.Fprintln(cmd.OutOrStdout(), "No remote is current, so commands use the local store.")
	}
	return nil
}

// identity describes the caller in a reply of whoami.
func identity(me gjson.Result) string {
	return printable(fmt.Sprintf("%s (%s)", me.Get("token.name").Str, oneLine(me.Get("token.scopes"))))
}

func hubStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show which hub commands use, and as whom", Args: takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			me, err := h.Call(cmd.Context(), "whoami", nil)
			if err != nil {
				return fmt.Errorf("%s: %w", h, err)
			}
			isRemote := h.client != nil
			if wantJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), jsonx.Must(struct {
					Local  bool      `json:"local"`
					Remote string    `json:"remote,omitzero"`
					URL    string    `json:"url,omitzero"`
					Token  jsonx.Raw `json:"token"`
				}{!isRemote, h.remoteName, h.remote.URL, jsonx.Raw(me.Get("token").Raw)}))
			}
			label := "Store:"
			if isRemote {
				label = "Hub:  "
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s\nYou:   %s\n", label, h, identity(me))
			return nil
		}),
	}
}

func menuCommand() *cobra.Command {
	return &cobra.Command{
		Use: "menu", Short: "Show the workflows and tools that your token may use", Args: takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			menu, err := h.Call(cmd.Context(), "get_menu", nil)
			if err != nil {
				return err
			}
			if wantJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), jsonx.Raw(menu.Raw))
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(table, "Stepwell %s at %s\n\nWorkflows\n", printable(menu.Get("hub.version").Str), h)
			for _, w := range menu.Get("workflows").Array() {
				fmt.Fprintf(table, "  %s\t%s\n", printable(w.Get("id").Str), printable(w.Get("name").Str))
			}
			if menu.Get("moreWorkflows").Bool() {
				fmt.Fprintln(table, "  `stepwell workflow list` has the rest.")
			} else if !menu.Get("workflows.0").Exists() {
				fmt.Fprintln(table, "  None. Add one with `stepwell workflow register PATH`.")
			}
			fmt.Fprintln(table, "\nTools, for `stepwell call`")
			tools := menu.Get("tools").Map()
			for _, toolset := range slices.Sorted(maps.Keys(tools)) {
				fmt.Fprintf(table, "  %s\t%s\n", printable(toolset), printable(oneLine(tools[toolset])))
			}
			return table.Flush()
		}),
	}
}
