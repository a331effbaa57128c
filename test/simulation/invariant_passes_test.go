package simulation

import (
	"maps"
	"slices"
)

const inOrder = "no pass is dropped or added"

// beginning is how a run stood when it began a task.
type beginning struct {
	place  int
	passes map[*step]int
}

// replay follows a run's timeline, and counts its passes by the plan.
type replay struct {
	*world
	h      *history
	passes map[*step]int
	rounds map[*loop]int
	place  int
}

// checkPasses: a task begins only after all that it depends on, in the pass that is due. A loop goes
// back exactly when its service or its person says so, and a run succeeds only when nothing is left.
func (w *world) checkPasses(h *history) {
	r := &replay{world: w, h: h, passes: map[*step]int{}, rounds: map[*loop]int{}}
	for _, s := range h.workflow.steps {
		r.passes[s] = s.firstPass()
	}
	for _, t := range h.turns {
		switch r.place = t.place; {
		case t.status == "taken up":
			r.passes[t.step] = t.pass
			w.seen["loops taken up by a retry"]++
		case t.status == "pinned":
		case t.pass != r.passes[t.step]:
			w.fail(inOrder, "run %s has %s %s in the step's pass %d", h.id, t.task, t.status, r.passes[t.step])
		case t.status == "went back":
			r.goBack(t.step.loop)
		case slices.Contains([]string{"started", "waiting", "completed", "gated"}, t.status):
			r.begin(t.task)
		}
	}
	if r.place = len(h.events); h.status == "succeeded" {
		for _, s := range h.workflow.steps {
			r.mustBeOver(s, "succeeds")
		}
	}
}

func (r *replay) begin(t task) {
	if _, begun := r.h.beginnings[t]; begun {
		return
	}
	r.h.beginnings[t] = beginning{r.place, maps.Clone(r.passes)}
	if t.step.oddPasses && t.pass%2 == 0 {
		r.fail(inOrder, "run %s begins %s, whose condition is false", r.h.id, t)
	}
	for _, need := range t.step.needs {
		r.mustBeOver(need, "begins "+t.String())
	}
}

func (r *replay) goBack(l *loop) {
	for _, s := range l.body[:len(l.body)-1] {
		r.mustBeOver(s, "goes back")
	}
	if r.rounds[l]++; !r.sendsBack(l) || r.rounds[l] >= l.max {
		r.fail(inOrder, "run %s goes back at %s, after %d of %d passes; told to: %t", r.h.id, l.closer.name, r.rounds[l], l.max, r.sendsBack(l))
	}
	for _, s := range l.body {
		if r.passes[s]++; s.loop != nil && s.loop != l {
			r.rounds[s.loop] = 0
			r.seen["passes around a loop"]++
		}
	}
	if l.closer.gate != nil {
		r.seen["passes that a person asked for"]++
	}
}

func (r *replay) sendsBack(l *loop) bool {
	if l.closer.gate != nil {
		q := r.h.asked(l.closer, r.passes[l.closer], r.place)
		return q != nil && q.choice == "request_changes"
	}
	return r.output(r.h, l.closer, r.passes[l.closer]).Get("again").Bool()
}

// mustBeOver checks that a step has completed its present pass, and owes no other.
func (r *replay) mustBeOver(s *step, what string) {
	t := task{s, r.passes[s], whole}
	if s.kind == finalizerStep || s.oddPasses && t.pass%2 == 0 {
		return
	}
	end := r.h.find(t, "completed", "gated", "kept")
	if end == nil || end.place > r.place {
		r.fail(inOrder, "run %s %s before %s has completed", r.h.id, what, t)
		return
	}
	if q := r.h.asked(s, t.pass, r.place); s.gate != nil && (q == nil && end.status == "gated" || q != nil && !s.gate.goesAhead(q.choice)) {
		r.fail(inOrder, "run %s %s, and the answer at %s is %+v", r.h.id, what, t, q)
	}
	// An earlier run may have used up the passes of a loop that this one keeps, but not in fewer than max.
	if l := s.loop; l != nil && r.sendsBack(l) && (!l.goesOn || r.rounds[l]+1 < l.max && (end.status != "kept" || t.pass < l.max)) {
		r.fail(inOrder, "run %s %s, although %s asked for another pass", r.h.id, what, t)
	}
}
