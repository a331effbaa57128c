package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	// DefaultTimeout and MaxTimeout bound an attempt in the worker; a Lambda lives 15 minutes.
	DefaultTimeout = time.Minute
	MaxTimeout     = 14 * time.Minute
	modelTimeout   = 5 * time.Minute
	// LeaseGrace is the time that a worker has, past the timeout, to report.
	LeaseGrace = 30 * time.Second
	// maxRepeats is how often a lost attempt that is safe to repeat is repeated.
	maxRepeats = 3
)

// Result is how an attempt ended: with an error, an abort, or an output.
type Result struct {
	Output  jsonx.Raw
	Warning string
	// Flaw says why a model's Output is no answer at all, and is what the refusal tells it.
	Flaw string
	// Abort is a handler's reason to stop the run.
	Abort string
	Err   *fault.Error
	// Deferrable says that the service turned the call away unperformed and
	// said when to come back, so it may be made again even without a retry block.
	Deferrable bool
	// Usage is what models used, however the attempt ended.
	Usage []Usage
	// With Pause or Later, nothing was done and the attempt does not count: the
	// step is taken again once the run is resumed, or after that long.
	Pause *Pause
	Later time.Duration
	// Slept is how long the attempt waited for a rate limit. It counts against no timeout.
	Slept time.Duration
}

// startable reports whether a task waits for someone to take it, and nothing in the run forbids that.
func (s *State) startable(kind definition.Kind, st *Step) bool {
	switch kind {
	case ErrandKind:
		return st.Status == Waiting
	case definition.Agent:
		return st.Status == Pending && st.Offered && s.moving()
	default:
		return st.Status == Waiting && !s.Halted()
	}
}

// forWorker reports whether a task is the worker's to take, now or after its back-off.
func (s *State) forWorker(kind definition.Kind, st *Step) bool {
	// A runner's agent step passes through the worker after a back-off, as runners watch no timers.
	return s.startable(kind, st) && st.Block == nil && (kind != definition.Agent || s.answererOf(st) == ByModel || st.RetryAt != 0)
}

// Claimable returns the tasks that a worker may take now, in order.
func (t *Turn) Claimable() (tasks []Task) {
	for task := range t.State.Tasks(t.Def) {
		if t.MayClaim(task) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// MayClaim reports whether a worker may take the task now.
func (t *Turn) MayClaim(task Task) bool {
	st := t.State.For(task)
	return task.Kind != definition.Child && t.State.forWorker(task.Kind, st) && st.RetryAt <= t.At
}

func timeout(step *definition.Step) time.Duration {
	seconds, usual := step.TimeoutSeconds, DefaultTimeout
	if step.Kind == definition.Agent {
		seconds, usual = step.LLMTimeoutSeconds, modelTimeout
	}
	return min(cmp.Or(time.Duration(seconds)*time.Second, usual), MaxTimeout)
}

// Timeout returns how long a step's next attempt in the worker may take.
func (t *Turn) Timeout(task Task) time.Duration { return t.clip(task, timeout(task.Step)) }

// clip shortens an attempt to what is left until the task's deadline, and of the step's total_timeout_seconds.
func (t *Turn) clip(task Task, limit time.Duration) time.Duration {
	if deadline := t.State.deadline(t.State.For(task)); deadline != 0 {
		limit = min(limit, deadline.Sub(t.At))
	}
	if task.Retry == nil || task.Retry.TotalTimeoutSeconds == 0 {
		return limit
	}
	return min(limit, budget(task.Step, limit)-time.Duration(t.State.For(task).SpentMs)*time.Millisecond)
}

// Claim leases a claimable step. It must be committed before the effect begins.
func (t *Turn) Claim(task Task, holder string, readOnly bool) *Claim {
	limit := t.Timeout(task)
	claim := &Claim{
		ID: t.world.Token(), Holder: holder, TimeoutMs: limit.Milliseconds(), Until: t.At.Add(limit + LeaseGrace),
		Repeatable: task.Kind != definition.Finalizer && (readOnly || task.Idempotent),
	}
	t.about(task, Event{Claimed: claim})
	return claim
}

// Block sets aside a claimable task that the worker cannot do, which offers it to runners.
func (t *Turn) Block(task Task, block *Block) {
	t.about(task, Event{Blocked: block})
	t.queueFinalizer()
}

// Unblock queues the blocked steps that no runner is expected to take, for another try.
func (t *Turn) Unblock() {
	for task := range t.State.Tasks(t.Def) {
		if block := t.State.For(task).Block; block != nil && !block.Expected && task.Kind != ErrandKind {
			t.about(task, Event{Queued: &Queued{}})
		}
	}
}

// Report settles an attempt. It reports false, and changes nothing, when the claim is no longer held.
func (t *Turn) Report(task Task, claimID string, r Result) bool {
	if claim := t.State.For(task).Claim; claim == nil || claim.ID != claimID {
		return false
	}
	for _, u := range r.Usage {
		t.about(task, Event{Used: &u})
	}
	switch {
	case r.Pause != nil && (task.Kind == ErrandKind || task.Kind == definition.Finalizer):
		// A pause would not hold either back, and an errand may not change how its run stands.
		t.failAttempt(task, Result{Err: fault.Unavailable("%q could not be done (%s). %s", task.Name, r.Pause.Reason, r.Pause.Message).Retry(0)})
	case r.Pause != nil || r.Later > 0:
		t.release(task, r)
	case r.Err != nil:
		t.failAttempt(task, r)
	case task.Kind == ErrandKind:
		t.about(task, Event{Produced: &Produced{Output: t.Keep(r.Output), Warning: r.Warning}})
	case task.Kind == definition.Agent && r.Abort == "":
		t.reportAnswer(task, Answer{Params: r.Output, unasked: true, flaw: r.Flaw})
	case r.Abort != "":
		t.abortAt(task, &Skip{Kind: string(ArmHandlerAbort)}, &Ended{Arm: ArmHandlerAbort, Reason: r.Abort})
	default:
		t.produce(task, &Produced{Output: t.Keep(r.Output), Warning: r.Warning})
	}
	if task.Item == 0 || !t.together {
		t.advance()
	}
	return true
}

// Together calls report, and looks only once at what the items that it reports make room for.
func (t *Turn) Together(report func()) {
	before := len(t.Events)
	t.together = true
	report()
	if t.together = false; len(t.Events) > before && len(t.Def.Fans) > 0 {
		t.advance()
	}
}

func (t *Turn) release(task Task, r Result) {
	if t.State.End != nil && task.Kind != ErrandKind && task.Kind != definition.Finalizer {
		t.about(task, Event{Skipped: &Skip{Kind: SkipRunEnded}})
		return
	}
	t.about(task, Event{Released: &Release{RetryAt: t.At.Add(r.Later)}})
	if r.Pause != nil && t.State.End == nil && t.State.Pause == nil {
		t.emit(Event{Paused: r.Pause})
	}
}

// reportAnswer checks a model's or a runner's answer as it would a caller's.
func (t *Turn) reportAnswer(task Task, answer Answer) {
	if t.State.End != nil {
		t.about(task, Event{Skipped: &Skip{Kind: SkipRunEnded}})
		return
	}
	// A schema refusal has given the claim back. No other would go away on a second try.
	if refusal := t.Execute(task, answer); refusal != nil && t.State.For(task).Claim != nil {
		t.failStep(task, refusal)
	}
}

func (t *Turn) lapseLeases() {
	for task := range t.State.Tasks(t.Def) {
		st := t.State.For(task)
		if st.Claim == nil || st.Claim.Until > t.At || !t.hasRoom() {
			continue
		}
		t.about(task, Event{Lapsed: &struct{}{}})
		errand := task.Kind == ErrandKind
		switch {
		case (errand || t.State.End == nil) && st.Claim.Repeatable && st.count(AttemptLost) < maxRepeats:
			t.about(task, Event{Queued: &Queued{}})
		case errand || t.State.End != nil:
			t.failStep(task, lostError(task.Step))
		case task.Item == 0: // Lost items share a question.
			t.ask(task.Name, &Asked{Kind: KindEscalation}, lostMessage(fmt.Sprintf("Step %q was", task.Name), "it"), 0)
		}
	}
}

func lostMessage(subject, it string) string {
	return fmt.Sprintf("%s started, but the worker never reported the end. Check what took effect, then choose: "+
		"%s runs %s again, %s goes on with an empty output, %s fails %[3]s.", subject, ChoiceRetry, it, ChoiceDone, ChoiceFail)
}

func (t *Turn) resolveLost(step *definition.Step, q *Question, d *Decision) {
	items := q.Items
	if items == nil {
		items = []int{0}
	}
	for _, item := range items {
		switch task := (Task{step, q.Pass, item}); d.Choice {
		case ChoiceRetry:
			t.about(task, Event{Queued: &Queued{}})
		case ChoiceDone:
			t.produce(task, &Produced{Output: Value{JSON: emptyObject}, Warning: fmt.Sprintf("%s declared step %q done; its output is unknown.", d.By, task.Name)})
		default:
			t.failStep(task, lostError(step))
		}
	}
}

func lostError(step *definition.Step) *fault.Error {
	return denied("STEP_ABORTED", "The worker of step %q never reported how it ended. Check whether it took effect.", step.Name)
}
