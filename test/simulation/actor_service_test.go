package simulation

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// services are what steps call and what deliveries are sent to. They remember all that reached them.
type services struct {
	calls      []call
	deliveries []delivery
	// hanging, while it is set, holds every call of a step until it is closed. hung counts those.
	hanging chan struct{}
	hung    int
}

type call struct {
	run string
	task
	input gjson.Result
	key   string
	at    int
	// tookEffect is false for a call that the service turned away.
	tookEffect bool
}

type delivery struct {
	run, kind, key string
	accepted       bool
}

// result is a service's reply: an output, a failure, or a reason to stop the run.
type result struct {
	output         object
	failure, abort string
	retryable      bool
}

// serve answers a step's call. Services know the secret, and may repeat it anywhere.
func (w *world) serve(run, stepName, key string, input []byte) (r result) {
	w.checkSent(run, stepName, input)
	s := w.plan.step(stepName)
	switch {
	case s.temper == broken, s.temper == moody && w.oneIn(2):
		r.failure = "It does not work. " + w.remark()
	case s.temper == flaky && w.oneIn(2):
		r.failure, r.retryable = "Not now. "+w.remark(), true
	case s.temper == vetoing:
		r.abort = "Vetoed. " + w.remark()
	case w.oneIn(30):
		r.output = object{"ok": true, "bulk": bulk + w.remark()}
	case w.oneIn(8 + len(w.plan.steps)):
		r.output = object{"ok": true, "note": w.careless()}
	default:
		r.output = object{"ok": true, "note": "Done."}
	}
	c := call{run, task{s, 0, whole}, gjson.ParseBytes(input), key, w.moment(), r.output != nil}
	if w.plan.isFlow() && s.kind != finalizerStep {
		c.task = w.taskOf(stepName, c.input, "index")
	}
	if w.services.calls = append(w.services.calls, c); w.plan.isFlow() && c.tookEffect {
		r.output["mark"], r.output["again"] = w.mark(run, c.task), w.oneIn(2)
	}
	if s.handsOut != nil {
		if w.takeAddress(c); c.tookEffect && w.oneIn(8) {
			r.output["note"] = "Will call " + c.input.Get("address").Str
		}
	}
	return r
}

// receive answers a notice, a hook or a response.
func (w *world) receive(run, kind, key string) result {
	d := delivery{run, kind, key, !w.strikes("receiver down")}
	if w.services.deliveries = append(w.services.deliveries, d); !d.accepted {
		return result{failure: "The receiver answered HTTP 503.", retryable: true}
	}
	w.seen[fmt.Sprint("deliveries: ", kind)]++
	return result{output: object{"status": "succeeded"}}
}
