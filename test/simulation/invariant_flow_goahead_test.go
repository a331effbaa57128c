package simulation

import "slices"

// flowPermit is a go-ahead, as it applies to one task in one line of runs.
type flowPermit struct {
	decision *question
	line     string
	task     task
}

// checkFlowGoAheads holds each call against the gates above its task, in the passes that stood when
// it began, and so for the task that its run performs as a child, up to the outermost run and its hold.
func (w *world) checkFlowGoAheads(all family) {
	// A step's own retry may have its child do a task again, so a go-ahead is spent only for other runs than the one at the gate.
	spent := map[flowPermit]struct{ by, under *history }{}
	for _, c := range w.services.calls {
		by := all[c.run]
		for at := (origin{c.run, c.task}); at.run != ""; at = all[at.run].above {
			h := all[at.run]
			if hold := w.plan.hold; hold != nil && h.above.run == "" && !w.releases(hold, h.decision(""), c) {
				w.fail(goAhead, "run %s called %s, and nobody had let run %s start", by.id, c.task, h.id)
			}
			above := at.step.ancestors()
			for _, gated := range h.workflow.steps {
				if gated.gate == nil || !above[gated] && (gated != at.step || !gated.gate.first) {
					continue
				}
				q := h.standing(gated, h.beginnings[at.task])
				if !w.releases(gated.gate, q, c) {
					w.fail(goAhead, "run %s called %s, and the answer at %s of run %s was %+v", by.id, c.task, gated.name, h.id, q)
					continue
				}
				if h != by {
					w.seen["calls on a parent's go-ahead"]++
				} else if gated.gate.form && slices.Contains(c.step.needs, gated) {
					w.checkTicket(c, gated, q)
				}
				permit := flowPermit{q, by.line, c.task}
				if earlier := spent[permit]; earlier.by != nil && earlier.under != h && !by.straggles(c.step, earlier.by) {
					w.fail(onePerformance, "run %s called %s on the go-ahead at %s, on which run %s had completed it", by.id, c.task, gated.name, earlier.by.id)
				}
				if c.tookEffect && c.step.kind != finalizerStep && by.performed(c.task) {
					spent[permit] = struct{ by, under *history }{by, h}
				}
			}
		}
	}
}

// standing returns the decision at a gate that stood at a beginning, or nil. A retry may have taken it over.
func (h *history) standing(gated *step, at beginning) *question {
	pass := at.passes[gated]
	if q := h.asked(gated, pass, at.place); q != nil {
		if q.place > at.place {
			return nil
		}
		return q
	}
	if h.parent == nil || h.find(task{gated, pass, whole}, "kept", "cleared") == nil {
		return nil
	}
	return h.parent.standing(gated, beginning{len(h.parent.events), at.passes})
}

// checkTicket: the values of a form that a call is sent came with a vote for that very decision.
func (w *world) checkTicket(c call, gated *step, q *question) {
	w.seen["calls with a form's values"]++
	ticket := c.input.Get(gated.name + "_ticket").Str
	if (!q.expired || ticket != "") && !slices.ContainsFunc(w.approvers.votes, func(v *vote) bool { return v.question == q.id && v.ticket == ticket }) {
		w.fail(ownInput, "run %s sent %s the ticket %q, which nobody gave at %s", c.run, c.task, ticket, q.id)
	}
}
