package simulation

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const nothingLost = "no acknowledged write is lost"

// checkAcknowledged: what a caller was told had been recorded, has been.
func (w *world) checkAcknowledged(histories []*history) {
	for _, a := range w.agents.acknowledged {
		w.seen["acknowledged answers"]++
		if got := w.ask("get_step_output", a.task.args(a.run)); got.Get("output.mark").Str != a.mark {
			w.fail(nothingLost, "%s of run %s acknowledged %q, and holds %s", a.task, a.run, a.mark, got.Raw)
		}
	}
	for _, v := range w.approvers.votes {
		if !v.acknowledged {
			continue
		}
		w.seen["acknowledged decisions"]++
		card := w.ask("get_approval", object{"approvalId": v.question}).Get("approval")
		voted := slices.ContainsFunc(card.Get("votes").Array(), func(cast gjson.Result) bool { return cast.Get("by").Str == v.by.name })
		if !voted && !strings.EqualFold(card.Get("choice").Str, v.choice) {
			w.fail(nothingLost, "%s was told that %q was recorded, and the card is %s", v.by.name, v.choice, card.Raw)
		}
	}
	for _, run := range w.operator.runs {
		if !slices.ContainsFunc(histories, func(h *history) bool { return h.id == run }) {
			w.t.Fatalf("seed %d: %s: run %s is not listed", w.seed, nothingLost, run)
		}
	}
}
