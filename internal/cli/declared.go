package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// declared is a command that is one call of a tool. It holds only names. Types,
// help texts and choices come from the tool, and only for the command in use.
type declared struct {
	// use is cobra's: the name, then a word for each positional argument, in [] if it is optional.
	use, short, example string
	tool                string
	// args names the tool's argument for each positional one, separated by spaces.
	args string
	// flags and switches are separated by spaces, each as name[,letter][=argument].
	// The argument is by default the name in camel case; a.b is a member of an object.
	flags, switches string
	view
	// prepare may change the arguments before the call. It can read flags added to the command.
	prepare func(cmd *cobra.Command, h *hub, args jsonx.Raw) (jsonx.Raw, error)
	// then runs once the reply is printed, and may fail the command.
	then func(cmd *cobra.Command, h *hub, reply gjson.Result) error
	// paged gives a list --limit, --cursor and --all.
	paged bool
}

// commands builds the commands of a group.
func commands(list ...declared) (built []*cobra.Command) {
	for _, d := range list {
		built = append(built, d.command())
	}
	return built
}

// alias builds the command under another name, which help leaves out.
func (d declared) alias(name string) *cobra.Command { return hidden(name, d.command()) }

// hidden renames a command that has just been built, and keeps it out of help.
func hidden(name string, cmd *cobra.Command) *cobra.Command {
	cmd.Use, cmd.Hidden = name+strings.TrimPrefix(cmd.Use, cmd.Name()), true
	return cmd
}

func (d declared) command() *cobra.Command {
	most := len(strings.Fields(d.args))
	cmd := &cobra.Command{
		Use: d.use, Short: d.short, Example: d.example, RunE: d.run,
		Args:              takes(cobra.RangeArgs(most-strings.Count(d.use, "["), most)),
		ValidArgsFunction: d.completeArgument,
	}
	for _, f := range parseFlags(d.flags) {
		cmd.Flags().StringP(f.name, f.letter, "", "")
		// This fails only for a flag that is missing or already has a function.
		_ = cmd.RegisterFlagCompletionFunc(f.name, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return complete(cmd, d.tool, f.argument)
		})
	}
	for _, f := range parseFlags(d.switches) {
		cmd.Flags().BoolP(f.name, f.letter, false, "")
	}
	if d.paged {
		cmd.Flags().Int("limit", 0, "show at most this many")
		cmd.Flags().String("cursor", "", "go on where an earlier list ended")
		cmd.Flags().Bool("all", false, "show every page")
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		d.explainFlags(cmd)
		cmd.Root().HelpFunc()(cmd, args)
	})
	return cmd
}

func (d declared) run(cmd *cobra.Command, positional []string) error {
	args, err := d.arguments(cmd, positional)
	if err != nil {
		return err
	}
	h, err := connect(cmd)
	if err != nil {
		return err
	}
	defer h.Close()
	if d.prepare != nil {
		if args, err = d.prepare(cmd, h, args); err != nil {
			return err
		}
	}
	var reply gjson.Result
	if d.paged {
		reply, err = d.pages(cmd, h, args)
	} else {
		reply, err = h.Call(cmd.Context(), d.tool, args)
	}
	if err != nil {
		return err
	}
	if err := d.print(cmd, reply); err != nil || d.then == nil {
		return err
	}
	return d.then(cmd, h, reply)
}

// pages reads as much of a list as the flags ask for.
func (d declared) pages(cmd *cobra.Command, h *hub, args jsonx.Raw) (gjson.Result, error) {
	limit, _ := cmd.Flags().GetInt("limit")
	all, _ := cmd.Flags().GetBool("all")
	if cursor, _ := cmd.Flags().GetString("cursor"); cursor != "" {
		args = jsonx.Set(args, "cursor", jsonx.Must(cursor))
	}
	switch {
	case cmd.Flags().Changed("limit") && (all || limit < 1):
		return gjson.Result{}, usageError(cmd, errors.New("give either --all or a --limit of 1 or more"))
	case all || limit > 0:
		return readList(cmd.Context(), h, d.tool, d.rows, args, limit)
	}
	return h.Call(cmd.Context(), d.tool, args)
}

// readList joins pages until it has limit rows, or all of them if limit is 0.
// The result is the last page's reply with every row in its member rows.
func readList(ctx context.Context, h *hub, tool, rows string, args jsonx.Raw, limit int) (gjson.Result, error) {
	joined := []jsonx.Raw{}
	for {
		size := ops.MaxPage
		if limit > 0 {
			size = min(size, limit-len(joined))
		}
		reply, err := h.Call(ctx, tool, jsonx.Set(args, "limit", jsonx.Must(size)))
		if err != nil {
			return reply, err
		}
		for _, row := range reply.Get(rows).Array() {
			joined = append(joined, jsonx.Raw(row.Raw))
		}
		next := reply.Get("nextCursor").Str
		if next == "" || limit > 0 && len(joined) >= limit {
			return gjson.ParseBytes(jsonx.Set(jsonx.Raw(reply.Raw), rows, jsonx.Must(joined))), nil
		}
		args = jsonx.Set(args, "cursor", jsonx.Must(next))
	}
}

// arguments turns the command line into the tool's arguments.
func (d declared) arguments(cmd *cobra.Command, positional []string) (jsonx.Raw, error) {
	args := jsonx.Raw("{}")
	add := func(label, path, text string) error {
		p, err := findParameter(d.tool, path)
		if err != nil {
			return err
		}
		value, err := p.parse(cmd.InOrStdin(), text)
		if err != nil {
			return usageError(cmd, fmt.Errorf("%s: %w", label, err))
		}
		args = setPath(args, path, value)
		return nil
	}
	for i, text := range positional {
		if err := add(strings.Fields(d.use)[i+1], strings.Fields(d.args)[i], text); err != nil {
			return nil, err
		}
	}
	for _, f := range parseFlags(d.flags + " " + d.switches) {
		if given := cmd.Flags().Lookup(f.name); given.Changed {
			if err := add("--"+f.name, f.argument, given.Value.String()); err != nil {
				return nil, err
			}
		}
	}
	return args, nil
}

func setPath(object jsonx.Raw, path string, value jsonx.Raw) jsonx.Raw {
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		value = setPath(jsonx.Raw(cmp.Or(string(jsonx.Member(object, name)), "{}")), rest, value)
	}
	return jsonx.Set(object, name, value)
}

func (d declared) explainFlags(cmd *cobra.Command) {
	for _, f := range parseFlags(d.flags + " " + d.switches) {
		if p, err := findParameter(d.tool, f.argument); err == nil {
			flag := cmd.Flags().Lookup(f.name)
			flag.Usage = cmp.Or(flag.Usage, p.usage(strings.ReplaceAll(f.name, "-", " ")))
		}
	}
}

type declaredFlag struct{ name, letter, argument string }

func parseFlags(list string) (flags []declaredFlag) {
	for word := range strings.FieldsSeq(list) {
		names, argument, _ := strings.Cut(word, "=")
		name, letter, _ := strings.Cut(names, ",")
		words := strings.Split(name, "-")
		for i := 1; i < len(words); i++ {
			words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
		}
		flags = append(flags, declaredFlag{name, letter, cmp.Or(argument, strings.Join(words, ""))})
	}
	return flags
}

// withDefaults is a prepare that adds the members of a JSON object which the command line leaves out.
func withDefaults(object string) func(*cobra.Command, *hub, jsonx.Raw) (jsonx.Raw, error) {
	return func(_ *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
		return jsonx.Merge(jsonx.Raw(object), args), nil
	}
}

// failUnless is a then that makes a check's answer the exit code.
func failUnless(path, want string) func(*cobra.Command, *hub, gjson.Result) error {
	return func(_ *cobra.Command, _ *hub, reply gjson.Result) error {
		if reply.Get(path).String() != want {
			return errReported
		}
		return nil
	}
}
