package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// A run waits ForEvent when a callback is to end the wait, too.
const (
	ForTimer Party = "timer"
	ForEvent Party = "event"
)

// Wait is what a wait step is parked for. It is fixed when the step starts.
type Wait struct {
	// Until is when a timer ends or, with Timeout, when the wait gives up.
	Until   stamp.Time `json:"until"`
	Timeout bool       `json:"timeout,omitzero"`
	// Events is empty for a timer and for a callback.
	Events   []string `json:"events,omitempty"`
	Key      string   `json:"key,omitzero"`
	Callback bool     `json:"callback,omitzero"`

	// Since is filled in from the entry. Listening says that the wait has seen
	// all the events under its Key, and that the sender of the next will find it.
	Since     stamp.Time `json:"since,omitzero"`
	Listening bool       `json:"listening,omitzero"`
}

// OpenWait returns what the step waits for, or nil if it is no open wait.
func (s *Step) OpenWait() *Wait {
	if s.Status != Parked {
		return nil
	}
	return s.Wait
}

// Party names what is meant to end the wait.
func (w *Wait) Party() Party {
	if w.Callback || w.Events != nil {
		return ForEvent
	}
	return ForTimer
}

// String completes "waits".
func (w *Wait) String() string {
	switch events := "for the event " + strings.Join(w.Events, " or "); {
	case w.Callback:
		return "for its callback"
	case w.Key != "":
		return fmt.Sprintf("%s with the key %q", events, shorten.Marked(w.Key, 200))
	case w.Events != nil:
		return events
	default:
		return "until " + w.Until.String()
	}
}

// behind reports whether events may be waiting under the key, of which no sender will tell the run.
func (w *Wait) behind() bool { return w.Key != "" && !w.Listening }

func (s *State) applyToWait(step *Step, entry *Entry, e *Event) error {
	switch {
	case e.Waiting != nil:
		w := *e.Waiting
		w.Since = entry.At
		step.Status, step.Wait = Parked, &w
	case step.Wait == nil:
		return fmt.Errorf("step %q does not wait", e.Step)
	case e.Listening != nil:
		w := *step.Wait
		w.Listening = *e.Listening
		step.Wait = &w
	default:
		s.dropMail(func(m Mail) bool { return m.Position == e.Took.Position })
	}
	return nil
}

// addWait counts an open wait, which does not make the run Busy however short it is.
func (o *Outlook) addWait(st *Step) {
	w := st.Wait
	if o.Work = earliest(o.Work, w.Until); o.Parked != ForEvent {
		o.Parked = w.Party()
	}
	if w.behind() {
		o.Work, o.InWorker, o.Busy = earliest(o.Work, st.At), true, true
	}
}

// openWait parks a task, and settles it at once if what it waits for has happened.
func (t *Turn) openWait(task Task) {
	w, problem := t.planWait(task)
	if problem != nil {
		t.failStep(task, problem)
		return
	}
	t.about(task, Event{Waiting: w})
	if w.Key == "" && !t.takeKept(task, nil) {
		t.endIfDue(task)
	}
}

// settings reads the keys of one wait, and keeps the first problem.
type settings struct {
	*Scope
	err *fault.Error
}

func setting[T any](s *settings, key string, o *definition.Operand, form definition.Form[T]) (v T) {
	if o == nil || s.err != nil {
		return v
	}
	raw, err := o.Value(s.Scope)
	if err = s.Problem(err); err != nil {
		s.err = invalid(err.Code, "Step %q cannot read wait.%s: %s", s.task.Name, key, err.Message)
		return v
	}
	v, ok := form.Read(s.t.redact(raw))
	if !ok {
		s.err = invalid(codeBadWait, "wait.%s of step %q must be %s, but %s is %s.", key, s.task.Name, form.Wanted, o, shorten.Marked(string(s.t.redact(raw)), 200))
	}
	return v
}

const codeBadWait = "WAIT_INVALID"

func (t *Turn) planWait(task Task) (*Wait, *fault.Error) {
	spec, s := task.Wait, &settings{Scope: t.Scope(task)}
	w := &Wait{Until: t.At.Add(definition.MaxWait), Timeout: true, Events: spec.Events, Callback: spec.Callback}
	if w.Key = setting(s, "key", spec.Key, definition.EventKey); spec.Event != nil {
		w.Events = setting(s, "event", spec.Event, definition.EventNames)
	}
	if spec.Timeout != nil {
		w.Until = t.At.Add(setting(s, "timeout_seconds", spec.Timeout, definition.WaitLength))
	}
	if !spec.IsTimer() {
		return w, s.err
	}
	end := t.At.Add(setting(s, "seconds", spec.Seconds, definition.WaitLength))
	if spec.Until != nil {
		end = max(end, stamp.Of(setting(s, "until", spec.Until, definition.WaitEnd)))
	}
	if end <= w.Until {
		w.Until, w.Timeout = end, false
	} else if spec.Timeout == nil {
		s.err = cmp.Or(s.err, invalid(codeBadWait, "Step %q would wait until %s, but a wait lasts a year at most.", task.Name, end))
	}
	return w, s.err
}

// endWaits ends the waits whose time has come. One with a key ends only in Heard,
// as an event that was sent in time may not have been delivered yet.
func (t *Turn) endWaits() {
	for _, step := range t.Def.Waits {
		if w := t.State.Of(step).OpenWait(); w != nil && w.Key == "" {
			t.endIfDue(t.State.Task(step))
		}
	}
}

func (t *Turn) endIfDue(task Task) bool {
	switch w := t.State.For(task).Wait; {
	case w.Until > t.At:
		return false
	case !w.Timeout:
		t.produce(task, &Produced{Output: Value{JSON: emptyObject}})
	case task.Wait.ContinueOnTimeout:
		t.produce(task, &Produced{Output: Value{JSON: jsonx.Raw(`{"timed_out":true}`)}})
	case w.Party() == ForTimer:
		t.failStep(task, denied(CodeTimeout, "Step %q reached its timeout_seconds before the time that it waited for.", task.Name))
	default:
		t.failStep(task, denied(CodeTimeout, "Step %q timed out after waiting %s %s.", task.Name, w.Until.Sub(w.Since), w))
	}
	return true
}

// Unheard returns a wait with a key whose events must be looked at now: it is new or at
// its end, or news says so. The caller looks, and tells Heard or Behind what it found.
func (t *Turn) Unheard(news func(Task) bool) (Task, bool) {
	i := slices.IndexFunc(t.Def.Waits, func(step *definition.Step) bool {
		w := t.State.Of(step).OpenWait()
		return w != nil && w.Key != "" && (w.behind() || w.Until <= t.At || news(t.State.Task(step)))
	})
	if i < 0 {
		return Task{}, false
	}
	return t.State.Task(t.Def.Waits[i]), true
}

// Heard gives a wait the oldest event under its key that it Accepts, or nil if there is none.
// It reports whether the wait took that one, and not an older one that the run had kept.
func (t *Turn) Heard(task Task, m *Mail) (took bool) {
	switch {
	case t.takeKept(task, m):
	case m != nil:
		t.takeMail(task, *m)
		took = true
	case t.endIfDue(task):
	default:
		if t.State.For(task).Wait.behind() {
			t.about(task, Event{Listening: new(true)})
		}
		return false
	}
	t.advance()
	return took
}

// Behind leaves the rest of the events under a wait's key to the next turn.
func (t *Turn) Behind(task Task) { t.about(task, Event{Listening: new(false)}) }
