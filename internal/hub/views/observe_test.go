package views_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	reviewed = `
  draft: {description: Write, execution: agent}
  review: {description: Review, execution: auto, depends_on: [draft], trust: human_confirmed}
  publish: {description: Publish, execution: auto, depends_on: [review]}`
	guarded = `
  draft: {description: Write, execution: agent}
  check: {description: Check, execution: guard, depends_on: [draft], abort_unless: ["draft.ok == true"], abort_message: Not good enough}`
	stuck = `
  draft: {description: Write, execution: auto}
  send: {description: Send, execution: auto, depends_on: [draft], preconditions: ["draft.ok == true"]}`
)

// hub is a server whose clock stands still, and whose reads are counted.
type hub struct {
	*testkit.Hub
	t     testing.TB
	clock *testkit.Clock
	meter *storetest.Meter
}

func newHub(t testing.TB, options ...testkit.Option) *hub {
	h := &hub{t: t, clock: testkit.NewClock()}
	h.Hub = testkit.Start(t, append(options, testkit.WithClock(h.clock), testkit.WithManualScheduler(), testkit.WithoutWorker(),
		testkit.WithBackend(func(b store.Backend) store.Backend {
			h.meter = storetest.NewMeter(b)
			return h.meter
		}))...)
	return h
}

func (h *hub) register(id, steps string) {
	h.t.Helper()
	h.Register(h.t, fmt.Sprintf("id: %s\nname: %[1]s\nversion: 1\nsteps:%s", id, steps))
}

// call fails the test on a refusal.
func (h *hub) call(tool, format string, args ...any) gjson.Result {
	h.t.Helper()
	reply := h.Call(h.t, tool, fmt.Sprintf(format, args...))
	if reply.Get("error").Exists() || reply.Get("status").Str == "error" {
		h.t.Fatalf("%s: %s", tool, reply.Raw)
	}
	return reply
}

func (h *hub) read(tool, id string) gjson.Result {
	h.t.Helper()
	return h.call(tool, `{"runId":%q}`, id)
}

func (h *hub) start(slug, input string) string {
	h.t.Helper()
	return h.call("run_workflow", `{"id":%q,"input":%s,"idempotencyKey":%q}`, slug, input, uuid.NewString()).Get("run.id").Str
}

func (h *hub) answer(id, step, params string) gjson.Result {
	h.t.Helper()
	return h.call("execute_step", `{"run_id":%q,"command":%q,"params":%s}`, id, step, params)
}

// change gives a run one command, in an entry of its own.
func (h *hub) change(id string, command func(*run.Run)) {
	h.t.Helper()
	h.update(func(call *ops.Call) error {
		r, err := h.Runs.Open(h.t.Context(), call, id)
		if err != nil {
			return err
		}
		command(r)
		return r.Save(h.t.Context())
	})
}

func (h *hub) update(do func(*ops.Call) error) {
	h.t.Helper()
	if err := h.Backends.DB.Update(h.t.Context(), func(tx *store.Tx) error {
		return do(&ops.Call{Origin: ops.Origin{Caller: ops.Owner}, Now: h.clock.Now(), Tx: tx})
	}); err != nil {
		h.t.Fatal(err)
	}
}

func (h *hub) decide(id, choice, comment string) {
	h.t.Helper()
	h.change(id, func(r *run.Run) {
		if err := r.Vote(engine.Ballot{Question: r.OpenQuestion().ID, Choice: choice, By: "owner", Comment: comment}); err != nil {
			h.t.Fatal(err)
		}
	})
}

// want checks "path=value" pairs.
func want(t testing.TB, reply gjson.Result, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		path, value, _ := strings.Cut(pair, "=")
		if got := reply.Get(path).String(); got != value {
			t.Errorf("%s is %s, want %s, in %.2000s", path, got, value, reply.Raw)
		}
	}
}

func TestEveryViewOfARun(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	id := h.start("note", `{"title":"Bees","topic":"private input"}`)
	want(t, h.read("wait_for_run", id), "reason=needs_agent", "next_actions.0.instruction.params.command=draft")
	want(t, h.read("get_run_flow", id), `nodes.#.status=["ready","pending","pending"]`, "edges.1.from=review", "nodes.1.gate=true")
	want(t, h.read("get_run_diagnostics", id), "diagnostics=", "run.status=running")

	h.answer(id, "draft", `{"words":3,"api_key":"hunter2","body":["private output"]}`)
	var token string
	h.change(id, func(r *run.Run) { token = r.OpenQuestion().Token })
	for _, tool := range []string{"get_run_status", "wait_for_run", "get_run_handoff", "get_run_diagnostics", "get_run_events", "get_run_timeline", "get_run_logs"} {
		if reply := h.read(tool, id).Raw; strings.Contains(reply, token) {
			t.Errorf("%s shows the claim token: %s", tool, reply)
		}
	}
	want(t, h.read("get_run_status", id), "run.status=waiting_approval", "waitingFor=person", "approvalHold=true", "approvals.#=1", "pool.waitingApproval=1")
	want(t, h.read("get_run_diagnostics", id), "diagnostics.heldStep=review", "diagnostics.approval.status=pending")
	want(t, h.call("get_dashboard", `{}`), "stats.byStatus.waiting_approval=1", "pendingApprovals.0.runId="+id, "recentRuns.0.title=Bees")

	h.decide(id, "approve", "Fine")
	h.call("put_artifact", `{"runId":%q,"name":"note.txt","content":"Bees"}`, id)
	events := h.read("get_run_events", id)
	want(t, events, "events.#.seq=[1,2,3,4,5,6,7,8,9]", "total=9", `events.#.type=["run.created","run.started","workflow.step","workflow.step",`+
		`"approval.requested","approval.approved","workflow.step","run.succeeded","artifact.created"]`)
	if strings.Contains(events.Raw, "private") {
		t.Errorf("events hold an input or an output: %s", events.Raw)
	}
	want(t, h.read("get_run_timeline", id), `entries.#.payload.transition=["created","started","completed"]`,
		"entries.@reverse.0.kind=artifact", "entries.@reverse.0.payload.name=note.txt", "truncated=false")
	handoff := h.read("get_run_handoff", id)
	want(t, handoff, "run.status=succeeded", "headHash="+h.read("verify_run", id).Get("headHash").Str, "approvals.0.choice=approve",
		"approvals.0.decidedBy=owner", "approvals.0.comment=Fine", `outputs.0.keys=["words","api_key","body"]`, `outputs.0.scalars={"words":3}`,
		"artifacts.0.name=note.txt", "flow.counts.completed=3", "diagnostics=", "truncated=")

	again := h.read("rerun_workflow_run", id).Get("run.id").Str
	want(t, h.read("get_run_events", again), `events.#.type=["run.created","run.rerun_of","run.started"]`, "events.1.data.runId="+id)
	want(t, h.Call(t, "get_run_handoff", `{"runId":"none"}`), "status=404")
}

func TestTroubleIsDiagnosedAndListed(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	h.register("guarded", guarded)
	h.register("stuck", stuck)
	ids := []string{h.start("note", `{}`), h.start("stuck", `{}`), h.start("note", `{}`), h.start("guarded", `{}`)}
	rejected := h.start("note", `{}`)
	for _, id := range []string{ids[0], ids[3], rejected} {
		h.answer(id, "draft", `{"ok":false}`)
	}
	h.decide(rejected, "reject", "No")

	want(t, h.read("get_run_diagnostics", ids[1]), "diagnostics.heldStep=send", "diagnostics.failureType=precondition")
	want(t, h.read("get_run_diagnostics", ids[3]), "diagnostics.status=blocked_by_gate", "diagnostics.failedStep=check", "diagnostics.logExcerpts.#=1")
	want(t, h.read("get_run_diagnostics", rejected), "diagnostics.status=cancelled", "diagnostics.approval.resolution=rejected")
	want(t, h.call("list_attention_runs", `{}`), `runs.#.reason=["person","operator","agent","failed"]`, "runs.#.id="+string(jsonx.Must(ids)), "truncated=false")
	h.clock.Advance(25 * time.Hour)
	want(t, h.call("list_attention_runs", `{}`), "counts.failed=0", "runs.#=3")
}

func TestEventsAgreeWithTheCardOnWhatAChoiceMeans(t *testing.T) {
	h := newHub(t)
	h.register("mail", "\n  send: {description: Send, execution: auto, trust: human_confirmed, gate: {choices: [send, decline]}}")
	id := h.start("mail", `{}`)
	h.decide(id, "decline", "")
	want(t, h.read("get_run_status", id), "approvals.0.resolution=rejected", "events.4.type=approval.rejected", "events.4.data.choice=decline")
	want(t, h.read("get_run_handoff", id), "approvals.0.status=rejected")
}

func TestWaitingForAPersonEndsWhenTheyAct(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	id := h.start("note", `{}`)
	h.answer(id, "draft", `{}`)
	first := h.read("wait_for_run", id)
	want(t, first, "reason=needs_person", "timedOut=false")
	since := first.Get("nextSince").Str
	want(t, h.call("wait_for_run", `{"runId":%q,"since":%q,"timeoutSeconds":0.01}`, id, since), "timedOut=true", "nextSince="+since, "entries.#=0")

	woken := make(chan gjson.Result)
	go func() {
		reply, err := h.Try(t.Context(), testkit.OwnerToken, "wait_for_run", fmt.Sprintf(`{"runId":%q,"since":%q}`, id, since))
		if err != nil {
			t.Error(err)
		}
		woken <- reply
	}()
	h.decide(id, "approve", "")
	want(t, <-woken, "reason=ended", "run.status=succeeded", "entries.0.payload.type=approval.approved")
}

// The run is scheduled, held and released, which are the cases in which events and the engine's facts differ in number.
func TestPagesOfALongRunAgreeWithTheWhole(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	var id string
	h.update(func(call *ops.Call) error {
		target, err := h.Runs.Runnable(t.Context(), call, "note")
		if err != nil {
			return err
		}
		if err := jsonx.Unmarshal([]byte(`{"runStartApproval":true}`), &target.Approval); err != nil {
			return err
		}
		r, err := h.Runs.Start(t.Context(), call, run.Request{Target: target, Started: engine.Started{Origin: engine.Origin{Type: "schedule", ScheduleID: "s"}}})
		id = r.State.ID
		return err
	})
	for i := range 300 {
		if i == 5 {
			h.decide(id, "approve", "")
		}
		h.change(id, func(r *run.Run) {
			for range i%3 + 1 {
				r.Note(engine.Note{Type: "log", Message: "one\n[forged] two"})
			}
		})
	}
	whole := h.call("get_run_events", `{"runId":%q,"limit":1000}`, id)
	want(t, whole, "events.#=605", "total=605", "events.1.type=run.scheduled", "events.12.type=approval.approved", "events.13.type=run.started", "nextCursor=")
	want(t, h.read("get_run_status", id), "events.#=20", "events.19.seq=605")
	if lines := strings.Count(h.read("get_run_logs", id).Get("text").Str, "\n"); lines != 605 {
		t.Errorf("the log has %d lines", lines)
	}

	events, seq := whole.Get("events").Array(), 0
	for cursor := "0"; cursor != ""; {
		page := h.call("get_run_events", `{"runId":%q,"limit":13,"cursor":%q}`, id, cursor)
		for _, e := range page.Get("events").Array() {
			if seq++; e.Raw != events[seq-1].Raw || e.Get("seq").Int() != int64(seq) {
				t.Fatalf("event %d is %s", seq, e.Raw)
			}
		}
		cursor = page.Get("nextCursor").Str
	}
	var seqs []int64
	since := "2000-01-01T00:00:00Z"
	for more := true; more; {
		page := h.call("get_run_timeline", `{"runId":%q,"limit":7,"cursor":%q}`, id, since)
		for _, e := range page.Get("entries.#.payload.seq").Array() {
			seqs = append(seqs, e.Int())
		}
		since, more = page.Get("nextSince").Str, page.Get("truncated").Bool()
	}
	if seq != 605 || len(seqs) != 605 || len(slices.Compact(seqs)) != 605 {
		t.Errorf("pages held %d events and %d timeline entries", seq, len(seqs))
	}

	h.meter.Take()
	want(t, h.call("get_run_timeline", `{"runId":%q,"since":%q}`, id, events[601].Get("createdAt").Str), "entries.#=3")
	want(t, h.call("get_run_events", `{"runId":%q,"afterSeq":603}`, id), "events.#.seq=[604,605]")
	if n := h.meter.Take().ItemsRead; n > 12 {
		t.Errorf("two late pages read %d items", n)
	}
	want(t, h.Call(t, "get_run_events", fmt.Sprintf(`{"runId":%q,"cursor":"x"}`, id)), "status=400")
}

func TestHandoffStaysSmall(t *testing.T) {
	h := newHub(t)
	const gates = 60
	name := func(i int) string { return fmt.Sprintf("s%d_%s", i, strings.Repeat("x", 150)) }
	steps := fmt.Sprintf("\n  %s: {description: d, execution: agent}", name(0))
	for i := 1; i <= gates; i++ {
		steps += fmt.Sprintf("\n  %s: {description: d, execution: auto, depends_on: [%s], trust: human_confirmed}", name(i), name(i-1))
	}
	h.register("long", steps)
	costly := strings.Repeat("\x01", 1500)
	id := h.start("long", fmt.Sprintf(`{"title":%s}`, jsonx.Must(costly)))
	output := map[string]string{}
	for i := range 200 {
		output[fmt.Sprint(i, costly[:50])] = costly[:18]
	}
	h.answer(id, name(0), string(jsonx.Must(output)))
	for i := range 25 {
		h.call("put_artifact", `{"runId":%q,"name":"%d%s","content":"x"}`, id, i, strings.Repeat("n", 150))
	}
	for i := 1; i < gates; i++ {
		h.decide(id, "approve", costly)
		handoff := h.read("get_run_handoff", id)
		if len(handoff.Raw) >= 8000 {
			t.Fatalf("after %d decisions the handoff has %d bytes", i, len(handoff.Raw))
		}
		want(t, handoff, fmt.Sprint("approvalCount=", i+1), "approvals.@reverse.0.status=pending", "approvals.@reverse.1.step="+name(i))
		if i < 10 {
			want(t, handoff, fmt.Sprint("approvals.#=", i+1))
		}
	}
	h.call("cancel_run", `{"runId":%q,"reason":%s}`, id, jsonx.Must(costly))
	if handoff := h.read("get_run_handoff", id); len(handoff.Raw) >= 8000 || handoff.Get("truncated.0").Str != "approvals" {
		t.Errorf("the handoff has %d bytes: %s", len(handoff.Raw), handoff.Raw)
	}
}

func TestMenuIsSmallAndFollowsScopes(t *testing.T) {
	h := newHub(t)
	for i := range 25 {
		h.register(fmt.Sprint("w", i), reviewed+"\ndescription: "+strings.Repeat("long ", 200))
	}
	menu := h.call("get_menu", `{}`)
	want(t, menu, "workflows.0.slug=w0", "moreWorkflows=true")
	if len(menu.Raw) > 8<<10 || !strings.Contains(menu.Get("tools").Raw, `"create_token"`) {
		t.Errorf("the menu has %d bytes: %s", len(menu.Raw), menu.Raw)
	}
	token := h.call("create_token", `{"name":"reader","scopes":["read"]}`).Get("token.token").Str
	if tools := h.CallAs(t, token, "get_menu", nil).Get("tools").Raw; strings.Contains(tools, `"run_workflow"`) || !strings.Contains(tools, `"get_run_logs"`) {
		t.Errorf("a reader is offered %s", tools)
	}
}
