package simulation

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

const (
	ownInput   = "each task is sent its own input"
	ownResult  = "each result is its task's"
	oneChild   = "a child starts once, and ends with its parent"
	keepsWork  = "a retry keeps what was done"
	oneClaim   = "a task has one claim at a time"
	withinList = "a list keeps to its concurrency"
)

func (w *world) callsBy(run string) []call {
	return slices.DeleteFunc(slices.Clone(w.services.calls), func(c call) bool { return c.run != run })
}

// checkTasks is checkOnce for passes and items.
func (w *world) checkTasks(h *history) {
	first, keys, effects := map[task]call{}, map[string]task{}, map[task]int{}
	for _, c := range w.callsBy(h.id) {
		if c.tookEffect {
			effects[c.task]++
		}
		if earlier, ok := first[c.task]; !ok {
			first[c.task] = c
			w.checkInput(h, c.task, c.input)
		} else if earlier.key != c.key || earlier.input.Raw != c.input.Raw {
			w.fail(noRepeat, "run %s sent %s as %s %s, and as %s %s", h.id, c.task, earlier.key, earlier.input.Raw, c.key, c.input.Raw)
		}
		if other, ok := keys[c.key]; ok && other != c.task {
			w.fail(noRepeat, "run %s sent %s and %s with one key", h.id, other, c.task)
		}
		keys[c.key] = c.task
	}
	done, open := map[task]bool{}, map[task]bool{}
	for _, t := range h.turns {
		switch t.status {
		case "started":
			w.checkOpen(h, t.task, open)
		case "failed", "skipped":
			delete(open, t.task)
		case "completed", "gated":
			if delete(open, t.task); done[t.task] {
				w.fail(settlesOnce, "run %s completes %s again", h.id, t.task)
			}
			done[t.task] = true
			if t.step.calls() && (t.step.list == nil || t.item != whole) && effects[t.task] == 0 && h.escalated(t.step, "done") == 0 && !h.refusedFirst(t.task) {
				w.fail(nothingLost, "%s of run %s completed without its effect", t.task, h.id)
			}
			if !t.step.safeToRepeat() && effects[t.task] > 1+h.escalated(t.step, "retry") {
				w.fail(noRepeat, "%s of run %s took effect %d times", t.task, h.id, effects[t.task])
			}
			delete(effects, t.task)
		}
	}
	for t, n := range effects {
		if !t.step.safeToRepeat() && n > 1+h.escalated(t.step, "retry") {
			w.fail(noRepeat, "%s of run %s took effect %d times", t, h.id, n)
		}
	}
}

// refusedFirst reports whether a gate that asks first has ended its step with an answer alone.
func (h *history) refusedFirst(t task) bool {
	q := h.asked(t.step, t.pass, len(h.events))
	return q != nil && t.step.gate.first && !t.step.gate.goesAhead(q.choice)
}

func (w *world) checkOpen(h *history, t task, open map[task]bool) {
	if t.item == whole {
		return
	}
	open[t] = true
	n := 0
	for other := range open {
		if other.step == t.step {
			n++
		}
	}
	if n > t.step.list.concurrency {
		w.fail(withinList, "run %s has %d items under way with %s", h.id, n, t)
	}
}

// checkInput holds what a service or a child was sent against the outputs of the passes that stood when its task began.
func (w *world) checkInput(h *history, t task, input gjson.Result) {
	begun, ok := h.beginnings[t]
	if !ok {
		w.fail(ownInput, "run %s sent %s, which it never began", h.id, t)
		return
	}
	if t.item != whole && (t.item >= t.step.list.size || input.Get("item").Int() != itemAt(t.item)) {
		w.fail(ownInput, "run %s sent %s %s", h.id, t, input.Raw)
	}
	for _, need := range t.step.needs {
		if path := need.markPath(); path != "" {
			if want := w.output(h, need, begun.passes[need]).Get(path).Str; input.Get(need.name).Str != want {
				w.fail(ownInput, "run %s sent %s %s, and %s gave %q", h.id, t, input.Raw, need.name, want)
			}
		}
	}
}

// checkResults: each output was made for its task, in this run or one that it retries. A list's has every item once, in order.
func (w *world) checkResults(h *history) {
	for _, t := range h.turns {
		s := t.step
		if t.item != whole || !slices.Contains([]string{"completed", "gated", "kept"}, t.status) || s.kind == bareStep || s.kind == finalizerStep || s.wait != nil || h.refusedFirst(t.task) {
			continue
		}
		output := w.output(h, s, t.pass)
		if s.list == nil {
			w.checkResult(h, t.task, output)
			continue
		}
		if !output.Exists() {
			continue // It comes in pages.
		}
		results, failed := output.Get("results").Array(), output.Get("failed.#.index").Array()
		if len(results) != s.list.size || len(failed) > s.list.tolerated {
			w.fail(ownResult, "run %s completed %s, of %+v, with %s", h.id, t.task, *s.list, output.Raw)
		}
		for i, result := range results {
			if w.seen["results of items"]++; !slices.ContainsFunc(failed, func(index gjson.Result) bool { return index.Int() == int64(i) }) {
				w.checkResult(h, task{s, t.pass, i}, result)
			} else if result.Type != gjson.Null {
				w.fail(ownResult, "item %d of %s in run %s both failed and gave %s", i, t.task, h.id, result.Raw)
			}
		}
	}
}

func (w *world) checkResult(h *history, t task, output gjson.Result) {
	mark := output.Get("mark").Str
	for earlier := h; earlier != nil; earlier = earlier.parent {
		if mark == runnersMark || mark == "" && earlier.escalated(t.step, "done") > 0 {
			return
		}
	}
	made := w.drivers.made[mark]
	if t.step.kind == childStep && mark != "" {
		made = w.facts(mark).above
	}
	if made.task != t || !h.follows(made.run) {
		w.fail(ownResult, "%s of run %s has the result %s, which was made for %v", t, h.id, output.Raw, made.run)
	}
}

// follows reports whether the run is the one named, or a retry of it at any remove.
func (h *history) follows(run string) bool {
	return h != nil && (h.id == run || h.parent.follows(run))
}

// checkChildren: the children that a run has are those that it started, one for each attempt, and none outlasts it.
func (w *world) checkChildren(h *history, histories []*history) {
	count, succeeded := map[task]int{}, map[task]bool{}
	for _, child := range histories {
		t := child.above.task
		if child.above.run != h.id {
			continue
		}
		w.seen["child runs "+child.status]++
		if count[t]++; count[t] > t.step.attempts || !slices.ContainsFunc(h.turns, func(u turn) bool { return u.task == t && u.child == child.id }) {
			w.fail(oneChild, "%s of run %s has the child %s, as its number %d", t, h.id, child.id, count[t])
		}
		if child.status == "succeeded" && (succeeded[t] || !h.performed(t)) {
			w.fail(oneChild, "the child %s succeeded, and is not the result of %s in run %s", child.id, t, h.id)
		}
		succeeded[t] = succeeded[t] || child.status == "succeeded"
		if input := child.view.Get("input"); w.taskOf(t.step.name, input, "index") != t {
			w.fail(ownInput, "the child %s is for %s, and was sent %s", child.id, t, input.Raw)
		} else {
			w.checkInput(h, t, input)
		}
		if calls := w.callsBy(child.id); len(calls) > 0 && !child.lostAny() && slices.ContainsFunc(w.callsBy(h.id), func(c call) bool {
			return c.step.kind == finalizerStep && c.at < calls[len(calls)-1].at
		}) {
			w.fail(oneChild, "run %s cleaned up while its child %s was at work", h.id, child.id)
		}
	}
	for _, t := range h.turns {
		if t.step.kind == childStep && (t.step.list == nil || t.item != whole) && h.performed(t.task) && !succeeded[t.task] && !h.refusedFirst(t.task) {
			w.fail(oneChild, "%s of run %s completed, and no child of it succeeded", t.task, h.id)
		}
	}
}

// lostAny reports whether the run gave an attempt up, whose call may then arrive at any time.
func (h *history) lostAny() bool {
	return slices.ContainsFunc(h.turns, func(t turn) bool { return t.status == "lost" || t.code == "STEP_TIMEOUT" && t.step.calls() })
}

// checkRetry: unless it is told to, a retry performs no task that the run before it completed.
// Under the current version, that holds for the tasks that are unsafe to repeat.
func (w *world) checkRetry(h *history, all family) {
	if h.parent == nil || h.parent.status == "succeeded" {
		return
	}
	top := h
	for top.above.run != "" && (top.parent == nil || top.parent.above.run != top.above.run) {
		// A child starts afresh unless it is the work of the very run that is retried.
		if above := all[top.above.run]; top.above.step.reviewed() || top.parent == nil || above.parent == nil || above.parent.id != top.parent.above.run || above.parent.stoppedAbove(top.above.step) {
			return
		}
		top = all[top.above.run]
	}
	terms, known := w.drivers.retries[top.id]
	if terms.fromStep || !known && top.above.run == "" {
		return
	}
	if terms.current {
		w.seen["retries under the current version"]++
	}
	for _, c := range w.callsBy(h.id) {
		// An output that was not approved, or that asked for a pass too many, does not complete its step.
		void := c.step.reviewed() || c.step.loop != nil && h.parent.find(c.task, "failed") != nil || h.parent.refusedFirst(c.task) || h.parent.stoppedAbove(c.step)
		if c.step.kind != finalizerStep && !void && (!terms.current || !c.step.safeToRepeat()) && h.parent.find(c.task, "completed", "kept") != nil {
			w.fail(keepsWork, "run %s performed %s, which run %s had completed", h.id, c.task, h.parent.id)
		}
	}
}

// stoppedAbove reports whether the run's last question at a gate above the step got no go-ahead, which voids what was kept below it.
func (h *history) stoppedAbove(s *step) bool {
	last := map[string]*question{}
	for _, q := range h.questions {
		if q.kind != "escalation" {
			last[q.step] = q
		}
	}
	for gated := range s.ancestors() {
		if q := last[gated.name]; q != nil && !gated.gate.goesAhead(q.choice) {
			return true
		}
	}
	return false
}

// checkClaims: a task is claimed again only once the claim before was given back or has expired.
func (w *world) checkClaims() {
	for i, a := range w.drivers.claims {
		w.seen["claims from the pool"]++
		for _, b := range w.drivers.claims[:i] {
			if a.origin == b.origin && !a.released && !b.released && a.until.Sub(b.until).Abs() < 15*time.Minute {
				w.fail(oneClaim, "%s of run %s was claimed until %s, and until %s", a.task, a.run, b.until, a.until)
			}
		}
	}
}
