package views

import (
	"cmp"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// stepRecord is how a step has fared, in one run or in many.
type stepRecord struct {
	took                                   []int64
	failures, setbacks, bySchema, byPeople int
}

type stepRecords map[string]*stepRecord

func (all stepRecords) of(step string) *stepRecord {
	if all[step] == nil {
		all[step] = &stepRecord{}
	}
	return all[step]
}

type interval struct{ from, to stamp.Time }

type itemRef struct{ step, item int }

// course measures one run from its entries.
type course struct {
	run *run.Run
	// until is the run's end, or the present.
	until stamp.Time
	steps stepRecords
	waits []interval
	bytes int
	// whole says that the last entry has been followed.
	whole bool

	// begun and settled are by a step's index. begun is zero for a step that is not under way.
	begun, settled []stamp.Time
	// freed is when the whole run last became free to move, and looped when a loop last began a pass.
	freed, looped stamp.Time
	// blocking has the questions that hold up the whole run.
	blocking map[string]bool
	// below has the time since which each child has waited for a person.
	below map[itemRef]stamp.Time
}

func newCourse(r *run.Run, now stamp.Time) *course {
	return &course{
		run: r, until: cmp.Or(r.State.EndedAt, max(now, r.State.UpdatedAt)), steps: stepRecords{},
		begun: make([]stamp.Time, len(r.Def.Steps)), settled: make([]stamp.Time, len(r.Def.Steps)),
		blocking: map[string]bool{}, below: map[itemRef]stamp.Time{},
	}
}

func (c *course) follow(entry *engine.Entry) {
	for i := range entry.Events {
		e := &entry.Events[i]
		switch {
		case e.Asked != nil:
			c.blocking[e.Asked.ID] = !e.Asked.Branch
		case e.Started != nil, e.Resumed != nil, e.Decided != nil && c.blocking[e.Decided.Question], entry.At == c.run.State.StartedAt():
			c.freed = entry.At
		}
		// An errand is no step of the definition.
		if step := c.run.Def.Step(e.Step); step != nil {
			c.countTrouble(step, e)
			c.followChild(itemRef{step.Index, e.Item}, e, entry.At)
			if e.Item == 0 {
				c.clock(step, e, entry.At)
			}
		}
	}
}

func (c *course) countTrouble(step *definition.Step, e *engine.Event) {
	switch {
	case e.Refused != nil:
		c.steps.of(step.Name).bySchema++
	case e.Failed != nil && e.Failed.RetryAt == 0 && e.Item == 0:
		c.steps.of(step.Name).failures++
	case e.Failed != nil, e.Lapsed != nil:
		c.steps.of(step.Name).setbacks++
	}
}

func (c *course) followChild(child itemRef, e *engine.Event, at stamp.Time) {
	standing := e.Heard
	if e.Launched != nil {
		standing = &e.Launched.Standing
	}
	if standing == nil && e.Returned == nil {
		return
	}
	if since, waiting := c.below[child]; waiting {
		c.waits = append(c.waits, interval{since, at})
		delete(c.below, child)
	}
	if standing != nil && standing.Needs == engine.ForPerson {
		c.below[child] = at
	}
}

// clock times a step from its beginning to its output or its last failure, so its own gate is left out.
func (c *course) clock(step *definition.Step, e *engine.Event, at stamp.Time) {
	i := step.Index
	switch {
	case e.Queued != nil, e.Posted != nil, e.Offered != nil, e.Waiting != nil, e.Launched != nil, e.Spread != nil, e.Claimed != nil:
		c.begun[i] = cmp.Or(c.begun[i], at)
	case e.Repeated != nil, e.Woke != nil:
		c.looped = at
	case e.Produced != nil && !e.Produced.Kept, e.Failed != nil && e.Failed.RetryAt == 0:
		// Any other step that has not begun is decided on the spot.
		if c.begun[i] != 0 || step.Kind == definition.Agent {
			record := c.steps.of(step.Name)
			record.took = append(record.took, int64(at-cmp.Or(c.begun[i], c.ready(step))))
		}
		c.begun[i], c.settled[i] = 0, at
	case e.Produced != nil, e.Skipped != nil, e.Withheld != nil, e.Cleared != nil:
		c.begun[i], c.settled[i] = 0, at
	case e.Decided != nil:
		c.settled[i] = at
	}
}

// ready returns when it became a caller's turn to answer a step, which no event marks.
func (c *course) ready(step *definition.Step) stamp.Time {
	at := max(c.freed, c.settled[step.Index])
	if step.Loops != nil {
		at = max(at, c.looped)
	}
	for _, i := range slices.Concat(step.Needs, step.Awaits) {
		at = max(at, c.settled[i])
	}
	return at
}

// finish adds what the run's state tells, which holds however much of the journal was followed.
func (c *course) finish() {
	state := c.run.State
	for _, q := range slices.Concat(state.Closed, state.Open) {
		c.waits = append(c.waits, interval{q.OpenedAt, cmp.Or(q.DecidedAt, c.until)})
		if d := q.Decision; q.Kind == engine.KindGate && d != nil && d.Via == engine.ViaPerson && q.Terms(c.run.Def).Objects(d.Choice) {
			c.steps.of(q.Step).byPeople++
		}
	}
	if c.whole {
		for _, since := range c.below {
			c.waits = append(c.waits, interval{since, c.until})
		}
	}
	if end := state.End; end != nil && len(end.Checks) > 0 {
		c.steps.of(end.Step).failures++ // The guard that stopped the run.
	}
}

// waited returns for how many milliseconds at least one question was open.
func (c *course) waited() (ms int64) {
	slices.SortFunc(c.waits, func(a, b interval) int { return cmp.Compare(a.from, b.from) })
	var reached stamp.Time
	for _, w := range c.waits {
		ms += int64(max(0, w.to-max(w.from, reached)))
		reached = max(reached, w.to)
	}
	return ms
}
