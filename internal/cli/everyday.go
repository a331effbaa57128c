package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

var (
	listHooks = declared{
		use: "list", short: "List the hooks that a run can select", tool: "list_hooks", flags: "workflow", paged: true,
		view: view{rows: "hookProfiles", columns: "slug name kind enabled readiness.status", none: "No hooks."},
	}
	listRunners = declared{
		use: "runners", short: "List runners, with their load and health", tool: "list_runners",
		view: view{rows: "runners", columns: "id name status health=health.state active=activeRuns capacity tags seen=lastHeartbeatAt", none: "No runners."},
	}
)

// catalogCommands list what runs can draw on.
func catalogCommands() []*cobra.Command {
	hook := group("hook", "Inspect the hooks that follow runs", commands(
		listHooks,
		declared{use: "describe HOOK", short: "Show a hook", tool: "get_hook", args: "hookSlug", view: view{of: "hookProfile"}},
		declared{use: "validate HOOK", short: "Check that a hook's secrets are set", tool: "validate_hook", args: "hookSlug", then: failUnless("ready", "true")},
	)...)
	return append(commands(
		catalogEntries("agents", "list_agents", "slug name version enabled description", ""),
		catalogEntries("skills", "list_skills", "slug name version enabled description", ""),
		catalogEntries("knowledge", "search_knowledge", "slug title type tags snippet", "query,q"),
		listRunners,
		declared{
			use: "repo", short: "List the repositories that runners work on", tool: "list_repo_options",
			view: view{rows: "options", columns: "value label default online", none: "No runner has a repository."},
		},
	), hook)
}

// catalogEntries lists one kind of entry, and shows one in full when it is named.
func catalogEntries(kind, tool, columns, flags string) declared {
	return declared{
		use: kind + " [SLUG]", short: "List the catalog's " + kind + ", or show one entry", tool: tool, args: "slug", flags: flags, paged: true,
		view: view{rows: kind, columns: columns, none: "No " + kind + ".", one: kind + ".0"},
	}
}

// adminCommands show how the hub itself is doing.
func adminCommands() []*cobra.Command {
	update := declared{use: "update", short: "Look for a newer release", tool: "get_update_status"}.command()
	update.AddCommand(declared{use: "apply", short: "Start updating the AWS stack", tool: "apply_update", flags: "tag"}.command())
	return append(commands(
		declared{
			use: "audit", short: "List who changed what", tool: "get_audit_log", paged: true,
			view: view{rows: "audit", columns: "time=createdAt actor action target detail", none: "Nothing has been changed."},
		},
		declared{
			use: "alerts", short: "List what went wrong with nobody watching", tool: "list_alerts", flags: "kind", paged: true,
			view: view{rows: "alerts", columns: "time=createdAt level kind title message", none: "No alerts."},
		},
		declared{use: "usage", short: "Sum the tokens and cost that models used", tool: "get_usage_summary", flags: "days", view: view{show: showUsageSummary}},
	), update)
}

func showUsageSummary(w io.Writer, reply gjson.Result) {
	var rows []gjson.Result
	add := func(name string, sum gjson.Result) {
		row := jsonx.Set(jsonx.Raw(sum.Raw), "for", jsonx.Must(name))
		rows = append(rows, gjson.ParseBytes(jsonx.Set(row, "cost", jsonx.Must(fmt.Sprintf("$%.4f", sum.Get("costMicros").Float()/1e6)))))
	}
	for _, part := range []struct{ prefix, path string }{{"model ", "usage.byModel"}, {"workflow ", "byWorkflow"}} {
		for name, sum := range reply.Get(part.path).ForEach {
			add(part.prefix+name.Str, sum)
		}
	}
	for _, day := range reply.Get("byDay").Array() {
		add(day.Get("date").Str, day)
	}
	add("the last "+count(int(reply.Get("days").Int()), "day"), reply.Get("usage"))
	writeTable(w, rows, "for calls tokens=totalTokens cost unpriced=unpricedCalls")
}

func preflightCommand() *cobra.Command {
	cmd := declared{
		use: "preflight WORKFLOW", short: "Check a run's input, and start nothing", tool: "preflight_workflow", args: "id",
		flags: "input,i where=executionMode runner-location work-item=workItemId pin=runnerId chain", prepare: addBudget,
		view: view{
			of: "negotiation", fields: "status questions blockers=blockers.#.message warnings=warnings.#.message suggestedDefaults",
			rows: "negotiation.checks", columns: "check=id status detail",
		},
		then: failUnless("negotiation.status", "ready"),
	}.command()
	cmd.Flags().Int64("max-tokens", 0, "the most tokens that models may use")
	cmd.Flags().Float64("max-cost", 0, "the most `dollars` that models may cost")
	return cmd
}

func addBudget(cmd *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
	if tokens, _ := cmd.Flags().GetInt64("max-tokens"); cmd.Flags().Changed("max-tokens") {
		args = setPath(args, "budget.maxTokens", jsonx.Must(tokens))
	}
	if dollars, _ := cmd.Flags().GetFloat64("max-cost"); cmd.Flags().Changed("max-cost") {
		if !(dollars > 0) || math.IsInf(dollars, 0) {
			return nil, usageError(cmd, errors.New("--max-cost must be a number of dollars above 0"))
		}
		args = setPath(args, "budget.maxCostMicros", jsonx.Raw(strconv.FormatFloat(dollars*1e6, 'f', 0, 64)))
	}
	return args, nil
}
