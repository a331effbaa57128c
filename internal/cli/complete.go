package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// completionTimeout bounds how long a Tab key waits for a hub.
const completionTimeout = 2 * time.Second

// idSources says where the values of an argument are listed: the tool, its rows, and each row's value and hint.
var idSources = map[string]struct{ tool, rows, value, hint string }{
	"workflow":   {"list_workflows", "workflows", "id", "name"},
	"runId":      {"list_runs", "runs", "id", "status"},
	"approvalId": {"list_pending_approvals", "approvals", "id", "title"},
	"scheduleId": {"list_schedules", "schedules", "id", "name"},
	"tokenId":    {"list_tokens", "tokens", "id", "name"},
	"key":        {"list_secrets", "secrets", "key", "description"},
	"variable":   {"list_vars", "vars", "key", "value"},
	"workItemId": {"list_factory_items", "workItems", "id", "title"},
	"boardSlug":  {"list_boards", "boards", "slug", "title"},
	"hookSlug":   {"list_hooks", "hooks", "slug", "name"},
}

func (d declared) completeArgument(cmd *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	names := strings.Fields(d.args)
	if len(given) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if strings.Fields(d.use)[len(given)+1] == "WORKFLOW" {
		return completeIDs(cmd, "workflow")
	}
	return complete(cmd, d.tool, names[len(given)])
}

// complete offers an argument's choices, files for a document, or the ids that the hub has.
func complete(cmd *cobra.Command, tool, argument string) ([]string, cobra.ShellCompDirective) {
	p, _ := findParameter(tool, argument)
	switch {
	case p.kind == "object":
		return nil, cobra.ShellCompDirectiveDefault
	case p.choices != nil:
		return p.choices, cobra.ShellCompDirectiveNoFileComp
	case argument == "key" && strings.HasSuffix(tool, "_var"):
		argument = "variable"
	}
	return completeIDs(cmd, argument)
}

// completeIDs offers nothing when the hub does not answer, as a shell has no place for an error.
func completeIDs(cmd *cobra.Command, argument string) (ids []string, _ cobra.ShellCompDirective) {
	source, ok := idSources[argument]
	if !ok {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	h, err := connect(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer h.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	reply, _ := h.Call(ctx, source.tool, jsonx.Raw("{}"))
	for _, row := range reply.Get(source.rows).Array() {
		ids = append(ids, printable(row.Get(source.value).Str)+"\t"+cell(row.Get(source.hint)))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
