package run_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// sentTo returns the bodies of the calls to an operation, a line each.
func (f *flow) sentTo(operation string) string {
	var bodies []string
	for _, r := range f.api.Requests() {
		if r.URL.Path == "/"+operation {
			bodies = append(bodies, r.Body.Raw)
		}
	}
	return strings.Join(bodies, "\n")
}

func (f *flow) wantSentTo(operation, want string) {
	f.t.Helper()
	if got := f.sentTo(operation); got != want {
		f.t.Fatalf("%s was sent\n%s\nwant\n%s", operation, got, want)
	}
}

func TestItemsKeepTheirDigitsInExpressionsAndTemplates(t *testing.T) {
	f := newFlow(t, `
  a: {description: A, CALL, for_each: {in: '${{ run.params.l }}', concurrency: 1}, input_map: {id: '${{ item }}', label: 'n{{ item }}'}}`, nil)
	f.start(`{"l":[20200219, 9007199254740993, 1.10]}`)
	f.status("run.status=succeeded")
	f.wantSentTo("a", `{"id":20200219,"label":"n20200219"}
{"id":9007199254740993,"label":"n9007199254740993"}
{"id":1.10,"label":"n1.10"}`)
}

func TestAnExpressionThatCannotBeEvaluatedFailsItsStep(t *testing.T) {
	const bad = `'${{ run.params.n > 1 }}'`
	for name, step := range map[string]string{
		"when":          `CALL, when: ` + bad,
		"precondition":  `CALL, preconditions: [` + bad + `]`,
		"agent":         `execution: agent, preconditions: [` + bad + `]`,
		"guard":         `execution: guard, abort_unless: ` + bad,
		"repeat":        `execution: auto, repeat: {max: 2, when: ` + bad + `}`,
		"input":         `CALL, input_map: {x: ` + bad + `}`,
		"item":          `CALL, for_each: {in: [1]}, input_map: {x: ` + bad + `}`,
		"list":          `CALL, for_each: {in: ` + bad + `}`,
		"template":      `CALL, input_map: {x: 'a{{ run.params.n | round }}'}`,
		"not a boolean": `CALL, when: '${{ run.params.n }}'`,
		"output":        "execution: auto}\noutput: {x: " + bad,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t, "\n  a: {description: A, "+step+"}", nil)
			f.start(`{"n":"five"}`)
			if f.status("run.status=failed", "run.error~{{ run.params.n"); name != "template" {
				f.status(`run.error~"five"`)
			}
			f.wantSentTo("a", "")
		})
	}
}

func TestAnExpressionReadsAGatesChoice(t *testing.T) {
	const steps = `
  ask: {description: A, execution: auto, gate: {choices: [approve, reject]}}
  yes: {description: Y, CALL, depends_on: [ask], when: '${{ gates.ask.choice == "approve" and run.params.go }}'}
  no: {description: N, CALL, depends_on: [ask], when: '${{ run.params.go and steps.ask.choice == "reject" }}', input_map: {why: gates.ask.comment}}
  other: {description: O, CALL, depends_on: [ask], when: '${{ run.params.go }}'}`
	f := newFlow(t, steps, nil)
	f.start(`{"go":true}`)
	f.decide("reject_run", `,"comment":"Too dear."`)
	f.status("run.status=succeeded")
	f.wantSentTo("no", `{"why":"Too dear."}`)
	f.wantSentTo("yes", "")
	f.wantSentTo("other", "")
}

func TestRootsReachARetryAFinalizerAndTheOutput(t *testing.T) {
	f := newFlow(t, `
  ask: {description: A, execution: auto, gate: {choices: [approve, reject]}}
  do: {description: D, CALL, depends_on: [ask], input_map: {note: '{{ gates.ask.comment }} ({{ gates.ask.by | count }})'}}
  tell: {description: T, execution: finalizer, on_outcome: always, uses_service: api, service_method: create,
    input_map: {status: run.status, failed: '${{ errors.do?.code != nil }}', linked: '${{ run.url endsWith run.id }}'}}
output: {said: steps.do.note, n: '${{ len(steps.do.note) }}'}`, func(path string, n int, body string) (int, string) {
		if path == "do" && n == 1 {
			return http.StatusBadRequest, "{}"
		}
		return http.StatusOK, body
	})
	f.start(`{}`)
	f.decide("approve_run", `,"comment":"Fine"`)
	f.status("run.status=failed")
	f.retry("")
	f.status("run.status=succeeded", `run.output={"said":"Fine (1)","n":8}`)
	f.Do(t, "get_run_handoff", `"runId":%q`, f.id).Want("output.n=8")
	f.wantSentTo("tell", `{"status":"failed","failed":true,"linked":true}
{"status":"succeeded","failed":false,"linked":true}`)
}

func TestEveryAttemptIsSentTheSameInput(t *testing.T) {
	f := newFlow(t, `
  first: {description: F, execution: auto}
  late: {description: L, execution: agent}
  a:
    {description: A, CALL, depends_on: [first, late], trigger_rule: one_success, timeout_seconds: 5, retry: {max_attempts: 2, base_delay_ms: 60000},
     input_map: {plain: steps.late.x, x: '${{ steps.late.x ?? 0 }}', at: '${{ now() }}'}}`, func(_ string, n int, body string) (int, string) {
		if n == 1 {
			return http.StatusServiceUnavailable, "{}"
		}
		return http.StatusOK, body
	})
	f.start(`{}`)
	f.Settle(t)
	first := f.sentTo("a")
	f.execute("late", `"params":{"x":7}`)
	f.Advance(t, 2*time.Minute)
	f.status("run.status=succeeded")
	if f.wantSentTo("a", first+"\n"+first); !strings.HasPrefix(first, `{"x":0,"at":"20`) {
		t.Fatal(first)
	}
}

func TestItemsReadBesideTheirListAndAlongAnother(t *testing.T) {
	f := newFlow(t, `
  a: {description: A, execution: auto, for_each: {in: run.params.list, concurrency: 100}, input_map: {n: item.n, of: run.params.list.length}}
  b: {description: B, execution: auto, depends_on: [a], for_each: {in: run.params.list, concurrency: 100}, input_map: {n: '${{ steps.a.results[index].n + item.n }}'}}
output: {sum: '${{ sum(steps.b.results, .n) }}', last: steps.a.results.1999}`, nil)
	f.start(numbers(2000))
	f.status(`run.output={"sum":3998000,"last":{"n":1999,"of":2000}}`)
}

func TestVariablesArePinnedAtTheStart(t *testing.T) {
	f := newFlow(t, `
  wait: {description: W, execution: agent}
  a: {description: A, CALL, depends_on: [wait], input_map: {region: vars.region, most: '${{ vars.limits.amount }}'}}`, nil)
	f.Do(t, "preflight_workflow", `"id":"w"`).Want("@this~not set: limits, region")
	f.Do(t, "set_var", `"key":"region","value":"eu-west"`).Want("created=true")
	f.Do(t, "set_var", `"key":"limits","value":{"amount":1.50}`).OK()
	f.start(`{}`)
	f.Do(t, "set_var", `"key":"region","value":"us-east"`).Want("created=false")
	f.Do(t, "delete_var", `"key":"limits"`).OK()
	f.execute("wait", `"params":{}`)
	f.status("run.status=succeeded")
	f.wantSentTo("a", `{"region":"eu-west","most":1.50}`)

	f.Do(t, "set_var", `"key":"a-b","value":1`).Want("error~letters")
	f.Do(t, "set_var", `"key":"long","value":%q`, strings.Repeat("x", 64<<10)).Want("code=too_large")
	f.Do(t, "set_secret", `"key":"TOKEN","value":"us-east"`).OK()
	f.Do(t, "set_var", `"key":"other","value":["at us-east"]`).Want("error~TOKEN")
	f.Do(t, "list_vars", "").Want("vars.#=1", "vars.0.value~redacted")
	f.start(`{}`).Want("@this~The variable region")
}

func TestResultsTooLargeToReadFailEveryReader(t *testing.T) {
	f := newFlow(t, `
  a: {description: A, CALL, for_each: {in: [1, 2, 3, 4, 5]}}
  when: {description: W, execution: auto, depends_on: [a], when: a.results == null}
  held: {description: H, execution: auto, depends_on: [a], preconditions: [a.results.length > 0]}
  shown: {description: S, execution: auto, depends_on: [a], gate: {message: '{{ steps.a.results | count }}'}}
output: {n: steps.a.count}`, func(string, int, string) (int, string) {
		return http.StatusOK, `{"text":"` + strings.Repeat("x", 1<<20) + `"}`
	})
	f.start(`{}`)
	f.status("run.status=failed", "run.error~cannot be read at once")
	f.Do(t, "get_run_state", `"run_id":%q`, f.id).Want(`failed_steps.#=3`)
}
