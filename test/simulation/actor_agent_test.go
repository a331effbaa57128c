package simulation

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// agents answer steps.
type agents struct{ acknowledged []answer }

type answer struct {
	run  string
	task task
	mark string
}

// bulk is a value that is too large to stand in a journal entry.
var bulk = strings.Repeat("x", 20_000)

func (w *world) answer(run, step string) {
	mark := fmt.Sprint("answer ", w.moment())
	params := object{"mark": mark, "ok": !w.oneIn(4)}
	req := &request{tool: "execute_step", args: object{"run_id": run, "command": step, "params": params}}
	req.heard = func(gjson.Result) {
		w.agents.acknowledged = append(w.agents.acknowledged, answer{run, task{w.plan.step(step), 0, whole}, mark})
	}
	if w.spoil(req, params); w.faultRate > 0 && w.oneIn(14) {
		req = &request{tool: "append_trace", args: object{"run_id": run, "step_id": step, "entries": w.trace()}}
	}
	w.submit(req, caller.drives)
}

// spoil now and then makes an answer in the storm wrong, large or careless.
func (w *world) spoil(req *request, params object) {
	if w.faultRate == 0 {
		return
	}
	switch w.rng.IntN(14) {
	case 0:
		req.args["params"], req.heard, req.invalid = object{w.remark(): "breaks the schema"}, nil, true
	case 1:
		params["bulk"] = bulk
	case 2:
		params["note"] = w.careless()
	case 3, 4:
		req.args["trace"] = w.trace()
	}
}

func (w *world) trace() []object {
	return []object{{"event": w.careless(), "data": object{"command": w.careless()}}}
}
