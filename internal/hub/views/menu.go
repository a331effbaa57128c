package views

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	menuWorkflows     = 20
	menuWorkflowBytes = 3 << 10
)

type menuOut struct {
	Product string `json:"product"`
	Hub     struct {
		Version string `json:"version"`
		URL     string `json:"url,omitzero"`
	} `json:"hub"`
	Discovery        []string `json:"discovery"`
	RecommendedFlow  []string `json:"recommendedFlow"`
	ExecutionModes   []string `json:"executionModes"`
	RunInputGuidance string   `json:"runInputGuidance"`
	// Tools has, by toolset, the tools that the caller's scopes allow.
	Tools         map[string][]string `json:"tools"`
	Scopes        []ops.Scope         `json:"scopes"`
	Workflows     []menuWorkflow      `json:"workflows"`
	MoreWorkflows bool                `json:"moreWorkflows,omitzero"`
	Pool          Pool                `json:"pool"`
}

type menuWorkflow struct {
	ID          string `json:"id"`
	Slug        string `json:"slug"`
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
}

func (s *Service) menu(ctx context.Context, call *ops.Call, _ *struct{}) (out *menuOut, err error) {
	out = &menuOut{
		Product: "Stepwell",
		Discovery: []string{
			"tools names every tool that your token may call, by toolset. Calls to tools that tools/list leaves out work too.",
			"To list more, add ?toolsets=all (or names, such as ?toolsets=runs,schedules) to the MCP address, or start stepwell mcp with --toolsets.",
			"list_workflows pages through all workflows. /openapi.json gives every tool's arguments.",
		},
		RecommendedFlow: []string{
			"preflight_workflow: check the input, and ask the user its questions.",
			"run_workflow: start the run, with a new idempotencyKey.",
			"wait_for_run or get_run_timeline: follow it. Answer agent steps through next_actions.",
			"approve_run, reject_run or request_changes_run: relay a person's decision, if your token has the approvals scope. Never decide for them.",
			"get_run_handoff: read the outcome.",
			"download_artifact: fetch its files.",
		},
		ExecutionModes:   []string{"auto", "local", "remote"},
		RunInputGuidance: "input must fit the workflow's inputSchema (describe_workflow). Add a short title for people, and never a secret's value.",
		Tools:            map[string][]string{}, Scopes: call.Caller.Scopes,
	}
	out.Hub.Version, out.Hub.URL = s.Version, call.BaseURL
	for _, op := range s.registry.All() {
		if op.NoTool == "" && op.Admits(call.Caller) {
			out.Tools[op.Toolset] = append(out.Tools[op.Toolset], op.Name)
		}
	}
	if out.Workflows, out.MoreWorkflows, err = s.firstWorkflows(ctx, call); err != nil {
		return nil, err
	}
	out.Pool, err = readPool(ctx, call, poolWindow)
	return out, err
}

// firstWorkflows goes through list_workflows, so that the menu shows a caller exactly what that would.
func (s *Service) firstWorkflows(ctx context.Context, call *ops.Call) (list []menuWorkflow, more bool, err error) {
	reply, err := s.registry.Invoke(ctx, call.Origin, "list_workflows", jsonx.Set(nil, "limit", jsonx.Must(menuWorkflows)))
	if err != nil {
		return nil, false, err
	}
	var page struct {
		Workflows []menuWorkflow `json:"workflows"`
		ops.Paged
	}
	if err := jsonx.Unmarshal(reply, &page); err != nil {
		return nil, false, err
	}
	for i, w := range page.Workflows {
		page.Workflows[i] = menuWorkflow{w.ID, w.ID, shorten.InJSON(w.Name, nameBytes), shorten.InJSON(w.Description, scalarBytes)}
	}
	list, _ = fit(page.Workflows, menuWorkflowBytes)
	return list, page.NextCursor != "" || len(list) < len(page.Workflows), nil
}
