package simulation

import "slices"

const honestSuccess = "a success is one"

// checkOutcome: a run has not succeeded if a step failed that may not, or if an answer stopped all that came after its gate.
func (w *world) checkOutcome(h *history) {
	if h.status != "succeeded" {
		return
	}
	for _, s := range w.plan.steps {
		if h.outcome[s.name] == "failed" && !s.allowFailure && s.kind != finalizerStep {
			w.fail(honestSuccess, "run %s succeeded, and its step %s failed", h.id, s.name)
		}
		q := h.decision(s.name)
		if q == nil || s.gate == nil || s.gate.goesAhead(q.choice) {
			continue
		}
		ranAfter := func(later *step) bool {
			return later.ancestors()[s] && (h.completed(later) || h.outcome[later.name] != "skipped")
		}
		if !slices.ContainsFunc(w.plan.steps, ranAfter) {
			w.fail(honestSuccess, "run %s succeeded, and nothing ran after the %q at %s", h.id, q.choice, s.name)
		}
	}
}
