package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// operator is whoever sets the hub up, and starts, steers and retries runs.
type operator struct {
	// runs are those that callers have heard of, and ended those that they have seen end.
	runs  []string
	ended map[string]bool
	// heardOf is the moment at which they first did.
	heardOf map[string]int
	facts   map[string]*facts
	// starts are by title.
	starts  map[string]*start
	retries int
	// cron is the id of a repeating schedule; oneShot says that there is one that fires once.
	cron    string
	oneShot bool
}

// start is one request for a run.
type start struct {
	// run is what the caller was given.
	run            string
	hook, response bool
}

func (w *world) setUp() {
	w.operator.ended, w.operator.starts = map[string]bool{}, map[string]*start{}
	w.operator.heardOf, w.operator.facts = map[string]int{}, map[string]*facts{}
	w.drivers.made, w.drivers.retries = map[string]origin{}, map[string]retryTerms{}
	w.ask("set_secret", object{"key": secretName, "value": secretValue})
	w.ask("upsert_hook", object{"hook": object{"slug": "after", "name": "After", "kind": "webhook", "config": object{"url": "https://hook.invalid"}}})
	sources := w.plan.sources()
	for _, source := range sources[1:] {
		w.ask("create_workflow", object{"workflow": object{"source": source}})
	}
	definition := object{"source": sources[0], "workflow": object{"hooks": object{"allowedProfiles": []string{"after"}}}}
	if hold := w.plan.hold; hold != nil {
		definition["approvalPolicy"] = object{"required": true, "quorum": hold.quorum, "approvers": append([]string{}, hold.approvers...)}
	}
	w.ask("create_workflow", object{"workflow": definition})
	switch n := w.rng.IntN(10); {
	case w.plan.isFlow():
	case n == 0 && len(w.plan.steps) < 10:
		w.operator.cron = w.ask("create_schedule", object{"name": "cron", "workflow": "w", "cron": "*/2 * * * *", "overlap": pick(w.rng, "allow", "skip")}).Get("schedule.id").Str
	case n == 1:
		w.operator.oneShot = w.ask("create_schedule", object{"name": "once", "workflow": "w", "runAt": time.Now().Add(5 * time.Second)}).Exists()
	}
}

func (w *world) stopSchedule() {
	if w.operator.cron != "" {
		w.ask("disable_schedule", object{"scheduleId": w.operator.cron})
	}
}

// listRuns returns the hub's rows, oldest first, and then those of their children. They lag in the storm.
func (w *world) listRuns() []gjson.Result {
	rows := w.ask("list_runs", object{"limit": 500}).Get("runs").Array()
	slices.Reverse(rows)
	for i := 0; i < len(rows); i++ {
		run := rows[i].Get("id").Str
		if w.hearOf(run); w.plan.isFlow() && slices.ContainsFunc(w.facts(run).workflow.steps, func(s *step) bool { return s.child != nil }) {
			children := w.ask("list_runs", object{"parent": run, "limit": 500}).Get("runs").Array()
			slices.Reverse(children)
			rows = append(rows, children...)
		}
	}
	return rows
}

func (w *world) hearOf(run string) {
	if !slices.Contains(w.operator.runs, run) {
		w.operator.runs, w.operator.heardOf[run] = append(w.operator.runs, run), w.moment()
	}
}

// openRuns returns the runs that nobody has seen end.
func (w *world) openRuns() []string {
	if w.faultRate == 0 || w.oneIn(8) {
		w.listRuns()
	}
	return slices.DeleteFunc(slices.Clone(w.operator.runs), func(run string) bool { return w.operator.ended[run] })
}

func (w *world) state(run string) gjson.Result {
	state := w.ask("get_run_state", object{"run_id": run})
	w.operator.ended[run] = state.Get("terminal_state").Bool()
	return state
}

// help does what a run waits for, and reports whether it waits for any caller.
func (w *world) help(state gjson.Result) bool {
	run := state.Get("run_id").Str
	switch steps := state.Get(`next_actions.#(instruction.tool=="execute_step")#.instruction.params.command`).Array(); {
	case w.operator.ended[run]:
		return false
	case w.plan.isFlow():
		return w.helpFlow(state)
	case state.Get("pending_gate").Exists():
		w.decide(run, state.Get("pending_gate"))
	case state.Get("next_actions_status").Str == "awaiting_human":
		w.submit(&request{tool: "resume_run", args: object{"runId": run}}, caller.drives)
	case len(steps) > 0:
		w.answer(run, pick(w.rng, steps...).Str)
	default:
		return false
	}
	return true
}

func (w *world) startOrRetry() {
	o := &w.operator
	switch most := 1 + 20/(5+len(w.plan.steps)); {
	case w.plan.isFlow() && len(o.starts) < 4 && w.plan.workflows[0].limit > 0:
		w.start()
	case len(o.runs) > 0 && o.retries < 2*most && !w.oneIn(4):
		w.retry(pick(w.rng, o.runs[len(o.runs)-1], pick(w.rng, o.runs...)))
	case len(o.starts) < most:
		w.start()
	}
}

func (w *world) start() {
	s, title := &start{}, fmt.Sprint("start ", w.moment())
	input := object{"title": title, "env": pick(w.rng, "test", "live", "live", "live")}
	if w.oneIn(12) {
		input["note"] = w.careless()
	}
	req := &request{tool: "start_run", args: object{"workflow_id": "w", "params": input}}
	if w.oneIn(2) {
		req = &request{tool: "run_workflow", args: object{"id": "w", "input": input}}
		if s.hook = w.oneIn(2); s.hook {
			input["postRunHooks"] = []string{"after"}
		}
		if s.response = w.oneIn(2); s.response {
			req.args["responseEndpoint"] = object{"type": "http", "config": object{"url": "https://response.invalid", "secret": signingKey}}
		}
	}
	req.heard = func(reply gjson.Result) {
		run := reply.Get("run_id").Str + reply.Get("run.id").Str
		if s.run != "" && s.run != run {
			w.fail(nothingLost, "one key gave the runs %s and %s", s.run, run)
		}
		s.run = run
		w.hearOf(run)
	}
	w.operator.starts[title] = s
	w.submit(req, caller.drives)
}

// retry asks for a run again, which may be one that has been retried before.
func (w *world) retry(run string) {
	w.operator.retries++
	args := object{"runId": run}
	steps, terms := w.plan.steps, retryTerms{fromStep: !w.oneIn(3)}
	if w.plan.isFlow() {
		for w.facts(run).above.run != "" {
			run = w.facts(run).above.run
		}
		steps, terms, args["runId"] = w.plan.workflows[0].steps, retryTerms{w.oneIn(3), w.oneIn(3)}, run
	}
	from := pick(w.rng, steps...)
	if terms.fromStep = terms.fromStep && from.kind != finalizerStep; terms.fromStep {
		args["fromStep"] = from.name
	}
	if terms.current {
		args["version"] = "current"
		w.mend()
	}
	w.submit(&request{tool: "retry_run", args: args, heard: func(reply gjson.Result) {
		w.hearOf(reply.Get("run.id").Str)
		w.drivers.retries[reply.Get("run.id").Str] = terms
	}}, caller.drives)
}

// interfere does something that the run does not wait for.
func (w *world) interfere(run string) {
	switch w.rng.IntN(6) {
	case 0:
		w.cancel(run)
	case 1:
		w.submit(&request{tool: "pause_run", args: object{"runId": run, "message": w.remark()}}, caller.drives)
	case 2:
		w.submit(&request{tool: "advance_run", args: object{"run_id": run}}, caller.drives)
	case 3:
		w.submit(&request{tool: "put_artifact", args: object{"runId": run, "name": "notes.txt", "content": w.careless()}}, caller.drives)
	case 4:
		w.submit(&request{tool: "abandon_run", args: object{"run_id": run, "reason": w.remark()}}, caller.drives)
	default:
		w.retry(pick(w.rng, w.operator.runs...))
	}
}

func (w *world) cancel(run string) {
	w.submit(&request{tool: "cancel_run", args: object{"runId": run, "reason": w.remark()}, heard: func(gjson.Result) {
		if w.state(run); !w.operator.ended[run] {
			w.fail(nothingLost, "run %s was cancelled, and is open", run)
		}
	}}, caller.drives)
}

// retrySome retries runs once the storm is over, when a retry is likelier to get to its end.
func (w *world) retrySome() {
	for n := w.rng.IntN(4); n > 0 && len(w.plan.steps) < 30 && len(w.operator.runs) > 0; n-- {
		w.retry(pick(w.rng, w.operator.runs...))
		w.finishTasks()
		if n == 1 || w.oneIn(2) {
			w.checkEnding()
		}
	}
}
