package pool_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	schema = "output_schema: {type: object, required: [by], properties: {by: {type: string}}}"
	plain  = "\n  think: {description: Think., execution: agent, " + schema + "}"
	pooled = "\n  think: {description: Think., execution: agent, answered_by: pool, " + schema + "}"
)

func each(more string) string {
	return "\n  think: {description: Think., execution: agent, prompt: 'About {{ item }}.', for_each: {in: run.params.list, concurrency: 20}, " + more + "}"
}

type hub struct {
	*testkit.Hub
	t *testing.T
}

func newHub(t *testing.T, steps string, opts ...testkit.Option) *hub {
	h := &hub{testkit.New(t, opts...), t}
	h.Register(t, testkit.Workflow("w", "steps:"+steps))
	return h
}

// launch starts a run that nobody attends.
func (h *hub) launch(workflow, input string) (id string) {
	h.Clock.Advance(time.Second)
	return h.Do(h.t, "run_workflow", `"id":%q,"input":%s`, workflow, input).OK().Get("run.id").Str
}

func (h *hub) next() testkit.Reply { return h.Do(h.t, "next_task", nil).OK() }

// follow makes the reply's first call, with params if they are given.
func (h *hub) follow(reply testkit.Reply, params string) testkit.Reply {
	h.t.Helper()
	call := reply.Get("next_actions.0.instruction")
	args := call.Get("params").Raw
	if params != "" {
		args = strings.TrimSuffix(args, "}") + `,"params":` + params + "}"
	}
	return h.Do(h.t, call.Get("tool").Str, args)
}

func (h *hub) status(id string, checks ...string) testkit.Reply {
	h.t.Helper()
	h.Do(h.t, "verify_run", `"runId":%q`, id).Want("valid=true")
	return h.Do(h.t, "get_run_status", `"runId":%q`, id).Want(checks...)
}

func (h *hub) decide(choice string) {
	h.t.Helper()
	card := h.Do(h.t, "list_pending_approvals", nil).Get("approvals.0")
	h.Do(h.t, "submit_human_response", `"run_id":%s,"gate_id":%s,"choice":%q`, card.Get("runId").Raw, card.Get("id").Raw, choice).OK()
}

// atOnce has each hub ask for a task, and returns the replies that hold one.
func atOnce(t *testing.T, hubs ...*testkit.Hub) (won []testkit.Reply) {
	var wg sync.WaitGroup
	replies := make([]testkit.Reply, len(hubs))
	for i, h := range hubs {
		wg.Go(func() {
			var err error
			if replies[i], err = h.Try(t, "next_task", nil); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, r := range replies {
		if r.OK().Get("task.claim").Exists() {
			won = append(won, r)
		}
	}
	return won
}

func TestASilentAgentsTaskGoesToExactlyOneOther(t *testing.T) {
	home, clock := testkit.WithHome(t.TempDir()), testkit.WithClock(testkit.NewClock())
	h := newHub(t, plain, home, clock)
	id := h.launch("w", `{}`)
	a := h.next()
	h.Advance(t, 16*time.Minute)
	won := atOnce(t, h.Hub, testkit.New(t, home, clock))
	if len(won) != 1 || won[0].Get("task.claim").Str == a.Get("task.claim").Str {
		t.Fatalf("%d agents got the task: %v", len(won), won)
	}
	h.follow(a, `{"by":"a"}`).Want("error_code=STATE_CLAIM_ENDED", "next_actions.0.instruction.tool=next_task")
	h.follow(won[0], `{"by":"winner"}`).OK()
	h.status(id, "run.status=succeeded", "run.output.think.by=winner")
}

func TestTwentyAgentsGetTwentyTasks(t *testing.T) {
	for name, runs := range map[string]int{"of one list": 1, "of twenty runs": 20} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t, each("answered_by: pool"))
			var hubs []*testkit.Hub
			for i := range 20 {
				if hubs = append(hubs, h.Hub); i < runs {
					h.launch("w", `{"list":[1`+strings.Repeat(",1", 20/runs-1)+`]}`)
				}
			}
			tasks := map[string]bool{}
			for _, r := range atOnce(t, hubs...) {
				tasks[r.Get("next_actions.0.instruction.params.[run_id,item]").Raw] = true
			}
			if len(tasks) != 20 {
				t.Fatalf("got %d different tasks", len(tasks))
			}
			h.next().Want("task=", "next_actions=[]", "ask_again.tool=next_task")
		})
	}
}

func TestTheRepliesAloneDrainAQueueOldestFirst(t *testing.T) {
	h := newHub(t, plain+"\n  again: {description: Again., execution: agent, depends_on: [think]}")
	h.Register(t, testkit.Workflow("other", "steps:"+plain))
	other := h.launch("other", `{}`)
	h.Do(t, "start_run", `"workflow_id":"w"`).OK() // Its caller answers this one.
	first, second := h.launch("w", `{"n":1}`), h.launch("w", `{"n":2}`)
	h.Do(t, "next_task", `"workflows":["typo"]`).Refused("no workflow")
	var done []string
	for reply := h.Do(t, "next_task", `"workflows":["w"]`); reply.Get("next_actions.0").Exists(); {
		h.Clock.Advance(time.Second)
		done = append(done, reply.Get("run_id").Str+" "+reply.Get("task.[step,run_params.n,outputs.think.by]").Raw)
		reply = h.follow(h.follow(reply, `{"by":"me"}`).OK(), "").OK()
	}
	if want := []string{first + ` ["think",1]`, second + ` ["think",2]`, first + ` ["again",1,"me"]`, second + ` ["again",2,"me"]`}; fmt.Sprint(done) != fmt.Sprint(want) {
		t.Fatalf("got %v, want %v", done, want)
	}
	h.next().Want("run_id=" + other)
}

func TestWhenAnAnswerNeedsAClaim(t *testing.T) {
	const answer = `"run_id":%q,"command":"think","params":{"by":"caller"}`
	h := newHub(t, plain)
	h.Do(t, "execute_step", answer, h.launch("w", `{}`)).Want("run_phase=completed")
	h.next().Want("task=")

	id := h.launch("w", `{}`)
	task := h.next()
	h.Do(t, "execute_step", answer, id).Want("error_code=STATE_CLAIM_REQUIRED")
	h.status(id, "waitingFor=pool", "next_actions.#.instruction.tool="+`["advance_run"]`)
	refused := h.follow(task, `{"by":1}`).Want("error_code=VALIDATION_OUTPUT_SCHEMA")
	h.follow(refused, `{"by":"me"}`).Want("run_phase=completed", "agent_action=")

	h.Register(t, testkit.Workflow("strict", "steps:"+pooled))
	started := h.Do(t, "start_run", `"workflow_id":"strict"`)
	h.Do(t, "execute_step", answer, started.Get("run_id").Str).Want("error_code=STATE_CLAIM_REQUIRED")
	h.Do(t, "list_attention_runs", nil).Want("counts.agent=1")
	h.follow(h.follow(started, ""), `{"by":"me"}`).Want("run_phase=completed")
}

func TestALostReplyIsRepeatedUnderItsKey(t *testing.T) {
	h := newHub(t, plain)
	h.launch("w", `{}`)
	second := h.launch("w", `{}`)
	claim := h.Do(t, "next_task", `"idempotencyKey":"k"`).Get("task.claim").Str
	h.Do(t, "next_task", `"idempotencyKey":"k"`).Want("task.claim=" + claim)
	h.next().Want("run_id=" + second)
}

func TestAWaitingAgentGetsATaskThatComesLater(t *testing.T) {
	h := newHub(t, plain)
	got := make(chan testkit.Reply)
	go func() {
		reply, _ := h.Try(t, "next_task", `"waitSeconds":20`)
		got <- reply
	}()
	h.Register(t, testkit.Workflow("late", "steps:"+plain))
	id := h.launch("late", `{}`)
	(<-got).Want("run_id=" + id)
}

func TestATraceRenewsAClaimAlsoWhenItsBufferIsFull(t *testing.T) {
	h := newHub(t, pooled)
	id := h.launch("w", `{}`)
	task := h.next()
	trace := func(entries int) testkit.Reply {
		h.Advance(t, 14*time.Minute)
		return h.Do(t, "append_trace", `"run_id":%q,"step_id":"think","claim":%s,"entries":[{"event":"e"}%s]`, id, task.Get("task.claim").Raw, strings.Repeat(`,{"event":"e"}`, entries-1))
	}
	trace(200).OK()
	trace(1).Want("error_code=BUFFER_FULL")
	h.Advance(t, 14*time.Minute)
	h.follow(task, `{"by":"me"}`).Want("run_phase=completed", "adopted_anonymous=200")
	trace(1).Want("error_code=STATE_CLAIM_ENDED")
}

func TestAReleasedTaskGoesToTheBack(t *testing.T) {
	h := newHub(t, pooled)
	first, second := h.launch("w", `{}`), h.launch("w", `{}`)
	task := h.next().Want("run_id=" + first)
	h.Clock.Advance(time.Second)
	release := fmt.Sprintf(`"run_id":%q,"claim":%s`, first, task.Get("task.claim").Raw)
	h.follow(h.Do(t, "release_task", release).OK(), "").Want("run_id=" + second)
	h.Do(t, "release_task", release).Refused("claim has ended")
	h.next().Want("run_id=" + first)
}

func TestEveryThirdExpiryAsksAPerson(t *testing.T) {
	for name, steps := range map[string]string{"a step": pooled, "an item": each("answered_by: pool")} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t, steps)
			id := h.launch("w", `{"list":[1]}`)
			for _, choice := range []string{"retry", "done"} {
				for range 3 {
					h.next().Want("run_id=" + id)
					h.Advance(t, 16*time.Minute)
				}
				h.next().Want("task=")
				h.status(id, "run.status=paused")
				h.decide(choice)
			}
			h.status(id, "run.status=succeeded")
		})
	}
}

func TestALaterPassComesWithFeedback(t *testing.T) {
	h := newHub(t, pooled+"\n  review: {description: Read., execution: auto, depends_on: [think], gate: {choices: [approve, request_changes]}, repeat: {from: think, max: 3}}")
	id := h.launch("w", `{}`)
	first := h.next()
	h.follow(first, `{"by":"first"}`).Want("status=ok", "gate=", "next_actions.0.instruction.tool=next_task")
	h.decide("request_changes")
	second := h.next().Want("next_actions.0.instruction.call_with.pass=2", "next_actions.0.feedback.previous_answer.by=first")
	h.follow(first, `{"by":"again"}`).Want("error_code=STATE_CLAIM_ENDED")
	h.Do(t, "execute_step", `"run_id":%q,"command":"think","claim":%s,"params":{"by":"x"}`, id, second.Get("task.claim").Raw).Want("error_code=VALIDATION_CLAIM_MISMATCH")
	h.follow(second, `{"by":"second"}`).OK()
	h.decide("approve")
	h.status(id, "run.status=succeeded", "run.output.think.by=second")
}

func TestAPauseStopsNewClaimsAndTheClockButNoAnswer(t *testing.T) {
	h := newHub(t, each("answered_by: pool, timeout_seconds: 60"))
	id := h.launch("w", `{"list":["a","b"]}`)
	task := h.next()
	h.Do(t, "pause_run", `"runId":%q`, id).OK()
	h.next().Want("task=")
	h.Advance(t, 10*time.Minute)
	h.follow(task, `{}`).OK()
	h.Do(t, "resume_run", `"runId":%q`, id).OK()
	h.Advance(t, 59*time.Second)
	h.follow(h.next(), `{}`).Want("run_phase=completed")
}

func TestCancellingEndsAClaimAtOnce(t *testing.T) {
	h := newHub(t, each("answered_by: pool"))
	id := h.launch("w", `{"list":["a","b"]}`)
	task := h.next()
	h.Do(t, "cancel_run", `"runId":%q`, id).OK()
	h.follow(task, `{}`).Want("error_code=STATE_CLAIM_ENDED", "next_actions.0.instruction.tool=next_task")
	h.next().Want("task=")
	h.Do(t, "retry_run", `"runId":%q`, id).OK()
}

func TestAnUnansweredStepTimesOut(t *testing.T) {
	for _, by := range []string{"", ", answered_by: pool", ", answered_by: runner"} {
		h := newHub(t, "\n  think: {description: Think., execution: agent, timeout_seconds: 60"+by+"}")
		id := h.Do(t, "start_run", `"workflow_id":"w"`).Get("run_id").Str
		h.Advance(t, 59*time.Second)
		h.status(id, "run.run_phase=running")
		h.Advance(t, 2*time.Second)
		h.status(id, "run.status=timed_out", "run.error~not answered within 60 s")
		h.next().Want("task=")
	}
}

func TestEachItemHasItsOwnTimeAndARetryOffersOnlyTheFailed(t *testing.T) {
	h := newHub(t, strings.Replace(each("timeout_seconds: 60"), "concurrency: 20", "concurrency: 1", 1))
	id := h.launch("w", `{"list":["a","b"]}`)
	h.Advance(t, 50*time.Second)
	h.follow(h.next(), `{"of":"a"}`).OK()
	h.Advance(t, 50*time.Second)
	late := h.next().Want("next_actions.0.prompt=About b.")
	h.Clock.Advance(11 * time.Second)
	h.follow(late, `{"of":"late"}`).Want("error_code=STATE_CLAIM_ENDED")
	h.status(id, "run.status=failed")
	id = h.Do(t, "retry_run", `"runId":%q`, id).OK().Get("run.id").Str
	h.follow(h.next(), `{"of":"b"}`).OK()
	h.status(id, `run.output.think.results.#.of=["a","b"]`)
}

func TestAStepForAModelNeedsOne(t *testing.T) {
	h := newHub(t, "\n  think: {description: Think., execution: agent, answered_by: model}")
	h.Do(t, "preflight_workflow", `"id":"w"`).Want("~model_missing")
	h.Do(t, "start_run", `"workflow_id":"w"`).Refused("STEPWELL_MODEL")
}

func TestThePoolAnswersChildRuns(t *testing.T) {
	h := newHub(t, plain)
	h.Register(t, testkit.Workflow("parent", "steps:\n  all: {description: All., execution: workflow, workflow: w, for_each: {in: run.params.list}}"))
	id := h.launch("parent", `{"list":[{},{}]}`)
	h.Settle(t)
	for range 2 {
		h.follow(h.next(), `{"by":"me"}`).Want("run_phase=completed")
	}
	h.Settle(t)
	h.status(id, "run.status=succeeded", "run.output.all.count=2")
}
