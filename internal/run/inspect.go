package run

import (
	"net/http"

	"github.com/stepwell/stepwell/internal/ops"
)

// Declare adds the operations that read a run's evidence.
func (s *Service) Declare(reg *ops.Registry) {
	s.declareSend(reg)
	ops.Add(reg, ops.Op[verifyIn, Verdict]{
		Spec: ops.Spec{
			Name: "verify_run", Description: "Recheck a run's hash-chained record. Keep headHash elsewhere to prove later that nothing was rewritten.",
			Method: http.MethodGet, Path: "/runs/{runId}/verify", Toolset: "runs",
		},
		Handle: s.verify,
	})
	ops.Add(reg, ops.Op[outputIn, outputOut]{
		Spec: ops.Spec{
			Name: "get_step_output", Description: "Read one step's output, or why it has none. A for_each's results come in pages.",
			Method: http.MethodGet, Path: "/runs/{runId}/steps/{step}", Toolset: "runs", Core: true,
		},
		Handle: s.stepOutput,
	})
	ops.Add(reg, ops.Op[exportIn, exportOut]{
		Spec: ops.Spec{
			Name: "export_run", Description: "Read one page of a run's export: its workflow, entries and large values, as JSON Lines. Join the pages' text into a file that `stepwell run verify` checks offline.",
			// Entries hold claim tokens and hooks' settings, which cannot be left out of what is hashed.
			Method: http.MethodGet, Path: "/runs/{runId}/export", Toolset: "runs", Scopes: ops.Admins,
		},
		Handle: export,
	})
}
