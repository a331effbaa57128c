package simulation

import "slices"

const (
	canEnd       = "every run can end"
	canCancel    = "every run can be cancelled"
	nothingOwing = "nothing owed is forgotten"
)

// checkCancelling cancels some runs as the storm left them, with their leases, questions and timers.
func (w *world) checkCancelling() {
	for _, run := range w.openRuns() {
		if w.oneIn(5) {
			w.mustCancel(run)
		}
	}
}

func (w *world) mustCancel(run string) {
	if w.state(run); w.operator.ended[run] {
		return
	}
	w.seen["cancellations checked"]++
	w.submit(&request{tool: "cancel_run", args: object{"runId": run}}, caller.drives)
	w.finishTasks()
	if state := w.state(run); !w.operator.ended[run] {
		w.fail(canCancel, "run %s is %s after cancel_run", run, state.Get("run_phase").Str)
	}
}

// checkRest: once nothing is due, each run has ended or waits for a caller, and no call is left under way.
func (w *world) checkRest() {
	rows, awaited := w.listRuns(), []string{"person", "agent", "pool"}
	if w.plan.isFlow() {
		w.checkPlaces(rows)
		awaited = append(awaited, "event", "timer", "concurrency")
	}
	for _, row := range rows {
		run := row.Get("id").Str
		flow := w.ask("get_run_flow", object{"runId": run})
		waitsFor := flow.Get("waitingFor").Str
		if !row.Get("completedAt").Exists() && !slices.Contains(awaited, waitsFor) {
			w.fail(nothingOwing, "run %s is %s and waits for %q, and nothing is due", run, flow.Get("status").Str, waitsFor)
		}
		for _, node := range flow.Get("nodes").Array() {
			status, over := node.Get("status").Str, row.Get("completedAt").Exists() && node.Get("kind").Str != "finalizer"
			if status == "running" && !node.Get("items").Exists() && !node.Get("childRunId").Exists() || over && !slices.Contains([]string{"completed", "failed", "skipped"}, status) {
				w.fail(nothingOwing, "run %s leaves step %s %s, and nothing is due", run, node.Get("id").Str, status)
			}
		}
	}
}

// checkEnding cancels some of the runs that wait, and has callers do what the others ask until they end.
func (w *world) checkEnding() {
	w.checkCancelling()
	if w.plan.isFlow() {
		w.mustAllEnd()
	}
	for _, run := range w.openRuns() {
		w.mustEnd(run)
	}
	w.rest()
	w.checkRest()
}

func (w *world) mustEnd(run string) {
	version, still := int64(-1), 0
	for turn := 0; turn < w.patience() && still < 5; turn++ {
		state := w.state(run)
		if w.operator.ended[run] {
			return
		}
		if still++; state.Get("run_version").Int() > version {
			version, still = state.Get("run_version").Int(), 0
		}
		if w.help(state) {
			w.drain()
		} else if w.drain(); !w.exhaustRunners() {
			w.wake()
		}
	}
	w.fail(canEnd, "run %s does not, whatever callers do: %s", run, w.ask("get_run_diagnostics", object{"runId": run}).Raw)
	w.mustCancel(run)
}

// checkFinalizers: those that match a run's ending have run, and no other. A run that was abandoned, or never let start, has none.
func (w *world) checkFinalizers(h *history) {
	phase := h.view.Get("run_phase").Str
	outcomes := map[string][]string{"completed": {"complete", "always"}, "failed": {"fail", "always"}, "aborted": {"abort", "always"}}[phase]
	if phase == "completed" && slices.ContainsFunc(w.plan.steps, func(s *step) bool { return s.kind != finalizerStep && h.outcome[s.name] == "failed" }) {
		outcomes = append(outcomes, "completed_with_failed_steps")
	}
	if q := h.decision(""); w.plan.hold != nil && !h.view.Get("childOf").Exists() && (q == nil || !w.plan.hold.goesAhead(q.choice)) {
		outcomes = nil
	}
	if h.view.Get("concurrency").Exists() && !slices.Contains(h.events, event{kind: "run.started"}) {
		outcomes = nil
	}
	for _, s := range w.plan.stepsOf(h) {
		if _, ran := h.began[s.name]; s.kind == finalizerStep && ran != slices.Contains(outcomes, s.onOutcome) {
			w.fail(nothingOwing, "run %s ended as %s; its finalizer for %q ran: %t", h.id, phase, s.onOutcome, ran)
		}
	}
}
