package run_test

import (
	"net/http"
	"testing"
)

func TestALoopThatStartsAfreshNeedsANewApproval(t *testing.T) {
	f := newFlow(t, `
  ask: {execution: auto, gate: {}}
  plan: {execution: auto}
  pay: {CALL, depends_on: [ask, plan], repeat: {when: pay.again, max: 3, delay_seconds: 0}}`,
		func(_ string, n int, _ string) (int, string) {
			if n == 2 {
				return http.StatusBadRequest, `{}`
			}
			return http.StatusOK, `{"again":true}`
		})
	f.start(`{}`)
	f.decide("approve_run", "")
	f.status("run.status=failed")
	f.api.Got(t, 2)

	f.retry(`,"fromStep":"plan"`)
	f.status("run.status=waiting_approval")
	f.api.Got(t, 0)
}

func TestARetryMakesThePassThatWasAskedForAfterTheEnd(t *testing.T) {
	var f *flow
	f = newFlow(t, `
  poll: {CALL, input_map: {pass: pass}, repeat: {when: poll.again, max: 3}}
  ship: {CALL, depends_on: [poll], input_map: {again: steps.poll.again}}`,
		func(_ string, _ int, body string) (int, string) {
			if body != `{"pass":1}` {
				return http.StatusOK, `{"again":false}`
			}
			f.Do(t, "cancel_run", `"runId":%q`, f.Do(t, "list_runs", "").Get("runs.0.id").Str)
			return http.StatusOK, `{"again":true}`
		})
	f.start(`{}`)
	f.status("run.status=cancelled")
	f.api.Got(t, 1)

	f.retry("")
	f.status("run.status=succeeded")
	calls := f.api.Got(t, 2)
	calls[0].Body.Want("pass=2")
	calls[1].Body.Want("again=false")
}

func TestAGateThatIsAskedAgainReleasesNothingBySendingBack(t *testing.T) {
	f := newFlow(t, `
  draft: {execution: auto}
  review: {execution: auto, depends_on: [draft], gate: {choices: [approve, request_changes]}, repeat: {from: draft, max: 3}}
  pack: {CALL, depends_on: [review]}
  send: {CALL, depends_on: [pack]}`, nil)
	f.start(`{}`)
	f.decide("approve_run", "")
	f.status("run.status=succeeded")
	f.api.Got(t, 2)

	f.retry(`,"fromStep":"send"`)
	f.decide("request_changes_run", "")
	f.status("run.status=cancelled")
	f.api.Got(t, 0)
}
