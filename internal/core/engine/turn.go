package engine

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// World supplies what a decision cannot work out for itself.
type World interface {
	// Load returns a value that is stored apart.
	Load(v Value) (jsonx.Raw, error)
	// Remember returns the tree that key stands for, which load makes unless it is cached. Nil is never cached.
	Remember(key string, load func() *jsonx.Tree) *jsonx.Tree
	// Redact returns raw without any secret in it.
	Redact(raw jsonx.Raw) (jsonx.Raw, error)
	// Token returns a short random string.
	Token() string
}

// Turn is one look at a run, and at most one change to it. Commands add events
// to Entry and apply them to State at once, so each rule sees what the last one did.
type Turn struct {
	Def   *definition.Definition
	State *State
	Entry
	// Apart holds new large values by hash. They must be stored before the entry.
	Apart map[string]jsonx.Raw

	world World
	err   error
	// ready holds steps that may have become ready since advance last looked.
	ready indexHeap
	// arm is how the run completes if the last settlement was its last.
	arm Arm
	// questions counts those that the turn has asked or decided, and passes those that it has started.
	questions, passes int
	// split is the inline list that was last asked for an item.
	split struct {
		list     jsonx.Raw
		elements []jsonx.Tree
	}
	trees map[content]*jsonx.Tree
	// together says that more items are about to be reported.
	together bool
	// stood says that the run was not moving when the turn began.
	stood bool
	// address is set during Reveal.
	address func(Task) string
	// postponed says that the turn is full.
	postponed bool
}

// NewTurn starts a turn. Its time is later than the last entry's, whatever the
// clock says, so that a cursor on time never skips an entry.
func NewTurn(def *definition.Definition, state *State, now stamp.Time, by Actor, world World) *Turn {
	return &Turn{
		Def: def, State: state, world: world, arm: ArmComplete, stood: !state.moving(),
		Entry: Entry{Seq: state.Seq + 1, At: max(now, state.UpdatedAt+1), By: by, Prior: state.Facts},
	}
}

// Err reports a value that could not be loaded. If there is one, whatever the
// turn decided or rendered is void.
func (t *Turn) Err() error { return t.err }

func (t *Turn) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *Turn) emit(e Event) {
	if len(t.Events) == 0 {
		t.State = t.State.clone()
	}
	if step := t.Def.Step(e.Step); step != nil {
		e.Pass = t.State.Of(step).Pass
	}
	if e.Asked != nil || e.Decided != nil {
		t.questions++
	}
	t.scrub(&e)
	t.Events = append(t.Events, e)
	t.fail(t.State.apply(t.Def, &t.Entry, &e))
}

// Each question that a turn asks or decides is a record in its commit, which holds
// 100. Every loop over questions stops at turnQuestions; a command adds a few at most.
const turnQuestions = 32

// hasRoom reports whether the turn may ask or decide another question. If not, the run is due again at once.
func (t *Turn) hasRoom() bool {
	if t.questions >= turnQuestions {
		t.postpone()
	}
	return t.questions < turnQuestions
}

// postpone makes the run due again at once, for what this turn leaves undone.
func (t *Turn) postpone() {
	if !t.State.Unfinished {
		t.emit(Event{Unfinished: new(true)})
	}
	t.postponed = true
}

// Tick carries out what time has made due: expired questions, lapsed leases and reminders.
func (t *Turn) Tick() {
	before := len(t.Events)
	if t.State.Unfinished && !t.postponed {
		t.emit(Event{Unfinished: new(false)})
	}
	t.endIfLate()
	if t.State.End != nil {
		t.closeQuestions()
	}
	t.stopAfterRefusals()
	t.expireQuestions()
	t.expirePostings()
	t.lapseLeases()
	t.wakeLoops()
	t.endWaits()
	t.remind()
	if len(t.Events) > before {
		t.advance()
	}
}

func invalid(code, format string, args ...any) *fault.Error {
	return fault.Invalid(format, args...).Coded(code)
}

func denied(code, format string, args ...any) *fault.Error {
	return fault.Conflict(format, args...).Coded(code)
}
