package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// sideBySide is how many of a run's tasks one worker runs at once, if their inputs fit its memory.
	sideBySide = 1024
	// longestVisit is when a worker stops claiming and hands the run back, so that others get their turn.
	longestVisit = time.Minute
	linger       = 3 * time.Millisecond
	// reportTime is kept back from a worker's life to report a step's end.
	reportTime = 20 * time.Second
	holder     = "worker"
)

// attempt is one claimed step, and then its result.
type attempt struct {
	task         engine.Task
	claim        *engine.Claim
	effect       *Effect
	result       engine.Result
	input, reply *memlimit.Share
}

// Terms say what a visit may take on.
type Terms struct {
	Performer Performer
	// Steps is how many steps the process may have under way. With none, the visit only
	// keeps the books: timers, leases, children and errands.
	Steps int
	// Leaves, if set, picks the errands that are left for another process.
	Leaves func(*engine.Errand) bool
	// Waits, if set, is called once the visit has nothing to do but wait for the calls that it began.
	Waits func()
}

// drive is one worker's visit to one run.
type drive struct {
	*Service
	terms    Terms
	runID    string
	began    stamp.Time
	running  int
	finished chan *attempt
	// claimed counts the visit's claims; left says that it passed over a step.
	claimed int
	left    bool
	// crowded says that a task found no room.
	crowded bool
	// parent says that the run has workflow steps.
	parent bool
}

// Drive does all that a run is owed now. Once ctx is cancelled it claims nothing
// more, but it always sees the steps that it has claimed to their end.
func (s *Service) Drive(ctx context.Context, runID string, p Performer) error {
	_, err := s.Visit(ctx, runID, Terms{Performer: p, Steps: MostSteps})
	return err
}

// Visit is Drive on the given terms. It reports whether it left a task for lack of room.
// Such a task stays due, and no wake-up is sent for it.
func (s *Service) Visit(ctx context.Context, runID string, terms Terms) (crowded bool, err error) {
	d := &drive{Service: s, terms: terms, runID: runID, began: s.Clock(), finished: make(chan *attempt)}
	err = d.round(ctx, nil, true)
	// A run that has been purged may still have been nudged.
	if known := fault.As(err); err == nil && d.parent || known != nil && known.Code == CodeNotFound {
		err = cmp.Or(s.Children.Tend(ctx, runID), err)
	}
	if d.running > 0 && terms.Waits != nil {
		terms.Waits()
	}
	for d.running > 0 {
		done := d.collect()
		d.running -= len(done)
		err = errors.Join(err, d.report(ctx, done, err == nil && d.Clock().Sub(d.began) < longestVisit))
		for _, a := range done {
			a.reply.Close()
		}
	}
	switch known := fault.As(err); {
	case known != nil && known.Code == CodeNotFound:
		return false, nil
	case d.left && terms.Steps == 0:
		d.crowded = true // A worker has more time for the errand.
	case err == nil && d.left && d.claimed == 0 && ctx.Err() == nil:
		err = errors.New("a step's timeout is longer than the worker lives")
	case err == nil && d.left:
		d.crowded = false
		s.wakeAt(context.WithoutCancel(ctx), runID, 0, 0)
	}
	if err != nil {
		s.noteStall(context.WithoutCancel(ctx), runID, err)
	}
	return d.crowded, err
}

// collect waits for an attempt to end, and returns it with all the others that have.
// An item waits a moment for a quarter of those under way, so that they share an entry.
func (d *drive) collect() []*attempt {
	done := []*attempt{<-d.finished}
	if done[0].task.Item != 0 && d.running >= 8 {
		patience := time.NewTimer(linger)
		defer patience.Stop()
		for len(done) < d.running/4 {
			select {
			case a := <-d.finished:
				done = append(done, a)
			case <-patience.C:
				return done
			}
		}
	}
	for {
		select {
		case a := <-d.finished:
			done = append(done, a)
		default:
			return done
		}
	}
}

// report does not give a result up lightly: an effect whose end is not recorded has to be escalated.
func (d *drive) report(ctx context.Context, done []*attempt, claim bool) error {
	_ = reporting.Acquire(context.WithoutCancel(ctx), 1) // It fails only when its context ends.
	defer reporting.Release(1)
	for _, a := range done {
		seatsFor(a.task).leave()
	}
	first := d.round(ctx, done, claim)
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTime)
	defer cancel()
	for n, err := 1, first; err != nil && store.Backoff(patience, n) == nil; n++ {
		err = d.round(ctx, done, false)
	}
	return first
}

// round commits one entry, which reports the finished attempts and claims the next, and then starts those.
func (d *drive) round(ctx context.Context, done []*attempt, claim bool) error {
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTime)
	defer cancel()
	var started []*attempt
	abandon := func() {
		for _, a := range started {
			a.input.Close()
			seatsFor(a.task).leave()
		}
	}
	err := d.DB.Update(steady, func(tx *store.Tx) error {
		abandon()
		started, d.left, d.crowded = nil, false, false
		r, err := d.Open(steady, &ops.Call{Origin: ops.Origin{Channel: holder}, Now: d.Clock(), Tx: tx}, d.runID)
		if err != nil {
			return err
		}
		d.parent = len(r.Def.Children) > 0
		if err := r.heedLane(steady); err != nil {
			return err
		}
		r.Together(func() {
			for _, a := range done {
				r.Report(a.task, a.claim.ID, a.result)
			}
		})
		r.Tick()
		for _, task := range r.Claimable() {
			if d.passesOver(r, task) {
				d.crowded = true
				continue
			}
			if !r.MayClaim(task) {
				continue // An earlier one has opened its step's gate.
			}
			if !claim || task.Kind != engine.ErrandKind && d.running+len(started) >= sideBySide || !fits(ctx, r.Timeout(task)) {
				d.left = true
				continue
			}
			a, err := d.seat(steady, r, task)
			if errors.Is(err, errNoRoom) {
				d.crowded = true
				continue
			}
			if err != nil {
				return err
			}
			if a != nil {
				started = append(started, a)
			}
		}
		return r.Save(steady)
	})
	if err != nil {
		abandon()
		return err
	}
	for _, a := range started {
		d.running++
		d.claimed++
		go func() {
			a.perform(context.WithoutCancel(ctx))
			d.finished <- a
		}()
	}
	return nil
}

func fits(ctx context.Context, timeout time.Duration) bool {
	deadline, limited := ctx.Deadline()
	return ctx.Err() == nil && (!limited || time.Until(deadline) >= timeout+reportTime)
}

// passesOver reports whether the visit need not look for room for a task. Steps start in order.
func (d *drive) passesOver(r *Run, task engine.Task) bool {
	if errand := r.State.Errand(task.Step); errand != nil {
		return d.terms.Leaves != nil && d.terms.Leaves(errand)
	}
	return d.crowded || d.terms.Steps == 0 || replies.Wanted() > mostSpooled
}

// seat is claim, if the process has a seat for the task. The attempt keeps it until its report begins.
func (d *drive) seat(ctx context.Context, r *Run, task engine.Task) (*attempt, error) {
	most := d.terms.Steps
	if task.Kind == engine.ErrandKind {
		most = mostErrands
	}
	if !seatsFor(task).take(most) {
		return nil, errNoRoom
	}
	a, err := d.claim(ctx, r, task)
	if a == nil {
		seatsFor(task).leave()
	}
	return a, err
}

// claim leases a step, or blocks it and returns nil.
func (d *drive) claim(ctx context.Context, r *Run, task engine.Task) (*attempt, error) {
	job, err := r.Job(ctx, task)
	if err != nil {
		return nil, err
	}
	if refusal := job.altered(); refusal != nil {
		fail := &Effect{Do: func(context.Context) engine.Result { return engine.Result{Err: refusal} }}
		return &attempt{task: task, effect: fail, input: inputs.Try(0), claim: r.Claim(task, holder, true)}, nil
	}
	effect, block, err := d.terms.Performer.Prepare(ctx, job)
	if err != nil {
		return nil, err
	}
	if block != nil {
		r.Block(task, block)
		return nil, nil
	}
	if effect.Writes && r.Withhold(task.Step) {
		return nil, nil
	}
	input := inputs.Try(effect.Bytes)
	if input == nil {
		return nil, errNoRoom
	}
	return &attempt{task: task, effect: effect, input: input, claim: r.Claim(task, holder, effect.ReadOnly)}, nil
}

func (a *attempt) perform(ctx context.Context) {
	defer a.input.Close()
	ctx, a.reply = replies.Open(ctx)
	limit := time.Duration(a.claim.TimeoutMs) * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			ops.Logger(ctx).ErrorContext(ctx, "a step panicked", "step", a.task.Name, "error", fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			a.result = engine.Result{Err: fault.New(http.StatusInternalServerError, "ENGINE_INTERNAL", "Step %q failed inside the server; its log says why.", a.task.Name)}
		}
	}()
	a.result = a.effect.Do(ctx)
	a.effect = nil // It holds the input.
	if deadline, _ := ctx.Deadline(); a.result.Err != nil && time.Since(deadline) >= a.result.Slept {
		a.result = engine.Result{Slept: a.result.Slept, Usage: a.result.Usage, Err: fault.New(http.StatusGatewayTimeout, engine.CodeTimeout,
			"Step %q did not finish within %s. Raise its timeout_seconds if it needs longer.", a.task.Name, limit)}
	}
}

// StepKey is the idempotency key of every attempt at a task, in this run and in its retries.
func (r *Run) StepKey(task engine.Task) string {
	line := cmp.Or(r.State.Start.Lineage, r.State.ID)
	if task.Kind == engine.ErrandKind || task.Kind == definition.Finalizer && task.Service != "" {
		line = r.State.ID // Each run owes its own.
	}
	if version, changed := r.State.Start.Rekeyed[task.Name]; changed {
		line += fmt.Sprint("@", version)
	}
	return digest.Of([]byte(line + "/" + task.ID()))[:32]
}
