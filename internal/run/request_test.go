package run_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

const requestStep = "\n  a: {execution: auto, uses_service: api, "

func TestAGateShowsAndPinsAWholeRequest(t *testing.T) {
	f := newFlow(t, requestStep+`gate: {edit: true}, input_map: run.params.list,
    request: {method: put, path: '/files/{{ run.params.name }}', query: {tag: run.params.list, force: true}, headers: {If-Match: run.params.name}, accept: [412]}}`,
		func(_ string, _ int, body string) (int, string) { return http.StatusPreconditionFailed, body })
	f.start(`{"name":"a/b c?:","list":[1,2]}`)
	f.status("run.status=waiting_approval")
	f.api.Got(t, 0)
	const input = `{"method":"PUT","path":"/files/a%2Fb%20c%3F%3A","query":{"tag":[1,2],"force":true},"headers":{"If-Match":"a/b c?:"},"body":[1,2],"accept":[412]}`
	card := f.card().Want(`payload={"service":"api","input":` + input + `}`)
	f.Do(t, "approve_run", `"approvalId":%q,"output":%s`, card.Get("id").Str, strings.Replace(input, "/files/", "/users/", 1)).Refused("only its query and its body")
	f.decide("approve_run", `,"output":`+strings.Replace(input, `"body":[1,2]`, `"body":[3]`, 1))
	f.status("run.status=succeeded", "run.output.a.status=412", "run.output.a.body=[3]", "run.output.a.headers.content-length=3")
	if r := f.api.Got(t, 1)[0]; r.Method != http.MethodPut || r.RequestURI != "/files/a%2Fb%20c%3F%3A?force=true&tag=1&tag=2" || r.Header.Get("If-Match") != "a/b c?:" {
		t.Errorf("sent %s %s %v", r.Method, r.RequestURI, r.Header)
	}
}

func TestARequestWithAHoleFailsBeforeAnyoneIsAsked(t *testing.T) {
	f := newFlow(t, requestStep+`gate: {}, input_map: run.params.body, request: {method: DELETE, path: '/a/{{ run.params.id }}', headers: {X-A: run.params.a}}}`, nil)
	for params, want := range map[string]string{
		`{}`: "has no value", `{"id":""}`: `it is ""`, `{"id":".."}`: `it is ".."`, `{"id":null}`: "it is null", `{"id":[1]}`: "it is [1]",
		`{"id":0}`: "its body, has no value", `{"id":0,"body":1,"a":"b\nc"}`: "line break",
	} {
		f.start(params)
		f.status("run.status=failed", "run.error~"+want)
	}
	f.api.Got(t, 0)
}

func TestEachItemAndPassRendersItsOwnRequest(t *testing.T) {
	f := newFlow(t, requestStep+`for_each: {in: run.params.list, as: user, concurrency: 1, tolerate: 1},
    request: {path: '/{{ user.id }}', query: {at: index, pass: pass}}}
  b: {execution: auto, uses_service: api, depends_on: [a], repeat: {when: b.status == 202, max: 3, delay_seconds: 0}, request: {path: '/poll/{{ pass }}'}}`,
		func(path string, _ int, _ string) (int, string) {
			if path == "poll/1" {
				return http.StatusAccepted, ""
			}
			return http.StatusOK, path
		})
	f.start(`{"list":[{"id":"x"},{},{"id":7}]}`)
	f.status("run.status=succeeded", "run.output.a.results.2.body=7", "run.output.a.failed.0.index=1", "run.output.b.body=poll/2")
	if got := f.api.Got(t, 4)[1].RequestURI; got != "/7?at=2&pass=1" {
		t.Errorf("sent %s", got)
	}
}

func TestARedactedValueIsNotSentInAPath(t *testing.T) {
	f := newFlow(t, requestStep+`request: {}}
  b: {execution: auto, uses_service: api, depends_on: [a], request: {path: '/{{ steps.a.body }}'}}`,
		func(string, int, string) (int, string) { return http.StatusOK, "planted-value" })
	f.Do(t, "set_secret", `"key":"PLANTED","value":"planted-value"`).OK()
	f.start(`{}`)
	f.status("run.status=failed", "run.error~was not performed")
	f.api.Got(t, 1)
}

func TestOnlyTheHTTPAdapterTakesARequest(t *testing.T) {
	source := testkit.Workflow("w", "services: {api: {adapter: filesystem}}\nsteps:"+requestStep+"request: {}}")
	testkit.New(t).Do(t, "create_workflow", `"workflow":{"source":%q}`, source).Refused("only the http adapter")
}

func TestAFinalizerMakesARequest(t *testing.T) {
	const finalizer = "{execution: finalizer, on_outcome: always, uses_service: api, request: {method: DELETE, path: '/locks/{{ run.params.lock }}'}, input_map: {by: run.params.lock}}"
	f := newFlow(t, "\n  a: {execution: auto}\n  unlock: "+finalizer, nil)
	f.start(`{"lock":"a"}`)
	f.status("run.status=succeeded")
	if r := f.api.Got(t, 1)[0]; r.Method != http.MethodDelete || r.RequestURI != "/locks/a" || r.Body.Raw != `{"by":"a"}` {
		t.Errorf("sent %s %s", r.Method, r.RequestURI)
	}
	f.start(`{}`)
	f.status()
	f.api.Got(t, 0)
	f.Do(t, "get_run_state", `"run_id":%q`, f.id).Want(`failed_steps=["unlock"]`)
}

func TestARequestTakesExpressionsAndTemplates(t *testing.T) {
	f := newFlow(t, requestStep+`input_map: 'Hello, {{ run.params.name }}',
    request: {method: POST, encoding: text, query: {$filter: 'name eq {{ run.params.name }}', id: '${{ map(run.params.list, .n) }}'}}}`, nil)
	f.start(`{"name":"Zoë","list":[{"n":1},{"n":2}]}`)
	f.status("run.status=succeeded", "run.output.a.body=Hello, Zoë")
	if got := f.api.Got(t, 1)[0].RequestURI; got != "/a?%24filter=name+eq+Zo%C3%AB&id=1&id=2" {
		t.Errorf("sent %s", got)
	}
	f.start(`{"name":"Zoë"}`)
	f.status("run.status=failed")
	f.api.Got(t, 0)
}
