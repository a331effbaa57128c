package simulation

import (
	"time"

	"github.com/tidwall/gjson"
)

// facts are what never changes about a flow's run.
type facts struct {
	workflow *workflow
	// line is the first of the runs that retry each other, and key that of its concurrency and its events.
	line, key string
	// above is the task that a child performs. Its run is empty for any other.
	above origin
}

func (w *world) facts(run string) *facts {
	if known := w.operator.facts[run]; known != nil {
		return known
	}
	view := w.ask("get_run_status", object{"runId": run}).Get("run")
	f := &facts{workflow: w.plan.workflow(view.Get("capabilitySlug").Str), line: run, key: view.Get("input.env").Str}
	if earlier := view.Get("rerunOf").Str; earlier != "" {
		f.line = w.facts(earlier).line
	}
	if of := view.Get("childOf"); of.Exists() {
		f.above = origin{of.Get("runId").Str, w.taskOf(of.Get("step").Str, of, "item")}
		f.above.pass = max(f.above.pass, f.above.step.firstPass())
	}
	w.operator.facts[run] = f
	return f
}

// turn is what the timeline says about a task, at a place among its run's events.
type turn struct {
	task
	status, code, child string
	place               int
	at                  time.Time
}

func (w *world) noteTurn(h *history, raw gjson.Result) {
	if data := raw.Get("data"); raw.Get("type").Str == "workflow.step" {
		t := w.taskOf(data.Get("step").Str, data, "item")
		h.turns = append(h.turns, turn{t, data.Get("status").Str, data.Get("code").Str, data.Get("runId").Str, len(h.events) - 1, raw.Get("createdAt").Time()})
	}
}

// find returns the first turn of a task that has one of the statuses, or nil.
func (h *history) find(t task, statuses ...string) *turn {
	for i := range h.turns {
		for _, status := range statuses {
			if h.turns[i].task == t && h.turns[i].status == status {
				return &h.turns[i]
			}
		}
	}
	return nil
}

// performed reports whether the run itself did a task's work to its end.
func (h *history) performed(t task) bool { return h.find(t, "completed", "gated") != nil }

// asked returns the last question that the run asked at a pass of a gate before a place, or nil.
func (h *history) asked(s *step, pass, before int) (last *question) {
	for _, q := range h.questions {
		if q.step == s.name && q.pass == pass && q.kind != "escalation" && q.opened < before {
			last = q
		}
	}
	return last
}

// output returns what a caller can read of a step's pass.
func (w *world) output(h *history, s *step, pass int) gjson.Result {
	t := task{s, pass, whole}
	if _, ok := h.outputs[t]; !ok {
		h.outputs[t] = w.ask("get_step_output", t.args(h.id)).Get("output")
	}
	return h.outputs[t]
}

func (t task) args(run string) object {
	args := object{"runId": run, "step": t.step.name}
	if t.pass > 0 {
		args["pass"] = t.pass
	}
	if t.item != whole {
		args["item"] = t.item
	}
	return args
}

func (t task) String() string { return string(encode([]any{t.step.name, t.pass, t.item})) }

// family is all the histories of a flow, by id.
type family map[string]*history

func (w *world) checkFlow(histories []*history) {
	all := family{}
	for _, h := range histories {
		all[h.id] = h
	}
	for _, h := range histories {
		w.checkPasses(h)
		w.checkTasks(h)
		w.checkResults(h)
		w.checkChildren(h, histories)
		w.checkRetry(h, all)
		w.checkWaits(h, histories)
		w.checkTimeout(h)
	}
	w.checkFlowGoAheads(all)
	w.checkClaims()
	w.checkOverlap(histories)
}
