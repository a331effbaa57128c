package simulation

import (
	"slices"
	"time"
)

const (
	noEventLost = "no event is lost, or taken twice"
	onTime      = "nothing ends early or starts late"
)

// checkWaits: a wait takes the oldest letter for it that no wait of its line has taken, and times out only if there is none.
func (w *world) checkWaits(h *history, histories []*history) {
	taken := map[string]bool{}
	for _, opened := range h.turns {
		s := opened.step
		if s.wait == nil || h.find(opened.task, "waiting") == nil || h.find(opened.task, "waiting").place != opened.place {
			continue
		}
		end, until := h.find(opened.task, "completed", "failed"), opened.at.Add(time.Duration(s.wait.seconds)*time.Second)
		if end == nil {
			continue
		}
		var took *letter
		if mark := w.output(h, s, opened.pass).Get("payload.mark").Str; mark != "" {
			i := slices.IndexFunc(w.senders.letters, func(l *letter) bool { return l.mark == mark })
			if took = w.senders.letters[i]; taken[mark] || !w.meantFor(took, h, opened.task) {
				w.fail(noEventLost, "%s of run %s took %+v; taken before: %t", opened.task, h.id, *took, taken[mark])
			}
			if taken[mark] = true; took.acknowledged > 0 && end.place-opened.place < 3 && !took.heardAt.After(opened.at) && end.at.Equal(opened.at) {
				w.seen["letters taken as the wait opened"]++
			}
			w.seen["waits ended by "+string(s.wait.kind)]++
		} else if w.seen["waits ended by time"]++; s.wait.seconds == 0 || end.at.Before(until) {
			w.fail(onTime, "%s of run %s ended at %s with nothing, and was to wait until %s", opened.task, h.id, end.at, until)
		}
		for _, l := range w.senders.letters {
			older := took == nil && l.heardAt.Before(until) || took != nil && l.acknowledged < took.sent
			if older && l.acknowledged > 0 && w.owedTo(l, h, opened) && !w.takenInLine(l, h, histories) {
				w.fail(noEventLost, "%s of run %s passed over %+v, and took %+v", opened.task, h.id, *l, took)
			}
		}
	}
}

// meantFor reports whether a wait may take a letter.
func (w *world) meantFor(l *letter, h *history, t task) bool {
	switch {
	case l.step != t.step:
		return false
	case l.key != "":
		return l.key == h.key && (l.acknowledged == 0 || !l.heardAt.Before(h.first().row.Get("createdAt").Time()))
	case t.step.wait.kind == callback:
		return l.pass == t.pass && w.facts(l.run).line == h.line
	default:
		return h.follows(l.run)
	}
}

// owedTo reports whether a wait must get a letter, unless another has.
func (w *world) owedTo(l *letter, h *history, opened turn) bool {
	switch {
	case !w.meantFor(l, h, opened.task):
		return false
	case l.key != "":
		return l.sent > w.operator.heardOf[h.line] && opened.at.Sub(l.sentAt) < 24*time.Hour
	case l.step.wait.kind == callback:
		// An address follows the latest retry, and a loop that starts afresh hands it out again.
		return l.run == h.id && !w.retried(h)
	default:
		return true
	}
}

func (w *world) retried(h *history) bool {
	return slices.ContainsFunc(w.operator.runs, func(run string) bool { return run != h.id && w.facts(run).line == h.line && !h.follows(run) })
}

func (h *history) first() *history {
	if h.parent == nil {
		return h
	}
	return h.parent.first()
}

func (w *world) takenInLine(l *letter, h *history, histories []*history) bool {
	return slices.ContainsFunc(histories, func(other *history) bool {
		return other.line == h.line && slices.ContainsFunc(other.turns, func(t turn) bool {
			return t.step == l.step && t.status == "completed" && w.output(other, t.step, t.pass).Get("payload.mark").Str == l.mark
		})
	})
}

// checkTimeout: a run times out no sooner than its workflow says, and starts nothing but finalizers after that.
func (w *world) checkTimeout(h *history) {
	limit := h.view.Get("startedAt").Time().Add(time.Duration(h.workflow.timeout) * time.Second)
	if h.workflow.timeout == 0 || !h.view.Get("startedAt").Exists() {
		return
	}
	if h.status == "timed_out" && h.view.Get("completedAt").Time().Before(limit) && !slices.ContainsFunc(h.turns, func(t turn) bool { return t.status == "failed" }) {
		w.fail(onTime, "run %s timed out before %s", h.id, limit)
	}
	for _, t := range h.turns {
		if t.status == "started" && t.step.kind != finalizerStep && t.at.After(limit) {
			w.fail(onTime, "run %s started %s at %s, past its timeout at %s", h.id, t.task, t.at, limit)
		}
	}
}
