package simulation

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	runnersHandler = "far"
	runnersMark    = "a runner's"
)

// runner is one life of a machine that pulls work. It keeps to the protocol, and may die at any time.
type runner struct {
	caller
	id, session string
	// waiting says that a registration or a poll is under way.
	waiting bool
	held    []*claim
}

type claim struct {
	gjson.Result
	begun, cancelled bool
}

func (c *claim) ref() object {
	return object{"runId": c.Get("runId").Str, "claimId": c.Get("claimId").Str}
}

func (c *claim) among(refs gjson.Result) bool {
	return slices.ContainsFunc(refs.Array(), func(ref gjson.Result) bool { return ref.Get("claimId").Str == c.Get("claimId").Str })
}

func (p *plan) needsRunners() bool {
	return p.runnerAgents || slices.ContainsFunc(p.steps, func(s *step) bool { return s.kind == runnerStep })
}

// moveRunner has a runner do its next thing, and reports whether it had one.
func (w *world) moveRunner(i int) bool {
	if !w.plan.needsRunners() {
		return false
	}
	if w.runners[i] == nil || w.strikes("runner crash") {
		w.runners[i] = &runner{caller: caller{fmt.Sprint("runner ", i), []string{"runner"}}}
	}
	r := w.runners[i]
	switch next := slices.IndexFunc(r.held, func(c *claim) bool { return !c.begun }); {
	case next >= 0 && !w.oneIn(4):
		w.perform(r, r.held[next])
	case r.waiting:
		return false
	case r.session == "":
		args := object{"name": r.name, "capacity": 2, "handlers": []string{runnersHandler}, "agent": w.plan.runnerAgents}
		w.exchange(r, "register_runner", args, func(reply gjson.Result) { r.id, r.session = reply.Get("runner.id").Str, reply.Get("session").Str })
	default:
		w.poll(r)
	}
	return true
}

func (w *world) exchange(r *runner, tool string, args object, heard func(gjson.Result)) {
	r.waiting = true
	w.send(&request{tool: tool, args: args, by: r.caller,
		heard: func(reply gjson.Result) {
			r.waiting = false
			heard(reply)
		},
		unheard: func(status int) {
			// A registration from its last life can arrive after this one's.
			if r.waiting = false; status == http.StatusConflict {
				r.session = ""
			}
		},
	})
}

func (w *world) poll(r *runner) {
	held := []object{}
	for _, c := range r.held {
		held = append(held, c.ref())
	}
	w.exchange(r, "poll_runner", object{"runnerId": r.id, "session": r.session, "held": held}, func(reply gjson.Result) {
		r.held = slices.DeleteFunc(r.held, func(c *claim) bool { return c.among(reply.Get("lost")) })
		for _, c := range r.held {
			c.cancelled = c.cancelled || c.among(reply.Get("cancelled"))
		}
		if given := reply.Get("claim"); given.Exists() {
			r.held = append(r.held, &claim{Result: given})
		}
	})
}

func (w *world) perform(r *runner, c *claim) {
	c.begun = true
	report := c.ref()
	switch {
	case c.cancelled:
		report["error"] = object{"message": "Stopped."}
	case c.Get("agent").Exists():
		report["output"] = object{"mark": runnersMark, "ok": true, "note": w.remark()}
	default:
		w.seen["calls by runners"]++
		if got := c.Get("secretEnv." + secretName).Str; got != secretValue {
			w.fail(noSecret, "a runner was given %q for the secret that its workflow declares", got)
		}
		switch result := w.serve(c.Get("runId").Str, c.Get("task").Str, c.Get("idempotencyKey").Str, []byte(c.Get("handler.params").Raw)); {
		case result.abort != "":
			report["abort"] = result.abort
		case result.failure != "":
			report["error"] = object{"message": result.failure, "retryable": result.retryable, "details": object{"stderr": w.remark()}}
		default:
			report["output"] = result.output
		}
	}
	if w.oneIn(3) {
		lines := c.ref()
		lines["lines"] = []string{"begun", w.careless()}
		w.send(&request{tool: "append_run_log", args: lines, by: r.caller})
	}
	if !w.strikes("runner silent after an effect") {
		w.send(&request{tool: "report_task", args: report, by: r.caller, heard: func(gjson.Result) {
			r.held = slices.DeleteFunc(r.held, func(other *claim) bool { return other == c })
		}})
		return
	}
	w.runners[slices.Index(w.runners[:], r)] = nil
}

// exhaustRunners has the runners work until they are given nothing, and reports whether they had any work.
func (w *world) exhaustRunners() (worked bool) {
	for i := range w.runners {
		// A runner that has just registered has not polled yet, so it is idle only after two moves with nothing in hand.
		for idle, moves := 0, 0; idle < 2 && moves < w.patience() && w.moveRunner(i); moves++ {
			if w.drain(); len(w.runners[i].held) > 0 {
				idle, worked = -1, true
			} else {
				idle++
			}
		}
	}
	return worked
}
