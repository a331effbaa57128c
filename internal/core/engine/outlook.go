package engine

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Outlook is what a run is owed. It depends on the state alone, so it changes only with a journal entry.
type Outlook struct {
	// Work is when a worker next has something to do, and Lease when the first
	// lease runs out. Zero means never.
	Work, Lease stamp.Time
	// Busy says that steps are running or will be without a caller's help. Errands do not count.
	Busy bool
	// Parked is ForEvent or ForTimer while a wait step is open.
	Parked Party
	// Blocked says that a step lacks something that nobody is known to have.
	Blocked bool
	// Queued says that a step waits for a runner, Leased that a runner has one, and InWorker that the worker has or will have one.
	Queued, Leased, InWorker bool
	// Pooled says that a task waits for an agent of the pool, or that one has it.
	Pooled bool
}

// Due returns the earliest obligation, or zero.
func (o Outlook) Due() stamp.Time { return earliest(o.Work, o.Lease) }

// leaseGrid rounds the leases of a step's items down, so that the run's due time,
// and with it the summary row, does not move with each of them. An early wake-up is harmless.
const leaseGrid = 20_000

// Outlook works out what the run is owed.
func (s *State) Outlook(def *definition.Definition) (o Outlook) {
	for i, st := range s.Steps {
		if st == nil || st.Status.Settled() {
			continue
		}
		kind := ErrandKind
		if i < len(def.Steps) {
			kind = def.Steps[i].Kind
		}
		o.add(s, kind, st, st.At)
		for _, item := range st.items() {
			o.add(s, kind, item, st.Since)
		}
	}
	o.Work = earliest(o.Work, s.Deadline(def))
	if s.Unfinished {
		o.Work = earliest(o.Work, s.UpdatedAt)
		if s.End == nil && !s.Halted() {
			o.InWorker, o.Busy = true, true
		}
	}
	for _, q := range s.Open {
		o.Work = earliest(o.Work, earliest(q.expiry(def), s.reminder(def, q)))
	}
	return o
}

// add counts one task, which has been a worker's to take since then if it is now.
func (o *Outlook) add(s *State, kind definition.Kind, st *Step, since stamp.Time) {
	o.addPosting(s, st)
	if child := st.OpenChild(); child != nil {
		o.addChild(s, child)
		return
	}
	forWorker := s.forWorker(kind, st)
	switch {
	case st.Status == Running && st.Item != 0 && !st.Claim.Runner:
		o.Lease = earliest(o.Lease, st.Claim.Until/leaseGrid*leaseGrid)
	case st.Status == Running:
		o.Lease = earliest(o.Lease, st.Claim.Until)
	case forWorker:
		o.Work = earliest(o.Work, max(since, st.RetryAt))
	case st.OpenWait() != nil:
		o.addWait(st)
	case st.WakeAt != 0:
		o.Work = earliest(o.Work, st.WakeAt)
	}
	switch {
	case kind == ErrandKind:
	case st.Status == Running && st.Claim.Runner:
		o.Leased, o.Busy = true, true
	case st.Status == Running, forWorker, st.WakeAt != 0:
		o.InWorker, o.Busy = true, true
	case st.Block != nil && !st.Block.Expected:
		o.Blocked = o.Blocked || kind != definition.Agent
		o.Queued = o.Queued || st.Block.Requirement.Kind == NeedsHandler
	case s.startable(kind, st):
		o.Queued, o.Busy = true, true
	}
}

// Delegated reports whether a model, a runner or the pool is about to take an agent step.
func (s *State) Delegated(task Task) bool {
	st := s.For(task)
	return st.NeedsClaim() || st.Offered && (st.Block == nil || st.Block.Expected)
}

// AwaitsCaller reports whether a task is an agent's, open, and left to whoever drives the run.
func (t *Turn) AwaitsCaller(task Task) bool {
	return task.Kind == definition.Agent && t.Answerable(task) && !t.State.Delegated(task)
}

func earliest(a, b stamp.Time) stamp.Time {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Party is who an open run waits for.
type Party string

// The operator is needed when an Obstacle holds back all that is left.
const (
	ForPerson   Party = "person"
	ForAgent    Party = "agent"
	ForWorker   Party = "worker"
	ForRunner   Party = "runner"
	ForPool     Party = "pool"
	ForOperator Party = "operator"
)

// WaitingFor names who must act for the run to move; it is empty for an ended run.
func (t *Turn) WaitingFor() Party {
	switch {
	case t.State.End != nil:
		return ""
	case t.State.InQueue() && t.State.Pause == nil:
		return ForPlace
	case !t.State.moving():
		return ForPerson
	}
	for task := range t.State.Tasks(t.Def) {
		if t.AwaitsCaller(task) && (task.Item != 0 || t.Unmet(task.Step) == "") {
			return ForAgent
		}
	}
	below := t.childrenNeed()
	switch o := t.State.Outlook(t.Def); {
	case below == ForAgent:
		return below
	case len(t.State.Open) > 0: // The other branches need no prompting, and a person does.
		return ForPerson
	case below == ForPerson:
		return below
	case o.InWorker:
		return ForWorker
	case o.Leased, o.Queued:
		return ForRunner
	case below != "":
		return below
	case o.Pooled:
		return ForPool
	case o.Parked != "":
		return o.Parked
	default:
		return ForOperator
	}
}
