package traces

import (
	"maps"
	"slices"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// unfinished is the status of what a run's end has cut short.
const unfinished = "unfinished"

// reading turns a run's entries into spans. It holds only those that are open, however long the journal is.
type reading struct {
	def   *definition.Definition
	runID string
	root  *Span
	// at is the time of the entry being read.
	at stamp.Time
	// tasks has each step's present turn, by the step's index.
	tasks []*task
	// since is, for each step, the earliest that its present turn could have begun.
	since []stamp.Time
	// waits are the open questions by their ids, and the run's own waits by their names.
	waits map[string]*wait
	// done holds the spans that have ended, for the caller to take.
	done []*Span
}

type wait struct {
	*Span
	// settles is the task that an answer completes, if any.
	settles *task
}

func newReading(def *definition.Definition, runID string, first *engine.Entry) *reading {
	start := first.Events[0].Started
	r := &reading{
		def: def, runID: runID, tasks: make([]*task, len(def.Steps)), since: make([]stamp.Time, len(def.Steps)), waits: map[string]*wait{},
		root: &Span{ID: run.Span(runID, start), Parent: start.Traceparent, Name: start.Workflow, Start: first.At},
	}
	r.root.text("span", "run").text("run.id", runID).text("workflow", start.Workflow).number("workflow.version", start.Version).
		text("run.origin", start.Origin.Type).text("run.rerun_of", start.RerunOf)
	return r
}

// open begins a span. key tells it from the others of its kind under that parent.
func (r *reading) open(parent *Span, kind, name, key string) *Span {
	s := &Span{ID: parent.ID.Derive(string(parent.ID) + "\n" + kind + "\n" + key), Parent: parent.ID, Name: name, Start: r.at}
	return s.text("span", kind).text("run.id", r.runID)
}

// close ends a span now, if there is one.
func (r *reading) close(s *Span, status string) {
	if s != nil {
		s.End, s.Status = r.at, status
		r.done = append(r.done, s)
	}
}

func (r *reading) read(entry *engine.Entry) {
	r.at = entry.At
	for i := range entry.Events {
		e, place := &entry.Events[i], strconv.FormatInt(entry.Seq, 10)+"/"+strconv.Itoa(i)
		switch step := r.def.Step(e.Step); {
		case e.Asked != nil:
			r.asked(step, e)
		case e.Decided != nil:
			r.decided(e.Decided)
		case e.Paused != nil:
			r.hold("paused", place)
		case e.Resumed != nil:
			r.release("paused", "completed")
		case e.Placed != nil && e.Placed.Stage == engine.PlaceQueued:
			r.hold("concurrency", place)
		case e.Placed != nil && e.Placed.Stage == engine.PlaceTaken:
			r.release("concurrency", "completed")
			r.begin()
		case e.Ended != nil:
			r.ended(e.Ended)
		case step == nil: // Errands are no part of the trace.
		case e.Repeated != nil && step.Repeat != nil:
			for _, i := range step.Repeat.Body {
				r.leave(r.tasks[i])
				r.tasks[i], r.since[i] = nil, r.at
			}
			if e.Repeated.WakeAt != 0 {
				r.hold("delay "+step.Repeat.From, place)
			}
		case e.Woke != nil:
			r.release("delay "+step.Name, "completed")
			r.since[step.Index] = r.at
		default:
			r.about(step, e, place)
		}
	}
}

// begin notes that the run has only now been let through.
func (r *reading) begin() {
	for i := range r.since {
		r.since[i] = r.at
	}
}

func (r *reading) hold(name, place string) {
	if r.waits[name] == nil {
		r.waits[name] = &wait{Span: r.open(r.root, "wait", name, place)}
	}
}

func (r *reading) release(key, status string) {
	if w := r.waits[key]; w != nil {
		r.close(w.Span, status)
		delete(r.waits, key)
	}
}

func (r *reading) asked(step *definition.Step, e *engine.Event) {
	w, parent, name := &wait{}, r.root, string(e.Asked.Kind)
	if step != nil {
		t := r.task(step, e)
		if parent, name = t.Span, step.Name+" "+name; e.Asked.Kind == engine.KindGate && !e.Asked.Before {
			w.settles = t
		}
	}
	w.Span = r.open(parent, "wait", name, e.Asked.ID).text("approval.id", e.Asked.ID)
	r.waits[e.Asked.ID] = w
}

func (r *reading) decided(d *engine.Decision) {
	w, status := r.waits[d.Question], "completed"
	switch {
	case w == nil:
		return
	case d.Via == engine.ViaEnding:
		status = unfinished
	case w.Name == string(engine.KindHold):
		r.begin()
	case w.settles != nil && d.Choice != "" && d.Via != engine.ViaEdit:
		w.settles.End, w.settles.Status = r.at, status
	}
	w.text("approval.via", d.Via)
	r.release(d.Question, status)
}

func (r *reading) ended(end *engine.Ended) {
	r.root.text("run.ending", string(end.Arm))
	for _, t := range r.tasks {
		// Calls and children are seen to their end.
		if t != nil && t.Status == "" && len(t.items) == 0 && (t.attempt == nil || t.pooled) {
			r.settle(t, unfinished, "")
		}
	}
}

// finish ends all that is open. The run's own span comes last.
func (r *reading) finish(status run.Status) {
	for _, key := range slices.Sorted(maps.Keys(r.waits)) {
		r.release(key, unfinished)
	}
	for _, t := range r.tasks {
		r.leave(t)
	}
	if status.Failure() {
		r.root.Error = string(status)
	}
	r.close(r.root, string(status))
}
