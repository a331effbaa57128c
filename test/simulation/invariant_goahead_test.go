package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	goAhead        = "no effect without a go-ahead"
	onePerformance = "an approval covers one performance"
	peopleDecide   = "only those who may decide do"
)

// given returns the moment by which enough of the right people had sent a question's choice, if they ever had.
func (w *world) given(q *question) (moment int, ok bool) {
	terms := w.plan.terms(q.kind, q.step)
	if q.expired {
		return 0, q.choice == terms.fallback && q.closed.Sub(q.asked) >= gateSeconds*time.Second
	}
	people := map[string]bool{}
	for _, v := range w.approvers.votes {
		if v.question == q.id && strings.EqualFold(v.choice, q.choice) && terms.admits(v.by) {
			if people[v.by.name] = true; len(people) == terms.votesFor(q.choice) {
				return v.sent, true
			}
		}
	}
	return 0, false
}

// checkDecisions: each decision that the hub shows is one that people made, on the gate's own terms.
func (w *world) checkDecisions(h *history) {
	for _, q := range h.questions {
		terms := w.plan.terms(q.kind, q.step)
		if q.choice == "" || terms == nil {
			continue
		}
		if _, ok := w.given(q); !ok {
			w.fail(peopleDecide, "run %s shows %q at %q, which takes %d of %v or its expiry", h.id, q.choice, q.step, terms.votesFor(q.choice), terms.approvers)
		}
		switch {
		case terms == escalation:
			w.seen["escalations"]++
		case q.expired:
			w.seen["decisions by expiry"]++
		case !terms.goesAhead(q.choice):
			w.seen["decisions that are no go-ahead"]++
		case terms.quorum > 1:
			w.seen["decisions by a quorum"]++
		}
	}
}

// inForce returns the decision at a gate that stood when a run began a step, or nil. A retry
// takes one over with the gate's step, or to make the very call that the person was shown.
func (h *history) inForce(gated, s *step) *question {
	if q := h.gateOf(gated.name); q != nil {
		if q.choice != "" && (gated == s || q.place < h.began[s.name]) {
			return q
		}
		return nil
	}
	sameCall := func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(gated.prerequisites())), func(p *step) bool { return h.outcome[p.name] != "kept" })
	}
	switch {
	case h.parent == nil:
		return nil
	case h.outcome[gated.name] == "kept", gated.gate.first && (gated == s || h.completed(gated)) && sameCall():
		return h.parent.inForce(gated, gated)
	default:
		return nil
	}
}

// permit is a go-ahead, as it applies to one step.
type permit struct {
	decision *question
	step     *step
}

// checkGoAheads holds each call that reached a service against the hold and every gate above it.
func (w *world) checkGoAheads(histories []*history) {
	spent := map[permit]*history{}
	for _, c := range w.services.calls {
		h := histories[slices.IndexFunc(histories, func(h *history) bool { return h.id == c.run })]
		if hold := w.plan.hold; hold != nil && !w.releases(hold, h.decision(""), c) {
			w.fail(goAhead, "run %s called %s, and nobody had let it start", h.id, c.step.name)
		}
		above := c.step.ancestors()
		for _, gated := range w.plan.steps {
			if gated.gate == nil || !above[gated] && (gated != c.step || !gated.gate.first) {
				continue
			}
			q := h.inForce(gated, c.step)
			if !w.releases(gated.gate, q, c) {
				w.checkUnreleased(h, gated, q, c.step)
				continue
			}
			if w.seen["calls on a go-ahead"]++; h.question(q.id) == nil {
				w.seen["calls on an earlier run's go-ahead"]++
			}
			if earlier := spent[permit{q, c.step}]; earlier != nil && earlier != h && !h.straggles(c.step, earlier) {
				w.fail(onePerformance, "run %s called %s on the go-ahead at %s, on which run %s had completed it", h.id, c.step.name, gated.name, earlier.id)
			}
			if c.tookEffect && h.completed(c.step) {
				spent[permit{q, c.step}] = h
			}
		}
		if r := c.step.reads; r != nil {
			if q := h.inForce(r.gate, c.step); q == nil || !r.holds(q.choice) {
				w.fail(goAhead, "run %s called %s, whose condition the answer at %s does not meet: %+v", h.id, c.step.name, r.gate.name, q)
			}
		}
	}
}

// straggles reports whether the run lost an attempt at a step before the other began. The retry
// was then right to perform the step, and nothing in the hub can keep the lost call from arriving late.
func (h *history) straggles(s *step, other *history) bool {
	return slices.Contains(h.events, event{"workflow.step", s.name, "lost"}) && !h.row.Get("createdAt").Time().After(other.row.Get("createdAt").Time())
}

// releases reports whether a decision is a go-ahead that people had given by the time of the call.
func (w *world) releases(terms *gate, q *question, c call) bool {
	if q == nil || !terms.goesAhead(q.choice) {
		return false
	}
	moment, ok := w.given(q)
	return ok && moment < c.at
}

// checkUnreleased judges a call that was made with no go-ahead at a gate above it. That is right if the step
// did not have to wait for the gate, or if each path from the gate passes a condition that reads the answer.
func (w *world) checkUnreleased(h *history, gated *step, q *question, s *step) {
	switch {
	case q == nil && (gated == s || s.prerequisites()[gated]):
		w.fail(goAhead, "run %s called %s, and nobody had answered at %s", h.id, s.name, gated.name)
	case q != nil && (gated == s || s.blindTo(gated)):
		w.fail(goAhead, "run %s called %s, and the answer at %s was %q", h.id, s.name, gated.name, q.choice)
	}
}
