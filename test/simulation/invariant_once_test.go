package simulation

import (
	"strings"
	"time"
)

const (
	settlesOnce = "nothing happens twice"
	noRepeat    = "no unsafe effect is repeated"
)

// checkStarts: one request makes one run, and a schedule one for each time.
func (w *world) checkStarts(histories []*history) {
	firings := map[time.Time]bool{}
	for _, h := range histories {
		switch s := w.operator.starts[h.row.Get("title").Str]; {
		case h.view.Get("childOf").Exists():
		case h.parent != nil:
			w.seen["retries"]++
		case h.row.Get("origin.type").Str == "schedule":
			w.seen["scheduled runs"]++
			period := h.row.Get("createdAt").Time().Truncate(2 * time.Minute)
			if firings[period] {
				w.fail(settlesOnce, "the schedule fired twice for %s", period)
			}
			firings[period] = true
		case s == nil || s.run != h.id:
			w.fail(settlesOnce, "run %s was started, and its caller was told %+v", h.id, s)
		}
	}
	if w.operator.oneShot && len(firings) != 1 {
		w.fail(settlesOnce, "a schedule for one time fired %d times", len(firings))
	}
}

// checkOnce: nothing settles twice, and no unsafe effect is repeated unless a person said so.
func (w *world) checkOnce(h *history) {
	settled := map[string]bool{}
	for _, e := range h.events {
		what := "step " + e.step
		if e.status == "kept" && w.plan.step(e.step).gate != nil {
			continue // A retry may keep the output, and ask the gate again.
		}
		if strings.HasPrefix(e.kind, "run.") && e.kind == "run."+e.status {
			what = "itself"
		} else if !e.settles() {
			continue
		}
		if settled[what] {
			w.fail(settlesOnce, "run %s settles %s again", h.id, what)
		}
		settled[what] = true
	}
	effects, keys := map[*step]int{}, map[*step]string{}
	for _, c := range w.services.calls {
		if c.run != h.id {
			continue
		}
		if c.tookEffect {
			effects[c.step]++
		}
		if key, ok := keys[c.step]; ok && key != c.key || c.key == "" {
			w.fail(noRepeat, "run %s sent %s with the keys %q and %q", h.id, c.step.name, key, c.key)
		}
		keys[c.step] = c.key
	}
	for _, s := range w.plan.steps {
		if n := effects[s]; !s.safeToRepeat() && n > 1+h.escalated(s, "retry") {
			w.fail(noRepeat, "step %s of run %s took effect %d times", s.name, h.id, n)
		}
		// A gate that asks first can end its step with an answer alone.
		refused := s.gate != nil && s.gate.first && h.decision(s.name) != nil && !s.gate.goesAhead(h.decision(s.name).choice)
		if s.calls() && h.completed(s) && effects[s] == 0 && h.escalated(s, "done") == 0 && !refused {
			w.fail(nothingLost, "step %s of run %s completed without its effect", s.name, h.id)
		}
	}
}
