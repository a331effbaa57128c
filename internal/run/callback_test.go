package run_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	hubAddress = "https://hub.example"
	startBuild = `
  build: {description: d, CALL, input_map: {notify: callbacks.built, note: run.params.note}`
	built = `
  built: {description: d, execution: wait, depends_on: [build], wait: {callback: true, timeout_seconds: 60}`
)

func callbacks(t *testing.T, steps string) *flow {
	f := waits(t, steps, testkit.WithSettings("STEPWELL_PUBLIC_URL="+hubAddress))
	f.launch(`{"note":"[callback address of built]"}`)
	f.Settle(t)
	return f
}

// handedOut returns the path of the address in the service's one new call.
func (f *flow) handedOut() string {
	f.t.Helper()
	body := f.api.Got(f.t, 1)[0].Body
	path, ok := strings.CutPrefix(body.Get("notify").Str, hubAddress)
	if !ok || body.Get("note").Str != "[callback address of built]" {
		f.t.Fatalf("the service got %s", body.Raw)
	}
	return path
}

func (f *flow) callBack(method, path, body string, want int, header ...string) testkit.Reply {
	f.t.Helper()
	status, reply := f.REST(f.t, "", method, path, body, header...)
	if status != want {
		f.t.Fatalf("%s answered %d %s, want %d", method, status, reply.Raw, want)
	}
	return reply
}

func (f *flow) wantHidden(path string, replies ...testkit.Reply) {
	f.t.Helper()
	for _, tool := range []string{"get_run_status", "get_run_events", "get_run_handoff"} {
		replies = append(replies, f.Do(f.t, tool, `"runId":%q`, f.id).OK())
	}
	for _, reply := range replies {
		if strings.Contains(reply.Raw, path[strings.LastIndex(path, ".")+1:]) {
			f.t.Fatalf("the address shows in %s", reply.Raw)
		}
	}
}

func TestACallbackSettlesItsWaitOnceAndIsNeverShown(t *testing.T) {
	f := callbacks(t, startBuild+"}"+built+", input_schema: {required: [ok]}}")
	path := f.handedOut()
	f.callBack(http.MethodGet, path, "", http.StatusMethodNotAllowed)
	f.callBack(http.MethodPost, path+"0", `{"ok":0}`, http.StatusForbidden)
	f.callBack(http.MethodPost, strings.Replace(path, ".0.", ".1.", 1), `{"ok":0}`, http.StatusForbidden)
	f.callBack(http.MethodPost, path, `{"ok":`, http.StatusBadRequest)
	f.callBack(http.MethodPost, path, `{}`, http.StatusBadRequest)
	f.callBack(http.MethodPost, path, strings.Repeat(" ", 64<<10+1), http.StatusRequestEntityTooLarge)
	f.status("run.waitingFor=event")
	f.callBack(http.MethodPost, path, `ok=yes&to=`+path, http.StatusOK, "Content-Type", "application/x-www-form-urlencoded").Want("status=accepted")
	f.callBack(http.MethodPost, path, `{"ok":2}`, http.StatusOK).Want("status=deduplicated")
	f.status("run.status=succeeded", "run.output.built.payload.ok=yes", "run.output.build.notify=[redacted:secret]")
	f.wantHidden(path)
	f.Do(t, "purge_run", `"runId":%q`, f.id).OK()
	f.callBack(http.MethodPost, path, `{"ok":2}`, http.StatusNotFound)
}

func TestACallbackMayComeEarly(t *testing.T) {
	f := callbacks(t, startBuild+"}"+agentFirst+strings.Replace(built, "[build]", "[build, first]", 1)+"}")
	path := f.handedOut()
	f.callBack(http.MethodPost, path, `1`, http.StatusOK)
	f.callBack(http.MethodPost, path, `2`, http.StatusOK)
	f.execute("first", `"params":{}`)
	f.status(`run.output.built={"payload":1,"timed_out":false}`)
}

func TestEachPassHasItsOwnCallback(t *testing.T) {
	f := callbacks(t, startBuild+"}"+built+", repeat: {from: build, when: 'built.payload == 1', max: 3}}")
	first := f.handedOut()
	f.callBack(http.MethodPost, first, `1`, http.StatusOK)
	f.Settle(t)
	f.callBack(http.MethodPost, first, `2`, http.StatusOK).Want("status=deduplicated")
	second := f.handedOut()
	f.callBack(http.MethodPost, second, `3`, http.StatusOK)
	f.status("run.output.built.payload=3")
	f.wantHidden(second)
}

func TestACallbackFollowsTheRunIntoARetry(t *testing.T) {
	for _, beforeRetry := range []bool{true, false} {
		f := callbacks(t, startBuild+"}"+built+"}")
		path := f.handedOut()
		f.Advance(t, time.Minute+time.Second)
		if f.status("run.status=timed_out"); beforeRetry {
			f.callBack(http.MethodPost, path, `1`, http.StatusOK)
		}
		f.retry("")
		f.callBack(http.MethodPost, path, `1`, http.StatusOK)
		f.status("run.status=succeeded", "run.output.built.payload=1")
	}
}

func TestAGateShowsNoAddressAndItsCallSendsItWhole(t *testing.T) {
	f := callbacks(t, startBuild+", trust: human_confirmed}"+built+"}")
	card := f.card()
	f.decide("approve_run", "")
	f.Settle(t)
	path := f.handedOut()
	f.wantHidden(path, card)
	f.callBack(http.MethodPost, path, ``, http.StatusOK)
	f.status("run.status=succeeded")
}

func TestAStepIsHeldBackWhileTheHubHasNoAddress(t *testing.T) {
	f := waits(t, startBuild+"}"+built+"}")
	f.launch(`{}`)
	testkit.Contains(t, f.status("run.waitingFor=operator").Raw, "STEPWELL_PUBLIC_URL")
	f.api.Got(t, 0)
}

func TestAnAddressIsSentThroughExpressionsTemplatesAndRequests(t *testing.T) {
	f := callbacks(t, `
  build:
    description: d
    execution: auto
    uses_service: api
    trust: human_confirmed
    request: {method: POST, path: /b, headers: {X-Notify: '<{{ callbacks.built }}>'}}
    input_map: {notify: '${{ callbacks.built }}', note: run.params.note, all: '${{ [callbacks.built + "?x"] }}'}
  built: {description: d, execution: wait, depends_on: [build], wait: {callback: true, timeout_seconds: '${{ 2 * 30 }}'}}`)
	card := f.card()
	f.decide("approve_run", "")
	f.Settle(t)
	got := f.api.Got(t, 1)[0]
	address := got.Body.Get("notify").Str
	if got.Body.Want("notify~"+hubAddress, "all.0="+address+"?x"); got.Header.Get("X-Notify") != "<"+address+">" {
		t.Fatalf("the header is %q", got.Header.Get("X-Notify"))
	}
	f.wantHidden(address, card)
	f.Advance(t, time.Minute+time.Second)
	f.status("run.status=timed_out")
}
