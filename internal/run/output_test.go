package run_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/testkit"
)

func (f *flow) output(step, more string) testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, "get_step_output", `"runId":%q,"step":%q%s`, f.id, step, more)
}

func (f *flow) read(tool, more string) testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, tool, `"runId":%q%s`, f.id, more).OK()
}

// wantExport checks the run's export as someone without the hub would, and returns how many pages it has.
func (f *flow) wantExport() (pages int) {
	f.t.Helper()
	var text strings.Builder
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := f.read("export_run", fmt.Sprintf(`,"cursor":%q`, cursor))
		text.WriteString(page.Get("text").Str)
		cursor = page.Get("nextCursor").Str
	}
	verdict, err := run.VerifyExport(strings.NewReader(text.String()), "")
	if testkit.Must(f.t, err); !verdict.Valid {
		f.t.Fatal(verdict.Problem)
	}
	return pages
}

func TestEveryPassCanBeRead(t *testing.T) {
	f := newFlow(t, `
  work: {CALL, input_map: {pass: pass}}
  again: {execution: auto, depends_on: [work], repeat: {from: work, when: run.params.on, max: 80}}
  spin: {execution: auto, repeat: {when: run.params.on, max: 7, delay_seconds: 0, on_max: continue}}`, nil)
	f.start(`{"on":true}`)
	f.status("run.status=failed", "diagnostics.progress=pass 80", "run.progress.#.pass=[80,80,7]")
	for _, pass := range []int{1, 2, 30, 31, 32, 33, 64, 79, 80} {
		want := fmt.Sprint("output.pass=", pass)
		f.output("work", fmt.Sprintf(`,"pass":%d`, pass)).Want("status=completed", want, fmt.Sprint("pass=", pass))
		f.output("again", fmt.Sprintf(`,"pass":%d`, pass)).Want(want)
	}
	f.output("spin", `,"pass":3`).Want("status=completed", "pass=3", "output.on=true")
	f.output("work", `,"pass":81`).Refused("has reached pass 80")
	f.read("get_run_flow", "").Want(`loops.0={"from":"again","to":"work","max":80,"taken":79}`, "edges.#=1", "nodes.0.pass=80")
	f.read("get_run_logs", "").Want("text~again (pass 2) went back")
	f.read("get_run_handoff", "").Want("flow.steps.0.progress=pass 80")

	first := f.id
	f.retry("")
	f.output("work", `,"pass":1`).Refused(first)
}

func TestAnItemKeepsItsTraceInEveryPass(t *testing.T) {
	f := newFlow(t, `
  read: {execution: agent, for_each: {in: run.params.list, tolerate: 1}, input_schema: {type: object, required: [ok]}, validation_exhaustion: {threshold: 1},
    gate: {choices: [approve, request_changes]}, repeat: {max: 2}}`, nil)
	f.Do(t, "get_workflow_protocol", `"workflow_id":"w"`).Get("steps.0").Want("for_each.in=run.params.list", "repeat.max=2", "agent_involvement~for each item")
	f.start(numbers(2)).Want("progress.0.progress=pass 1, 0 of 2 items completed")
	f.execute("read", `"item":1,"params":{"ok":"b"},"trace":[{"event":"looked"}]`)
	f.output("read", "").Want("status=running", `results.#.status=["pending","completed"]`, "items.open=1")
	f.execute("read", `"item":0,"params":{}`).Want("warnings.0~Item 0", `gate.sends_back=["request_changes"]`)
	f.decide("request_changes_run", `,"comment":"again"`).Want("next_actions.1.feedback.previous_answer.ok=b")
	f.output("read", `,"item":1`).Want("status=pending", "output=")
	f.output("read", `,"pass":1,"item":1`).Want("output.ok=b", "trace.0.event=looked")
	f.output("read", `,"pass":1,"item":0`).Want("status=failed", "stepError.code=VALIDATION_EXHAUSTED")
	f.output("read", `,"item":2`).Refused("has 2 items")
}

func TestManyResultsComeInPages(t *testing.T) {
	const items = 260
	f := newFlow(t, "\n  a: {execution: auto, uses_service: api, for_each: {in: run.params.list, concurrency: 40, tolerate: 5}, input_map: {n: item.n}}"+
		"\n  look: {execution: auto, depends_on: [a], gate: {}}",
		func(_ string, n int, _ string) (int, string) {
			if n == 7 {
				return http.StatusBadRequest, "{\"detail\": \"caf\xe9\"}"
			}
			return http.StatusOK, fmt.Sprintf(`{"call":%d,"pad":%q}`, n, strings.Repeat("x", 9000))
		})
	f.start(numbers(items))
	f.status("run.status=waiting_approval", "run.progress.0.progress=259 of 260 items completed, 1 failed")
	state := f.Do(t, "get_run_state", `"run_id":%q`, f.id).Want("pending_gate.preview.count=260", "pending_gate.preview.note~get_step_output")
	if len(state.Raw) > 200<<10 {
		t.Errorf("the state takes %d bytes", len(state.Raw))
	}
	seen, failed := 0, 0
	for cursor := ""; seen == 0 || cursor != ""; {
		page := f.output("a", fmt.Sprintf(`,"cursor":%q`, cursor)).Want("output=")
		for _, result := range page.Get("results").Array() {
			result.Want(fmt.Sprint("index=", seen))
			if seen++; !result.Get("output.pad").Exists() {
				failed++
			}
		}
		if cursor = page.Get("nextCursor").Str; len(page.Raw) > 600<<10 {
			t.Errorf("a page takes %d bytes", len(page.Raw))
		}
	}
	if seen != items || failed != 1 {
		t.Errorf("the pages hold %d items, %d of them without an output", seen, failed)
	}
	f.output("a", `,"cursor":"-1"`).Refused("cursor")

	counts := map[string]int64{}
	for cursor := ""; len(counts) == 0 || cursor != ""; {
		page := f.read("get_run_events", fmt.Sprintf(`,"cursor":%q`, cursor))
		for _, e := range page.Get("events").Array() {
			counts["events"]++
			if counts["completed"] += e.Get("data.completed").Int(); e.Get("data.item").Exists() && e.Get("data.status").Str == "completed" {
				counts["completed"]++
			}
		}
		cursor = page.Get("nextCursor").Str
	}
	if counts["events"] > 15 || counts["completed"] != items-1 {
		t.Errorf("the events come to %v", counts)
	}
	f.read("get_run_events", `,"everyItem":true`).Want("events.#=200", "events.199.seq=200")
	f.read("get_run_timeline", "").Want("entries~Items of a: ")

	// A retry's first entry names every result that it keeps.
	f.read("cancel_run", "")
	f.wantExport()
	f.retry("")
	f.Advance(t, time.Second)
	f.output("a", `,"item":259`).Want("status=completed", "output.pad~xxx")
	if pages := f.wantExport(); pages < 4 {
		t.Errorf("the export has %d pages", pages)
	}
}
