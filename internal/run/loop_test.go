package run_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestAnInnerLoopCountsAfreshOnEachOuterPass(t *testing.T) {
	f := newFlow(t, `
  work: {CALL, input_map: {pass: pass, last: previous.work.pass}}
  check: {CALL, depends_on: [work], repeat: {from: work, max: 2, when: check.again}}
  outer: {CALL, depends_on: [check], repeat: {from: work, max: 3, when: outer.again}}
  after: {CALL, depends_on: [work], input_map: {saw: steps.work}}`,
		func(path string, n int, body string) (int, string) {
			if path == "check" || path == "outer" {
				body = fmt.Sprintf(`{"again":%t}`, path == "check" && n%2 == 1 || path == "outer" && n < 3)
			}
			return http.StatusOK, body
		})
	f.start(`{}`)
	f.status("run.status=succeeded", `run.output.after.saw={"pass":6,"last":5}`)
	wantDistinct(t, f.api.Got(t, 6+6+3+1))
}

func TestAPollWaitsBetweenPassesAndFailsWithItsOwnError(t *testing.T) {
	f := newFlow(t, `
  poll: {CALL, repeat: {when: poll.done == false, max: 5}}
  later: {CALL, depends_on: [poll]}`,
		func(_ string, n int, _ string) (int, string) {
			if n == 1 {
				return http.StatusOK, `{"done":false}`
			}
			return http.StatusBadRequest, `{"detail":"it broke"}`
		})
	f.start(`{}`)
	f.status("run.status=running")
	f.api.Got(t, 1)
	f.Advance(t, 2*time.Second)
	f.status("run.status=failed", "run.error~it broke")
	failed := f.api.Got(t, 1)

	f.retry("")
	f.status("run.status=failed")
	if again := f.api.Got(t, 1); keys(again)[0] != keys(failed)[0] {
		t.Error("the retry of a pass has another key")
	}
}

func TestMaxEndsALoop(t *testing.T) {
	for onMax, want := range map[string]string{"fail": "run.error~repeat.max allows 250 passes", "continue": "run.status=succeeded"} {
		f := newFlow(t, "\n  spin: {execution: auto, repeat: {when: run.params.on, max: 250, delay_seconds: 0, on_max: "+onMax+"}}", nil)
		f.start(`{"on":true}`).Want("run_phase=running")
		f.Advance(t, time.Second)
		f.status(want)
		f.Do(t, "verify_run", `"runId":%q`, f.id).Want("entries=3")
	}
}

const revision = `
  draft: {execution: agent, prompt: Write.}
  review: {execution: auto, depends_on: [draft], gate: {choices: [approve, request_changes, reject]}, repeat: {from: draft, max: 2, on_max: continue}}
  send: {CALL, depends_on: [review], input_map: {text: steps.draft.text}}`

func TestAReviewerSendsADraftBack(t *testing.T) {
	f := newFlow(t, revision, nil)
	f.start(`{}`)
	f.execute("draft", `"params":{"text":"long"}`)
	first := f.card().Get("id").Str
	f.decide("request_changes_run", `,"comment":"shorter"`).Get("next_actions.0").Want("instruction.call_with.pass=2",
		"feedback.comment=shorter", "feedback.previous_answer.text=long", "prompt~shorter", `prompt~{"text":"long"}`)
	f.execute("draft", `"params":{"text":"long"}`).Want("status=blocked", "context_hint~is in pass 2")
	f.execute("draft", `"pass":2,"params":{"text":"short"}`).Want("run_phase=gate_waiting")

	f.Do(t, "request_changes_run", `"approvalId":%q,"comment":"shorter"`, first).Want("approval.payload.text=long")
	f.card().Want("votes=", "payload.text=short")
	f.decide("approve_run", "")
	f.status("run.status=succeeded")
	f.api.Got(t, 1)[0].Body.Want("text=short")
}

func TestTheLastPassOfALoopThatFailedIsNoResult(t *testing.T) {
	f := newFlow(t, `
  work: {CALL}
  check: {execution: auto, depends_on: [work], repeat: {from: work, when: run.params.bad, max: 2}}
  publish: {CALL, depends_on: [work]}
  tidy: {CALL, depends_on: [work], trigger_rule: all_done}`, nil)
	f.start(`{"bad":true}`)
	f.status("run.status=failed", "run.output.publish=", "run.output.tidy={}")
	f.api.Got(t, 3)
}

func TestALoopReleasesNothingWithoutAGoAhead(t *testing.T) {
	for tool, status := range map[string]string{"request_changes_run": "failed", "reject_run": "cancelled"} {
		f := newFlow(t, revision, nil)
		f.start(`{}`)
		f.execute("draft", `"params":{"text":"long"}`)
		f.decide("request_changes_run", "")
		f.execute("draft", `"pass":2,"params":{"text":"longer"}`)
		f.decide(tool, "")
		f.status("run.status=" + status)
		f.api.Got(t, 0)
	}
}

func TestARefusalStopsALoopWhateverItsWhenSays(t *testing.T) {
	for _, c := range []struct{ when, choice, status string }{
		{"run.params.on", "reject", "cancelled"},
		{"run.params.on", "no", "cancelled"},
		{"review.choice != approve", "reject", "cancelled"},
		{"review.choice == no", "no", "waiting_approval"},
	} {
		f := newFlow(t, `
  work: {CALL}
  review: {execution: auto, depends_on: [work], gate: {choices: [approve, 'no', reject]}, repeat: {from: work, max: 3, when: `+c.when+`}}`, nil)
		f.start(`{"on":true}`)
		f.status()
		f.Do(t, "submit_human_response", `"run_id":%q,"gate_id":%q,"choice":%q`, f.id, f.card().Get("id").Str, c.choice)
		if got := f.status().Get("run.status").Str; got != c.status {
			t.Errorf("%+v: the run is %s", c, got)
		}
	}
}

func TestAPassGoesOnPastAStepThatWasSkippedOrFailed(t *testing.T) {
	f := newFlow(t, `
  work: {CALL, input_map: {pass: pass}}
  odd: {CALL, depends_on: [work], when: work.pass != 2, input_map: {pass: pass}}
  flaky: {CALL, depends_on: [work], allow_failure: true, input_map: {pass: pass}}
  check: {CALL, depends_on: [odd, flaky], trigger_rule: all_done, input_map: {pass: pass, odd: previous.odd}, repeat: {from: work, max: 5, when: check.pass < 3}}
  after: {CALL, depends_on: [odd], input_map: {saw: steps.odd.pass}}`,
		func(path string, n int, body string) (int, string) {
			if path == "flaky" && n == 1 {
				return http.StatusBadRequest, "{}"
			}
			return http.StatusOK, body
		})
	f.start(`{}`)
	f.status("run.status=succeeded", "run.output.after.saw=3", `run.output.check={"pass":3,"odd":null}`)
	f.output("odd", `,"pass":2`).Want("status=skipped", "skip.kind=when_false")
	f.output("flaky", `,"pass":1`).Want("status=failed")
	wantDistinct(t, f.api.Got(t, 3+2+3+3+1))
}

func TestAGateInsideALoopIsAskedInEachPass(t *testing.T) {
	f := newFlow(t, "\n  pay: {CALL, gate: {}, for_each: {in: run.params.list}, input_map: {pass: pass}}"+
		"\n  check: {execution: auto, depends_on: [pay], repeat: {from: pay, max: 3, when: check.results.0.pass < 2}}", nil)
	f.start(numbers(2))
	var calls []testkit.Request
	for pass := 1; pass <= 2; pass++ {
		f.status("run.status=waiting_approval")
		f.api.Got(t, 0)
		f.card().Want(fmt.Sprint("payload.inputs.0.pass=", pass))
		f.decide("approve_run", "")
		f.Settle(t)
		calls = append(calls, f.api.Got(t, 2)...)
	}
	f.status("run.status=succeeded")
	wantDistinct(t, calls)
}

func TestFeedbackIsNeverAboutAnotherItem(t *testing.T) {
	f := newFlow(t, `
  list: {execution: agent}
  read: {execution: agent, depends_on: [list], for_each: {in: steps.list.files}, gate: {choices: [approve, request_changes]}, repeat: {from: list, max: 2}}`, nil)
	f.start(`{}`)
	f.execute("list", `"params":{"files":["a","b"]}`)
	f.execute("read", `"item":0,"params":{"of":"a"}`)
	f.execute("read", `"item":1,"params":{"of":"b"}`)
	f.decide("request_changes_run", "")
	f.execute("list", `"pass":2,"params":{"files":["a","c","b"]}`).
		Want("next_actions.0.feedback.previous_answer.of=a", "next_actions.1.feedback.previous_answer=")
}

func TestALoopAroundAListKeepsItsEntriesSmall(t *testing.T) {
	f := newFlow(t, "\n  a: {execution: auto, for_each: {in: run.params.list, concurrency: 500}, repeat: {when: run.params.list, max: 12, delay_seconds: 0, on_max: continue}}", nil)
	f.start(numbers(500)).Want("run_phase=running")
	f.Advance(t, time.Second)
	f.status("run.status=succeeded", "run.progress.0.pass=12")
}
