// Package views is how the hub's tools look at runs. It stores nothing: lists
// and counts come from bounded windows of the summaries, and events, timelines
// and logs are views of the journal, which event.go alone puts into words.
package views

import (
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/artifacts"
)

// Service reads runs. Its fields are set once, while wiring.
type Service struct {
	Runs      *run.Service
	Artifacts *artifacts.Service
	Approvals *approvals.Service
	// Version is the release that the menu names.
	Version string

	registry *ops.Registry
}

type runRef struct {
	RunID string `json:"runId" required:"true"`
}

func read(name, path, description string) ops.Spec {
	return ops.Spec{Name: name, Description: description, Method: http.MethodGet, Path: path, Toolset: "runs"}
}

func core(name, path, description string) ops.Spec {
	spec := read(name, path, description)
	spec.Core = true
	return spec
}

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	s.registry = reg

	menu := core("get_menu", "/menu", "See what this hub offers: its workflows, the usual order of calls, and the tools that are not listed.")
	menu.Toolset, menu.Scopes = "discovery", []ops.Scope{ops.API, ops.MCP, ops.Read}
	ops.Add(reg, ops.Op[struct{}, menuOut]{Spec: menu, Handle: s.menu})
	dashboard := read("get_dashboard", "/dashboard", "See counts of runs, the latest runs and the pending approvals.")
	dashboard.Toolset = "discovery"
	ops.Add(reg, ops.Op[struct{}, dashboardOut]{Spec: dashboard, Handle: s.dashboard})

	ops.Add(reg, ops.Op[listIn, listOut]{Spec: core("list_runs", "/runs", "List runs, newest first."), Handle: list})
	ops.Add(reg, ops.Op[attentionIn, attentionOut]{
		Spec: read("list_attention_runs", "/runs/attention", "List the runs that wait for a person, an agent or the operator, and the last day's failures."), Handle: attention,
	})
	ops.Add(reg, ops.Op[runRef, statusOut]{
		Spec: core("get_run_status", "/runs/{runId}", "Read a run: status, input, output, latest events and next actions."), Handle: s.status,
	})
	ops.Add(reg, ops.Op[waitIn, waitOut]{
		Spec: core("wait_for_run", "/runs/{runId}/wait", "Wait until a run ends, needs someone, or has news after since. Use it instead of polling."), Handle: s.wait,
	})
	ops.Add(reg, ops.Op[timelineIn, timelineOut]{
		Spec: core("get_run_timeline", "/runs/{runId}/timeline", "Read what happened in a run, oldest first."), Handle: s.timeline,
	})
	ops.Add(reg, ops.Op[runRef, handoffOut]{
		Spec: core("get_run_handoff", "/runs/{runId}/handoff", "Sum up a run in under 8 KB: outcome, decisions, outputs, artifacts and what to do next."), Handle: s.handoff,
	})
	ops.Add(reg, ops.Op[eventsIn, eventsOut]{
		Spec: read("get_run_events", "/runs/{runId}/events", "List a run's numbered events, oldest first."), Handle: s.events,
	})
	logs := read("get_run_logs", "/runs/{runId}/logs", "Read a run's events as text, one a line.")
	logs.Text = "text"
	ops.Add(reg, ops.Op[eventsIn, logsOut]{Spec: logs, Handle: s.logs})
	ops.Add(reg, ops.Op[runRef, diagnosticsOut]{
		Spec: read("get_run_diagnostics", "/runs/{runId}/diagnostics", "Learn why a run failed, stopped or cannot move."), Handle: s.diagnostics,
	})
	ops.Add(reg, ops.Op[runRef, flowOut]{
		Spec: read("get_run_flow", "/runs/{runId}/flow", "Read a run's steps as a graph, with where each stands."), Handle: s.flow,
	})
	ops.Add(reg, ops.Op[statsIn, statsOut]{
		Spec: read("get_workflow_stats", "/workflows/{workflow}/stats",
			"See how a workflow's runs have fared, in all and by day: success rate, duration, waiting for people, cost, and the steps that are slowest, fail most and are refused most."),
		Handle: s.workflowStats,
	})
}
