package views_test

import (
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/testkit"
)

func (h *hub) stats(args string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, "get_workflow_stats", args).OK()
}

// about checks times to the second, as entries made at one instant are a millisecond apart.
func about(t *testing.T, reply testkit.Reply, want map[string]time.Duration) {
	t.Helper()
	for path, d := range want {
		if got := time.Duration(reply.Get(path).Int()) * time.Millisecond; got.Round(time.Second) != d {
			t.Errorf("%s is %v, want %v: %s", path, got, d, reply.Raw)
		}
	}
}

func TestStatsOfAWorkflow(t *testing.T) {
	h := newHub(t)
	h.register("note", `
  draft: {description: Write, execution: agent, input_schema: {type: object, required: [ok]}}
  check: {description: Check, execution: guard, depends_on: [draft], abort_unless: ["draft.ok == true"]}
  review: {description: Review, execution: auto, depends_on: [check], trust: human_confirmed}
  send: {description: Send, execution: agent, depends_on: [review]}`)
	h.stats(`{"workflow":"note"}`).Want("runs=0", "days=30", "successRate=", "byDay=[]", "slowestSteps=[]")
	h.Do(t, "get_workflow_stats", `{"workflow":"nope"}`).Refused("no workflow")

	good := h.start("note", `{}`)
	h.Clock.Advance(time.Minute)
	h.Do(t, "execute_step", `{"run_id":%q,"command":"draft","params":{}}`, good).Refused("ok")
	h.answer(good, "draft", `{"ok":true}`)
	h.Clock.Advance(10 * time.Minute)
	h.decide(good, "approve", "")
	h.Clock.Advance(3 * time.Minute)
	h.change(good, func(r *run.Run) { r.Use("send", engine.Usage{Model: "m", TotalTokens: 10, CostMicros: 800, Calls: 1}) })
	h.answer(good, "send", `{}`)

	h.Clock.Advance(48 * time.Hour)
	h.answer(h.start("note", `{}`), "draft", `{"ok":false}`)
	rejected, waiting := h.start("note", `{}`), h.start("note", `{}`)
	h.answer(rejected, "draft", `{"ok":true}`)
	h.answer(waiting, "draft", `{"ok":true}`)
	h.Clock.Advance(time.Minute)
	h.decide(rejected, "reject", "")
	h.Clock.Advance(time.Minute)

	h.Meter.Take()
	reply := h.stats(`{"workflow":"note"}`).Want("runs=4", "succeeded=1", "failed=1", "cancelled=1", "open=1", "successRate=0.5", "byStatus.blocked_by_gate=1",
		"truncated=false", "sample.runs=4", "note~all of them", "usage.costMicros=800", "costPerRunMicros=200", "waitingForPeople.count=3",
		"byDay.#.runs=[1,3]", "byDay.0.costMicros=800", "byDay.1.successRate=0", `slowestSteps.#.step=["send","draft"]`,
		`mostFailedSteps=[{"step":"check","failures":1,"setbacks":0}]`,
		`mostRefusedSteps=[{"step":"draft","bySchema":1,"byPeople":0},{"step":"review","bySchema":0,"byPeople":1}]`)
	if used := h.Meter.Take(); used.Puts+used.Transactions > 0 {
		t.Errorf("it wrote: %+v", used)
	}
	about(t, reply, map[string]time.Duration{
		"duration.maxMs": 14 * time.Minute, "waitingForPeople.medianMs": 2 * time.Minute, "waitingForPeople.totalMs": 13 * time.Minute,
		"byDay.0.waitingForPeople.maxMs": 10 * time.Minute, "slowestSteps.0.medianMs": 3 * time.Minute, "slowestSteps.1.maxMs": time.Minute,
	})
	h.stats(`{"workflow":"note","days":2}`).Want("runs=3", "usage.costMicros=0", "byDay.#=1")
}

func TestStatsCountAChildsGatesAndOverlappingWaitsOnce(t *testing.T) {
	h := newHub(t)
	h.register("child", `
  review: {description: Review, execution: auto, trust: human_confirmed}`)
	h.register("parent", `
  left: {description: Left, execution: workflow, workflow: child}
  right: {description: Right, execution: workflow, workflow: child}`)
	h.start("parent", `{}`)
	h.Settle(t)
	h.Clock.Advance(time.Hour)
	about(t, h.stats(`{"workflow":"parent"}`), map[string]time.Duration{"waitingForPeople.totalMs": time.Hour})
}

func TestStatsReadABoundedSampleAndStillFindRareFailures(t *testing.T) {
	h := newHub(t)
	h.register("check", `
  load: {description: Load, execution: auto}
  check: {description: Check, execution: guard, depends_on: [load], abort_unless: ["load.ok == true"]}`)
	for i := range 300 {
		if i%30 == 0 {
			h.start("check", `{"ok":false}`)
		} else {
			h.start("check", `{"ok":true}`)
		}
	}
	h.Meter.Take()
	h.stats(`{"workflow":"check"}`).Want("runs=300", "failed=10", "successRate=0.9666", "sample.runs=100", "note~sample of 100 of the 300", "mostFailedSteps.0.failures=10")
	if used := h.Meter.Take(); used.Queries > 2*110+10 {
		t.Errorf("it read too much: %+v", used)
	}
}
