package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// drivers are the callers who take a flow's runs forward, with what they have made and been given.
type drivers struct {
	// made says for which task each mark was made, by an agent or a service.
	made   map[string]origin
	claims []*poolClaim
	// retries are by the run that they gave.
	retries map[string]retryTerms
}

type origin struct {
	run string
	task
}

type retryTerms struct{ fromStep, current bool }

// poolClaim is a task that next_task gave.
type poolClaim struct {
	origin
	id       string
	until    time.Time
	released bool
}

func (w *world) mark(run string, t task) string {
	mark := fmt.Sprint("mark ", w.moment())
	w.drivers.made[mark] = origin{run, t}
	return mark
}

// taskOf reads a task from an object that has its pass, and its item's index under the given name.
func (w *world) taskOf(stepName string, from gjson.Result, index string) task {
	t := task{w.plan.step(stepName), int(from.Get("pass").Int()), whole}
	if item := from.Get(index); item.Exists() {
		t.item = int(item.Int())
	}
	return t
}

// helpFlow does one of the things that a run waits for, and reports whether there was any.
func (w *world) helpFlow(state gjson.Result) bool {
	run := state.Get("run_id").Str
	if w.operator.ended[run] {
		return false
	}
	var moves []func()
	for _, action := range state.Get("next_actions.#.instruction").Array() {
		switch action.Get("tool").Str {
		case "execute_step":
			moves = append(moves, func() { w.answerTask(action.Get("call_with")) })
		case "next_task":
			moves = append(moves, w.claimTask)
		}
	}
	flow := w.ask("get_run_flow", object{"runId": run})
	questions := state.Get("pending_gates").Array()
	if len(questions) == 0 && state.Get("pending_gate").Exists() {
		questions = append(questions, state.Get("pending_gate"))
	}
	for _, q := range questions {
		moves = append(moves, func() { w.decide(run, q) })
	}
	if len(questions) == 0 && flow.Get("status").Str == "paused" {
		moves = append(moves, func() { w.submit(&request{tool: "resume_run", args: object{"runId": run}}, caller.drives) })
	}
	for _, node := range flow.Get("nodes").Array() {
		if s := w.plan.step(node.Get("id").Str); s != nil && s.wait != nil && node.Get("status").Str == "waiting" {
			moves = append(moves, w.waysToEnd(run, task{s, int(node.Get("pass").Int()), whole})...)
		}
	}
	if len(moves) > 0 {
		pick(w.rng, moves...)()
	}
	return len(moves) > 0
}

func (w *world) answerTask(with gjson.Result) {
	run, t := with.Get("run_id").Str, w.taskOf(with.Get("command").Str, with, "item")
	mark, args := w.mark(run, t), with.Value().(object)
	params := object{"mark": mark}
	args["params"] = params
	req := &request{tool: "execute_step", args: args, heard: func(gjson.Result) {
		w.agents.acknowledged = append(w.agents.acknowledged, answer{run, t, mark})
	}}
	w.spoil(req, params)
	w.submit(req, caller.drives)
}

// claimTask has an agent of the pool ask for a task. In the storm it may give that back, or fall silent.
func (w *world) claimTask() {
	w.submit(&request{tool: "next_task", args: object{}, heard: func(reply gjson.Result) {
		with := reply.Get("next_actions.0.instruction.call_with")
		id, run := with.Get("claim").Str, with.Get("run_id").Str
		if id == "" || slices.ContainsFunc(w.drivers.claims, func(c *poolClaim) bool { return c.id == id }) {
			return
		}
		c := &poolClaim{origin: origin{run, w.taskOf(with.Get("command").Str, with, "item")}, id: id, until: reply.Get("task.claim_expires_at").Time()}
		w.drivers.claims = append(w.drivers.claims, c)
		w.later(func() {
			switch {
			case w.faultRate == 0 || !w.oneIn(3):
				w.answerTask(with)
			case w.oneIn(2):
				c.released = true
				w.submit(&request{tool: "release_task", args: object{"run_id": run, "claim": id}}, caller.drives)
			}
		})
	}}, caller.drives)
}

// mend registers a workflow anew with one step's text changed.
func (w *world) mend() {
	s := pick(w.rng, w.plan.steps...)
	s.revision++
	w.ask("update_workflow", object{"id": s.in.id, "source": s.in.source()})
}

// meddle does something that no run waits for yet: it starts a rival, or sends what a wait may want later.
func (w *world) meddle(run string) {
	if w.oneIn(3) {
		w.startOrRetry()
	} else {
		w.sendEarly(run)
	}
}

// mustAllEnd is mustEnd for runs that wait for each other: for a child, or for a place.
func (w *world) mustAllEnd() {
	versions, still := map[string]int64{}, 0
	for turn := 0; turn < w.patience() && still < 8; turn++ {
		open, helped := w.openRuns(), false
		if still++; len(open) == 0 {
			return
		}
		for _, run := range open {
			state := w.state(run)
			if version := state.Get("run_version").Int(); version != versions[run] {
				versions[run], still = version, 0
			}
			helped = w.helpFlow(state) || helped
			w.drain()
		}
		if !w.exhaustRunners() && still > 0 && (!helped || still > 2) {
			w.wake()
		}
	}
	for _, run := range w.openRuns() {
		if w.state(run); !w.operator.ended[run] {
			w.fail(canEnd, "run %s does not, whatever callers do: %s", run, w.ask("get_run_diagnostics", object{"runId": run}).Raw)
		}
		w.mustCancel(run)
	}
}
