package simulation

import (
	"testing/synctest"
	"time"
)

// storm has every actor move in a random order, while things go wrong.
func (w *world) storm() {
	w.faultRate, w.store.lags = pick(w.rng, 0.003, 0.01, 0.03, 0.06, 0.12), true
	if len(w.plan.steps) > 30 {
		w.faultRate /= 4 // Or no process would live to see a long run through.
	}
	moves := 200 + 3*len(w.plan.steps)
	if w.plan.isFlow() {
		moves, w.faultRate = 2*moves, w.faultRate/2
	}
	for w.plan.isFlow() && w.plan.workflows[0].limit > 0 && len(w.operator.starts) < 3 && !w.oneIn(4) {
		w.start()
	}
	outage := w.rng.IntN(4 * moves)
	if w.plan.wide {
		outage = w.rng.IntN(10)
	}
	for i := range moves {
		if i == outage {
			w.outage()
		}
		w.move()
	}
}

// move makes one thing happen.
func (w *world) move() {
	switch n := w.rng.IntN(100); {
	case len(w.errands) > 0 && w.oneIn(4):
		w.runErrand()
	case n < 3:
		w.tick()
	case n < 9:
		w.store.catchUp(w.rng.IntN(len(w.store.behind) + 1))
	case n < 12:
		// Whoever waits for a turn meanwhile is a process that has stalled.
		w.sleep(pick(w.rng, time.Second, time.Second, 5*time.Second, 40*time.Second, 2*time.Minute))
	case n < 13 && w.plan.isFlow() && w.oneIn(4) && len(w.operator.runs) > 0:
		w.interfere(w.operator.runs[len(w.operator.runs)-1]) // Also while workers are busy, when callers otherwise hold back.
	case n < 20 && w.moveRunner(w.rng.IntN(len(w.runners))):
	case n < 75 && w.step():
	case n < 90 && w.deliver():
	case w.running < 4:
		w.act()
	}
}

// act has a caller do something that makes sense now. It may not by the time it arrives.
func (w *world) act() {
	if len(w.unanswered) > 0 && w.oneIn(2) {
		req := w.unanswered[0]
		w.unanswered = w.unanswered[1:]
		w.send(req)
		return
	}
	open := w.openRuns()
	if len(open) == 0 {
		w.startOrRetry()
		return
	}
	switch state := w.state(pick(w.rng, open...)); {
	case w.oneIn(12 + len(w.plan.steps)):
		w.interfere(state.Get("run_id").Str)
	case w.plan.isFlow() && w.oneIn(5):
		w.meddle(state.Get("run_id").Str)
	default:
		w.help(state)
	}
}

// outage has the services hang until the workers have begun all that they can.
// Then every process is killed, and every lease runs out at once.
func (w *world) outage() {
	rate := w.faultRate
	w.faultRate, w.services.hanging = 0, make(chan struct{})
	if len(w.operator.runs) == 0 {
		w.start()
	}
	for before := -1; before < w.services.hung; {
		before = w.services.hung
		for w.step() {
		}
		w.store.catchUp(len(w.store.behind))
		w.tick()
		for n := 0; n < w.patience() && (w.step() || w.deliver()); n++ {
		}
	}
	if w.seen["outages"]++; w.services.hung > 100 {
		w.seen["outages with over 100 calls under way"]++
	}
	for _, p := range w.processes {
		if p != nil {
			p.dead = true
		}
	}
	close(w.services.hanging)
	synctest.Wait()
	w.faultRate, w.services.hanging = rate, nil
	w.finishTasks()
	w.sleep(10 * time.Minute)
}

// calm ends the faults, and gets every caller a reply.
func (w *world) calm() {
	w.faultRate, w.store.lags = 0, false
	w.store.catchUp(len(w.store.behind))
	w.finishTasks()
	w.stopSchedule()
	requests := w.unanswered
	w.unanswered = nil
	for _, req := range requests {
		w.send(req)
		w.finishTasks()
	}
}

// rest runs on until nothing is due. The messages under way are dropped, so the sweep alone has to find what is owed.
func (w *world) rest() {
	for round := 0; w.wake(); round++ {
		if round > w.patience()/10 {
			w.fail(canEnd, "work is still due after %d hours without a fault", round)
			return
		}
	}
}

// wake lets an hour pass, which is longer than any timer or back-off, and reports whether there was work then.
func (w *world) wake() bool {
	w.messages = nil
	w.sleep(time.Hour)
	w.tick()
	w.finishTasks()
	due := len(w.messages) > 0
	w.drain()
	return w.exhaustRunners() || due
}
