package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Limits on what is sent to a run.
const (
	MaxPayloadBytes = 64 << 10
	maxKeptEvents   = 100
)

// Mail is an event that someone sent, or a call to a callback's address.
type Mail struct {
	// Position orders mail, and tells it apart.
	Position int64 `json:"position"`
	// Event is empty for a callback, which is for one Pass of one Step.
	Event   string `json:"event,omitzero"`
	Step    string `json:"step,omitzero"`
	Pass    int    `json:"pass,omitzero"`
	By      string `json:"by,omitzero"`
	Payload Value  `json:"payload,omitzero"`
}

// applyMail replaces a step's callback of an earlier pass, which nothing can take any more.
func (s *State) applyMail(m Mail) {
	s.dropMail(func(kept Mail) bool { return m.Step != "" && kept.Step == m.Step })
	s.Inbox = append(s.Inbox, m)
	s.Inline += len(m.Payload.JSON)
}

// dropMail leaves the state with an Inbox of its own.
func (s *State) dropMail(drop func(Mail) bool) {
	var rest []Mail
	for _, m := range s.Inbox {
		if drop(m) {
			s.Inline -= len(m.Payload.JSON)
		} else {
			rest = append(rest, m)
		}
	}
	s.Inbox = rest
}

// Accepts reports whether a wait step that waits for these events would take m.
func (t *Turn) Accepts(step *definition.Step, events []string, m Mail) bool {
	meant := slices.Contains(events, m.Event) || m.Step == step.Name && m.Pass == t.State.Of(step).Pass && step.Wait.Callback
	return meant && (step.Wait.Payload == nil || len(step.Wait.Payload.Validate(t.Read(m.Payload))) == 0)
}

// takeKept settles a wait with the oldest mail in the run that it accepts, unless rival is older.
func (t *Turn) takeKept(task Task, rival *Mail) bool {
	events := t.State.For(task).Wait.Events
	i := slices.IndexFunc(t.State.Inbox, func(m Mail) bool { return t.Accepts(task.Step, events, m) })
	if i < 0 || rival != nil && rival.Position < t.State.Inbox[i].Position {
		return false
	}
	t.takeMail(task, t.State.Inbox[i])
	return true
}

func (t *Turn) takeMail(task Task, m Mail) {
	payload := t.Read(m.Payload)
	if filled, violations := task.Wait.Payload.Fill(payload); len(violations) == 0 {
		payload = filled
	}
	m.Payload = Value{}
	t.about(task, Event{Took: &m})
	t.produce(task, &Produced{Output: t.Keep(jsonx.Must(struct {
		Event    string    `json:"event,omitzero"`
		Payload  jsonx.Raw `json:"payload"`
		TimedOut bool      `json:"timed_out"`
	}{Event: m.Event, Payload: payload}))})
}

// deliver gives mail to the first open wait that accepts it, and returns that step or nil.
// A run that is paused or at a gate takes it too, as it takes the result of a call that was under way.
func (t *Turn) deliver(m Mail) *definition.Step {
	for _, step := range t.Def.Waits {
		if w := t.State.Of(step).OpenWait(); w != nil && !w.behind() && w.Until > t.At && t.Accepts(step, w.Events, m) {
			t.takeMail(t.State.Task(step), m)
			t.advance()
			return step
		}
	}
	return nil
}

func (t *Turn) keepMail(m Mail) {
	m.Payload = t.Keep(m.Payload.JSON)
	t.emit(Event{Received: &m})
}

// Receive takes an event that was sent to this run, with its payload inline. It
// returns the wait that the event has settled, or nil if the run keeps it for a later one.
func (t *Turn) Receive(m Mail) (*definition.Step, error) {
	if t.Tick(); t.State.End != nil {
		return nil, t.refuseEnded()
	}
	if step := t.deliver(m); step != nil {
		return step, nil
	}
	if events := slices.DeleteFunc(slices.Clone(t.State.Inbox), func(m Mail) bool { return m.Event == "" }); len(events) >= maxKeptEvents {
		return nil, denied("too_many_events", "The run already keeps %d events that no wait has taken. Send this one once a wait has opened for it.", maxKeptEvents)
	}
	t.keepMail(m)
	return nil, nil
}

// CallBack takes a call to the address of one of the run's callbacks, and reports whether it was news.
// A wait that has failed or never opened keeps its call, for a retry.
func (t *Turn) CallBack(m Mail) (news bool, err error) {
	step := t.Def.Step(m.Step)
	t.Tick()
	st := t.State.Of(step)
	kept := slices.ContainsFunc(t.State.Inbox, func(kept Mail) bool { return kept.Step == m.Step && kept.Pass == m.Pass })
	if kept || st.Pass != m.Pass || st.count(AttemptSuccess) > 0 {
		return false, nil
	}
	if violations := step.Wait.Payload.Validate(m.Payload.JSON); len(violations) > 0 {
		return false, t.scrubbed(invalid("payload_invalid", "The body does not fit the step's input_schema: %s.", Explain(violations)))
	}
	if t.deliver(m) == nil {
		t.keepMail(m)
	}
	return true, nil
}

// HandOver gives the start of a retry the mail that this run has not taken, with every payload inline.
func (t *Turn) HandOver(retry *Started, kept []Kept) {
	retry.Position = t.State.Start.Position
	for _, m := range t.State.Inbox {
		// A loop that starts afresh hands its addresses out again.
		if m.Pass == 0 || slices.ContainsFunc(kept, func(k Kept) bool { return k.Pass != nil && k.Step.Name == m.Step }) {
			m.Payload = Value{JSON: t.Read(m.Payload)}
			retry.Inbox = append(retry.Inbox, m)
		}
	}
}
