package approvals_test

import (
	"strings"
	"testing"
	"time"
)

func (h hub) request(members string) (id string) {
	h.t.Helper()
	h.Clock.Advance(time.Millisecond)
	return h.Do(h.t, "create_approval", members).Want("error=").Get("approval.id").Str
}

func TestARequestNeverReleasesAGate(t *testing.T) {
	h := newHub(t, gated(""))
	run, gate := h.start(`{}`)
	id := h.request(`"title":"T","runId":"` + run + `","payload":{"kind":"workflow_gate"},"ask":{"action":"Pay","options":[{"id":"x"}]}`)
	h.Do(t, "approve_run", on(id)).Want("approval.resolution=approved", "approval.kind=workflow_gate", "approval.blocksRun=false",
		"approval.ask.action=Pay", "approval.ask.derived=true", "approval.context.run.status=waiting_approval")
	h.pending().Want(`approvals.#.id=["` + gate + `"]`)
	h.Do(t, "verify_run", `"runId":"`+run+`"`).Want("valid=true")
}

func TestARequestsFallbackAppliesInEitherTense(t *testing.T) {
	h := newHub(t, gated(""))
	for fallback, want := range map[string]string{"approve": "approved", "rejected": "rejected", "request_changes": "changes_requested"} {
		id := h.request(`"title":"T","timeoutMs":1,"fallback":"` + fallback + `"`)
		h.Clock.Advance(999 * time.Millisecond)
		h.Tick(t)
		h.get(id).Want("approval.status=pending")
		h.Clock.Advance(time.Millisecond)
		h.Do(t, "approve_run", on(id)).Want("status=409")
		h.Tick(t)
		h.get(id).Want("approval.resolution="+want, "approval.resolvedVia=fallback_timer")
	}
	h.wantAlerts(0)
}

func TestBadRequestsAreRefused(t *testing.T) {
	h := newHub(t, gated(""))
	for members, status := range map[string]string{
		`"title":" "`:                                                      "400",
		`"title":"T","fallback":"maybe"`:                                   "400",
		`"title":"T","runId":"none"`:                                       "404",
		`"title":"T","approvers":["a","a"],"quorum":2`:                     "400",
		`"title":"T","payload":{"a":"` + strings.Repeat("x", 70000) + `"}`: "413",
	} {
		h.Do(t, "create_approval", members).Want("status=" + status)
	}
	h.pending().Want("approvals=[]")
}

func TestAPendingRequestIsReusedForItsNode(t *testing.T) {
	h := newHub(t, gated(""))
	create := func(wantStatus int) string {
		t.Helper()
		status, body := h.REST(t, h.Token, "POST", "/api/approvals", `{"title":"T","payload":{"childRunId":"c","nodeId":"n"}}`)
		if status != wantStatus || body.Get("idempotent").Bool() != (status == 200) {
			t.Fatalf("%d %s, want %d", status, body.Raw, wantStatus)
		}
		return body.Get("approval.id").Str
	}
	create(201)
	h.Do(t, "reject_run", on(create(200)))
	create(201)
	h.Do(t, "list_approvals", "").Want("approvals.#=2")
}

func TestARequestIsSupersededWhenItsRunEnds(t *testing.T) {
	h := newHub(t, "steps:\n  a: {execution: agent}")
	run, _ := h.start(`{}`)
	other := h.request(`"title":"Other"`)
	id := h.request(`"title":"T","timeoutMs":30000,"fallback":"approved","runId":"` + run + `"`)
	h.Do(t, "cancel_run", `"runId":"`+run+`"`)
	h.Do(t, "create_approval", `"title":"T","runId":"`+run+`"`).Want("status=409")
	for range 2 { // Before and after the scheduler stores it.
		h.Do(t, "list_pending_approvals", `"limit":1`).Want("approvals.0.id=" + other)
		h.Do(t, "list_approvals", `"status":"resolved"`).Want(`approvals.#.resolution=["superseded"]`)
		h.Do(t, "approve_run", on(id)).Want("status=409", "approval.resolution=superseded")
		h.Clock.Advance(time.Hour)
		h.Tick(t)
	}
}

func TestCardsHoldNoSecret(t *testing.T) {
	const secret = "hunter2-hunter2"
	h := newHub(t, gated(""))
	h.Do(t, "set_secret", `"key":"K","value":"`+secret+`"`).Want("error=")
	_, question := h.start(`{}`)
	request := h.request(strings.ReplaceAll(`"title":"$","description":"$","payload":{"k":"$"},"ask":{"reason":"$","options":[{"id":"a","label":"$"}]}`, "$", secret))
	for _, id := range []string{question, request} {
		if got := h.Do(t, "approve_run", on(id)+`,"comment":"`+secret+`"`).Want("error=").Raw + h.get(id).Raw; strings.Contains(got, secret) {
			t.Errorf("the secret is in %s", got)
		}
	}
}
