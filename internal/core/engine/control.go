package engine

import (
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Pause is why a run starts nothing until it is resumed.
type Pause struct {
	Reason  string `json:"reason"`
	Message string `json:"message,omitzero"`
	// At and By are filled in from the entry.
	At stamp.Time `json:"at,omitzero"`
	By string     `json:"by,omitzero"`
}

// Note is a fact about a run that changes nothing in it, such as a new artifact.
type Note struct {
	Type    string `json:"type"`
	Message string `json:"message,omitzero"`
	// Data is a small JSON object.
	Data jsonx.Raw `json:"data,omitzero"`
	// Card is set when the note tells of a card with a form.
	Card *Card `json:"card,omitzero"`
}

// Note adds a note to the journal.
func (t *Turn) Note(n Note) { t.emit(Event{Noted: &n}) }

// Link makes the run one for another item, or for none if item is empty. An ended run may be linked too.
func (t *Turn) Link(item string) {
	if item != t.State.Item {
		t.emit(Event{Linked: &item})
	}
}

// Pause stops new steps from starting. Those under way go on to their end.
func (t *Turn) Pause(reason, message string) error {
	switch {
	case t.State.End != nil:
		return t.refuseEnded()
	case t.State.Pause != nil:
	case t.State.Blocker() != nil:
		return denied("STATE_TRANSITION_DENIED", "The run already waits for a person. Decide its approval, or call cancel_run.")
	default:
		t.emit(Event{Paused: &Pause{Reason: reason, Message: message}})
	}
	return nil
}

// Resume lets a paused run go on.
func (t *Turn) Resume() error {
	switch {
	case t.State.End != nil:
		return t.refuseEnded()
	case t.State.Pause == nil && t.State.InQueue():
		return denied("STATE_TRANSITION_DENIED", "The run is not paused. It is queued, and starts by itself once it has a place.")
	case t.State.Pause == nil && t.State.Halted():
		return denied("STATE_TRANSITION_DENIED", "The run waits for a person to decide approval %s, which resuming cannot replace.", t.State.Blocker().ID)
	case t.State.Pause == nil:
		return denied("STATE_TRANSITION_DENIED", "The run is not paused.")
	}
	t.emit(Event{Resumed: &struct{}{}})
	t.advance()
	return nil
}
