package simulation

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type message struct {
	runID string
	due   time.Time
}

// waiter is a goroutine that waits for its turn.
type waiter struct {
	task int
	what string
	turn chan struct{}
}

type taskKey struct{}

// world is one seed: the hub's processes, all that is around them, and whose turn it is.
type world struct {
	t        *testing.T
	seed     uint64
	rng      *rand.Rand
	plan     *plan
	seen     map[string]int
	findings []string
	// faultRate is the chance of each fault wherever it can happen. It is zero once the storm is over.
	faultRate float64

	store    *memory
	blobs    *blobs
	keys     *keys
	messages []message
	// witness reads the store directly, and nothing goes wrong for it.
	witness   *process
	processes [2]*process

	// mu guards what goroutines touch before their first turn and after their last.
	mu             sync.Mutex
	waiters        []waiter
	tasks, running int
	// moments orders what callers and services do, as the clock often stands still.
	moments int

	// unanswered are the requests that got no reply, and are sent again with the same key.
	unanswered []*request
	// errands are what actors mean to do next. Only the world's own goroutine can start a task.
	errands   []func()
	operator  operator
	drivers   drivers
	senders   senders
	agents    agents
	approvers approvers
	runners   [2]*runner
	services  services
}

func newWorld(t *testing.T, seed uint64, generate func(*rand.Rand) *plan, seen map[string]int) *world {
	rng := rand.New(rand.NewPCG(seed, 1))
	w := &world{t: t, seed: seed, rng: rng, seen: seen, plan: generate(rng), store: newMemory(), blobs: &blobs{}, keys: &keys{}}
	w.witness = w.bootWitness()
	return w
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func (w *world) moment() int {
	w.moments++
	return w.moments
}

// fail records that an invariant is broken. Later findings of the same one are mostly its echoes.
func (w *world) fail(invariant, format string, args ...any) {
	prefix := invariant + ": "
	if !slices.ContainsFunc(w.findings, func(f string) bool { return strings.HasPrefix(f, prefix) }) {
		w.findings = append(w.findings, fmt.Sprintf("%s%.600s", prefix, fmt.Sprintf(format, args...)))
	}
}

// strikes decides whether a fault happens here.
func (w *world) strikes(fault string) bool {
	if w.rng.Float64() >= w.faultRate {
		return false
	}
	w.seen[fault]++
	return true
}

func (w *world) await(ctx context.Context, what string) {
	turn := make(chan struct{})
	task, _ := ctx.Value(taskKey{}).(int)
	w.mu.Lock()
	w.waiters = append(w.waiters, waiter{task, what, turn})
	w.mu.Unlock()
	<-turn
}

// process returns one of the processes, which is a new one after a crash.
func (w *world) process() *process {
	i := w.rng.IntN(len(w.processes))
	if w.processes[i] == nil || w.processes[i].dead {
		w.processes[i] = w.boot()
	}
	return w.processes[i]
}

// spawn starts a task, and returns once it waits for its first turn.
func (w *world) spawn(task func(ctx context.Context, p *process)) {
	w.tasks++
	w.running++
	ctx, p := quietly(context.WithValue(context.Background(), taskKey{}, w.tasks)), w.process()
	go func() {
		task(ctx, p)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.running--
	}()
	synctest.Wait()
}

// step lets one task make a few requests, and reports whether any was waiting.
func (w *world) step() bool {
	if len(w.waiters) == 0 {
		return false
	}
	w.sortWaiters()
	i := w.rng.IntN(len(w.waiters))
	for n := w.rng.IntN(8); n >= 0 && i >= 0; n-- {
		next := w.waiters[i]
		w.waiters = slices.Delete(w.waiters, i, i+1)
		close(next.turn)
		synctest.Wait()
		w.sortWaiters()
		i = slices.IndexFunc(w.waiters, func(other waiter) bool { return other.task == next.task })
	}
	return true
}

func (w *world) sortWaiters() {
	slices.SortStableFunc(w.waiters, func(a, b waiter) int { return cmp.Or(a.task-b.task, cmp.Compare(a.what, b.what)) })
}

func (w *world) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// deliver gives a worker one of the messages that are due, in any order.
func (w *world) deliver() bool {
	w.rng.Shuffle(len(w.messages), func(i, j int) { w.messages[i], w.messages[j] = w.messages[j], w.messages[i] })
	i := slices.IndexFunc(w.messages, func(m message) bool { return !m.due.After(time.Now()) })
	if i < 0 {
		return false
	}
	runID := w.messages[i].runID
	if !w.strikes("repeated message") {
		w.messages = slices.Delete(w.messages, i, i+1)
	}
	w.spawn(func(ctx context.Context, p *process) { p.visit(ctx, runID) })
	return true
}

// tick starts a scheduler, whether or not another is still at work.
func (w *world) tick() { w.spawn(func(ctx context.Context, p *process) { p.tick(ctx) }) }

func (w *world) later(errand func()) { w.errands = append(w.errands, errand) }

func (w *world) runErrand() {
	errand := w.errands[0]
	w.errands = w.errands[1:]
	errand()
}

// finishTasks lets every task come to its end.
func (w *world) finishTasks() {
	for w.running > 0 || len(w.errands) > 0 {
		if len(w.errands) > 0 {
			w.runErrand()
		} else if !w.step() {
			w.sleep(time.Second)
		}
	}
}

// drain lets every task and every message that is due come to its end.
func (w *world) drain() {
	w.finishTasks()
	for visits := 0; w.deliver(); visits++ {
		if w.finishTasks(); visits > w.patience() {
			w.fail(canEnd, "the workers wake each other for ever")
			w.messages = nil
		}
	}
}

// patience is more turns than any actor needs to take every run through every step.
func (w *world) patience() int { return 200 + 40*len(w.plan.steps) }
