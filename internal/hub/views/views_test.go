package views_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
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
	t testing.TB
}

func newHub(t testing.TB, options ...testkit.Option) *hub {
	h := &hub{t: t}
	h.Hub = testkit.New(t, append(options, testkit.WithMeter())...)
	return h
}

func (h *hub) register(id, steps string) {
	h.t.Helper()
	h.Register(h.t, testkit.Workflow(id, "steps:"+steps))
}

func (h *hub) read(tool, id string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, tool, `{"runId":%q}`, id).OK()
}

func (h *hub) start(slug, input string) string {
	h.t.Helper()
	return h.Do(h.t, "run_workflow", `{"id":%q,"input":%s}`, slug, input).OK().Get("run.id").Str
}

func (h *hub) answer(id, step, params string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, "execute_step", `{"run_id":%q,"command":%q,"params":%s}`, id, step, params).OK()
}

// change gives a run one command, in an entry of its own.
func (h *hub) change(id string, command func(*run.Run)) {
	h.t.Helper()
	h.Update(h.t, func(call *ops.Call) error {
		r, err := h.Runs.Open(h.t.Context(), call, id)
		if err != nil {
			return err
		}
		command(r)
		return r.Save(h.t.Context())
	})
}

func (h *hub) decide(id, choice, comment string) {
	h.t.Helper()
	h.change(id, func(r *run.Run) {
		if err := r.Vote(engine.Ballot{Question: r.OpenQuestion().ID, Choice: choice, By: "owner", Comment: comment}); err != nil {
			h.t.Fatal(err)
		}
	})
}

func TestEveryViewOfARun(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	id := h.start("note", `{"title":"Bees","topic":"private input"}`)
	h.read("wait_for_run", id).Want("reason=needs_agent", "next_actions.0.instruction.params.command=draft")
	h.read("get_run_flow", id).Want(`nodes.#.status=["ready","pending","pending"]`, "edges.1.from=review", "nodes.1.gate=true")
	h.read("get_run_diagnostics", id).Want("diagnostics=", "run.status=running")

	h.answer(id, "draft", `{"words":3,"api_key":"hunter2","body":["private output"]}`)
	var token string
	h.change(id, func(r *run.Run) { token = r.OpenQuestion().Token })
	for _, tool := range []string{"get_run_status", "wait_for_run", "get_run_handoff", "get_run_diagnostics", "get_run_events", "get_run_timeline", "get_run_logs"} {
		if reply := h.read(tool, id).Raw; strings.Contains(reply, token) {
			t.Errorf("%s shows the claim token: %s", tool, reply)
		}
	}
	h.read("get_run_status", id).Want("run.status=waiting_approval", "waitingFor=person", "approvalHold=true", "approvals.#=1", "pool.waitingApproval=1")
	h.read("get_run_diagnostics", id).Want("diagnostics.heldStep=review", "diagnostics.approval.status=pending")
	h.Do(t, "get_dashboard", `{}`).OK().Want("stats.byStatus.waiting_approval=1", "pendingApprovals.0.runId="+id, "recentRuns.0.title=Bees")

	h.decide(id, "approve", "Fine")
	h.Do(t, "put_artifact", `{"runId":%q,"name":"note.txt","content":"Bees"}`, id).OK()
	events := h.read("get_run_events", id)
	events.Want("events.#.seq=[1,2,3,4,5,6,7,8,9,10]", "total=10", `events.#.type=["run.created","run.started","workflow.step","workflow.step","workflow.step",`+
		`"approval.requested","approval.approved","workflow.step","run.succeeded","artifact.created"]`)
	if strings.Contains(events.Raw, "private") {
		t.Errorf("events hold an input or an output: %s", events.Raw)
	}
	h.read("get_run_timeline", id).Want(`entries.#.payload.transition=["created","started","completed"]`,
		"entries.@reverse.0.kind=artifact", "entries.@reverse.0.payload.name=note.txt", "truncated=false")
	handoff := h.read("get_run_handoff", id)
	handoff.Want("run.status=succeeded", "headHash="+h.read("verify_run", id).Get("headHash").Str, "approvals.0.choice=approve",
		"approvals.0.decidedBy=owner", "approvals.0.comment=Fine", `outputs.0.keys=["words","api_key","body"]`, `outputs.0.scalars={"words":3}`,
		"artifacts.0.name=note.txt", "flow.counts.completed=3", "diagnostics=", "truncated=")

	again := h.read("rerun_workflow_run", id).Get("run.id").Str
	h.read("get_run_events", again).Want(`events.#.type=["run.created","run.rerun_of","run.started","workflow.step"]`, "events.1.data.runId="+id)
	h.Do(t, "get_run_handoff", `{"runId":"none"}`).Want("status=404")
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

	h.read("get_run_diagnostics", ids[1]).Want("diagnostics.heldStep=send", "diagnostics.failureType=precondition")
	h.read("get_run_diagnostics", ids[3]).Want("diagnostics.status=blocked_by_gate", "diagnostics.failedStep=check", "diagnostics.logExcerpts.#=1")
	h.read("get_run_diagnostics", rejected).Want("diagnostics.status=cancelled", "diagnostics.approval.resolution=rejected")
	h.Do(t, "list_attention_runs", `{}`).OK().Want(`runs.#.reason=["person","operator","agent","failed"]`, "runs.#.id="+string(jsonx.Must(ids)), "truncated=false")
	h.Clock.Advance(25 * time.Hour)
	h.Do(t, "list_attention_runs", `{}`).OK().Want("counts.failed=0", "runs.#=3")
}

func TestEventsAgreeWithTheCardOnWhatAChoiceMeans(t *testing.T) {
	h := newHub(t)
	h.register("mail", "\n  send: {description: Send, execution: auto, trust: human_confirmed, gate: {choices: [send, decline]}}")
	id := h.start("mail", `{}`)
	h.decide(id, "decline", "")
	h.read("get_run_status", id).Want("approvals.0.resolution=rejected", "events.4.type=approval.rejected", "events.4.data.choice=decline")
	h.read("get_run_handoff", id).Want("approvals.0.status=rejected")
}

func TestWaitingForAPersonEndsWhenTheyAct(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	id := h.start("note", `{}`)
	h.answer(id, "draft", `{}`)
	first := h.read("wait_for_run", id)
	first.Want("reason=needs_person", "timedOut=false")
	since := first.Get("nextSince").Str
	h.Do(t, "wait_for_run", `{"runId":%q,"since":%q,"timeoutSeconds":0.01}`, id, since).OK().Want("timedOut=true", "nextSince="+since, "entries.#=0")

	woken := make(chan testkit.Reply)
	go func() {
		reply, err := h.Try(t, "wait_for_run", `{"runId":%q,"since":%q}`, id, since)
		if err != nil {
			t.Error(err)
		}
		woken <- reply
	}()
	h.decide(id, "approve", "")
	(<-woken).Want("reason=ended", "run.status=succeeded", "entries.0.payload.type=approval.approved")
}

// The run is scheduled, held and released, which are the cases in which events and the engine's facts differ in number.
func TestPagesOfALongRunAgreeWithTheWhole(t *testing.T) {
	h := newHub(t)
	h.register("note", reviewed)
	var id string
	h.Update(t, func(call *ops.Call) error {
		target, err := h.Runs.Runnable(t.Context(), call, "note")
		if err != nil {
			return err
		}
		if err := jsonx.Unmarshal([]byte(`{"runStartApproval":true}`), &target.Approval); err != nil {
			return err
		}
		r, err := h.Runs.Start(t.Context(), call, run.Request{Target: target, Attended: true, Started: engine.Started{Origin: engine.Origin{Type: "schedule", ScheduleID: "s"}}})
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
	whole := h.Do(t, "get_run_events", `{"runId":%q,"limit":1000}`, id).OK()
	whole.Want("events.#=605", "total=605", "events.1.type=run.scheduled", "events.12.type=approval.approved", "events.13.type=run.started", "nextCursor=")
	h.read("get_run_status", id).Want("events.#=20", "events.19.seq=605")
	if lines := strings.Count(h.read("get_run_logs", id).Get("text").Str, "\n"); lines != 605 {
		t.Errorf("the log has %d lines", lines)
	}

	events, seq := whole.Get("events").Array(), 0
	for cursor := "0"; cursor != ""; {
		page := h.Do(t, "get_run_events", `{"runId":%q,"limit":13,"cursor":%q}`, id, cursor).OK()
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
		page := h.Do(t, "get_run_timeline", `{"runId":%q,"limit":7,"cursor":%q}`, id, since).OK()
		for _, e := range page.Get("entries.#.payload.seq").Array() {
			seqs = append(seqs, e.Int())
		}
		since, more = page.Get("nextSince").Str, page.Get("truncated").Bool()
	}
	if seq != 605 || len(seqs) != 605 || len(slices.Compact(seqs)) != 605 {
		t.Errorf("pages held %d events and %d timeline entries", seq, len(seqs))
	}

	h.Meter.Take()
	h.Do(t, "get_run_timeline", `{"runId":%q,"since":%q}`, id, events[601].Get("createdAt").Str).OK().Want("entries.#=3")
	h.Do(t, "get_run_events", `{"runId":%q,"afterSeq":603}`, id).OK().Want("events.#.seq=[604,605]")
	if n := h.Meter.Take().ItemsRead; n > 12 {
		t.Errorf("two late pages read %d items", n)
	}
	h.Do(t, "get_run_events", `{"runId":%q,"cursor":"x"}`, id).Want("status=400")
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
		h.Do(t, "put_artifact", `{"runId":%q,"name":"%d%s","content":"x"}`, id, i, strings.Repeat("n", 150)).OK()
	}
	for i := 1; i < gates; i++ {
		h.decide(id, "approve", costly)
		handoff := h.read("get_run_handoff", id)
		if len(handoff.Raw) >= 8000 {
			t.Fatalf("after %d decisions the handoff has %d bytes", i, len(handoff.Raw))
		}
		handoff.Want(fmt.Sprint("approvalCount=", i+1), "approvals.@reverse.0.status=pending", "approvals.@reverse.1.step="+name(i))
		if i < 10 {
			handoff.Want(fmt.Sprint("approvals.#=", i+1))
		}
	}
	h.Do(t, "cancel_run", `{"runId":%q,"reason":%s}`, id, jsonx.Must(costly)).OK()
	if handoff := h.read("get_run_handoff", id); len(handoff.Raw) >= 8000 || handoff.Get("truncated.0").Str != "approvals" {
		t.Errorf("the handoff has %d bytes: %s", len(handoff.Raw), handoff.Raw)
	}
}

func TestMenuIsSmallAndFollowsScopes(t *testing.T) {
	h := newHub(t)
	for i := range 25 {
		h.register(fmt.Sprint("w", i), reviewed+"\ndescription: "+strings.Repeat("long ", 200))
	}
	menu := h.Do(t, "get_menu", `{}`).OK()
	menu.Want("workflows.0.slug=w0", "moreWorkflows=true")
	if len(menu.Raw) > 8<<10 || !strings.Contains(menu.Get("tools").Raw, `"create_token"`) {
		t.Errorf("the menu has %d bytes: %s", len(menu.Raw), menu.Raw)
	}
	token := h.Do(t, "create_token", `{"name":"reader","scopes":["read"]}`).OK().Get("token.token").Str
	if tools := h.As(token).Do(t, "get_menu", nil).Get("tools").Raw; strings.Contains(tools, `"run_workflow"`) || !strings.Contains(tools, `"get_run_logs"`) {
		t.Errorf("a reader is offered %s", tools)
	}
}
