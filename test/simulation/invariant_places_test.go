package simulation

import "github.com/tidwall/gjson"

const withinLimit = "no limit is passed, and no place left taken"

// lane is the runs that share places.
type lane struct {
	workflow *workflow
	key      string
}

// checkPlaces: once nothing is due, only open runs have places, and a run is queued only if none is free.
func (w *world) checkPlaces(rows []gjson.Result) {
	taken, queued := map[lane]int{}, map[lane]string{}
	for _, row := range rows {
		run := row.Get("id").Str
		f, over := w.facts(run), row.Get("completedAt").Exists()
		if above := f.above.run; above != "" && !over && w.state(above).Get("terminal_state").Bool() {
			w.fail(oneChild, "run %s is open, its parent has ended, and nothing is due", run)
		}
		if f.workflow.limit == 0 {
			continue
		}
		place, l := w.ask("get_run_status", object{"runId": run}).Get("run.concurrency.place").Str, lane{f.workflow, f.key}
		switch {
		case over && (place == "taken" || place == "queued"):
			w.fail(withinLimit, "run %s has ended, and its place is %s", run, place)
		case place == "queued":
			queued[l] = run
			w.seen["runs queued for a place"]++
		case place == "taken":
			if taken[l]++; taken[l] > f.workflow.limit {
				w.fail(withinLimit, "%d runs of %s have a place, with run %s", taken[l], f.workflow.id, run)
			}
		}
	}
	for l, run := range queued {
		if taken[l] < l.workflow.limit {
			w.fail(withinLimit, "run %s is queued, %d of %d places are taken, and nothing is due", run, taken[l], l.workflow.limit)
		}
	}
}

// checkOverlap: as the services saw it, no more runs were ever between their first call and their last than the limit.
func (w *world) checkOverlap(histories []*history) {
	type span struct{ first, last int }
	spans := map[lane][]span{}
	for _, h := range histories {
		if calls := w.callsBy(h.id); h.workflow.limit > 0 && len(calls) > 0 && !h.lostAny() {
			l := lane{h.workflow, h.key}
			spans[l] = append(spans[l], span{calls[0].at, calls[len(calls)-1].at})
		}
	}
	for l, all := range spans {
		for _, a := range all {
			n := 0
			for _, b := range all {
				if b.first <= a.first && a.first <= b.last {
					n++
				}
			}
			if n > l.workflow.limit {
				w.fail(withinLimit, "%d runs of %s with the key %q were at work at once", n, l.workflow.id, l.key)
			}
		}
	}
}
