package traces_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/stepwell/stepwell/internal/app/tracing"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/work/traces"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	caller      = "00-" + callerTrace + "-" + callerSpan + "-01"
	// private is in every input, output and error of these runs.
	private = "for-your-eyes-only"
)

// collector reads requests with the OpenTelemetry Collector's own decoder.
type collector struct {
	*testkit.Service
	mu sync.Mutex
	// refuse gives the status of the n-th request, or zero to take it.
	refuse   func(n int) int
	spans    []ptrace.Span
	resource map[string]any
}

func newCollector(t *testing.T) *collector {
	c := &collector{refuse: func(int) int { return 0 }}
	c.Service = testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if status := c.refuse(len(c.Requests())); status != 0 {
			w.WriteHeader(status)
			return
		}
		var body io.Reader = r.Body
		if r.Header.Get("Content-Encoding") == "gzip" {
			body, _ = gzip.NewReader(body)
		}
		data, _ := io.ReadAll(body)
		got, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(data)
		if err != nil || bytes.Contains(data, []byte(private)) || r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/x-protobuf" {
			t.Errorf("%s got %q: %v", r.URL, data, err)
			return
		}
		c.resource = got.ResourceSpans().At(0).Resource().Attributes().AsRaw()
		for _, span := range got.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			c.spans = append(c.spans, span)
		}
	})
	return c
}

func (c *collector) setRefuse(refuse func(n int) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refuse = refuse
}

func attribute(s ptrace.Span, key string) string {
	return fmt.Sprint(s.Attributes().AsRaw()["stepwell."+key])
}

// within allows a child run some slack: on a clock that stands still, each journal counts milliseconds by itself.
func within(s, parent ptrace.Span) bool {
	var slack time.Duration
	if attribute(s, "run.id") != attribute(parent, "run.id") {
		slack = 50 * time.Millisecond
	}
	return parent.StartTimestamp().AsTime().Sub(s.StartTimestamp().AsTime()) <= slack && s.EndTimestamp().AsTime().Sub(parent.EndTimestamp().AsTime()) <= slack
}

// tree checks that the spans are one trace in which each lies within its parent.
// It returns a line for each by its id: the names that lead to it, and how it ended.
func (c *collector) tree(t *testing.T) map[string]string {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	byID, lines := map[string]ptrace.Span{}, map[string]string{}
	for _, s := range c.spans {
		byID[s.SpanID().String()] = s
	}
	if len(byID) != len(c.spans) {
		t.Errorf("%d spans have %d ids", len(c.spans), len(byID))
	}
	for id, s := range byID {
		line := strings.TrimSpace(s.Name() + ": " + attribute(s, "status") + " " + s.Status().Message())
		for parent, ok := byID[s.ParentSpanID().String()]; ok; parent, ok = byID[parent.ParentSpanID().String()] {
			if line = parent.Name() + " > " + line; !within(s, parent) {
				t.Errorf("%s is not within its parent", line)
			}
		}
		if lines[id] = line; s.TraceID() != c.spans[0].TraceID() || s.EndTimestamp() < s.StartTimestamp() {
			t.Errorf("%s is in another trace, or ends before it starts", line)
		}
	}
	return lines
}

func (c *collector) want(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, line := range c.tree(t) {
		got = append(got, line)
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func (c *collector) lasted(name string) time.Duration {
	s := c.spans[slices.IndexFunc(c.spans, func(s ptrace.Span) bool { return s.Name() == name })]
	return s.EndTimestamp().AsTime().Sub(s.StartTimestamp().AsTime()).Round(time.Second)
}

// newHub has a service named api that answers with the statuses, and a handler named echo.
func newHub(t *testing.T, statuses []int, settings ...string) (*testkit.Hub, *testkit.Service) {
	api := testkit.Serve(t, testkit.Statuses(statuses...))
	hub := testkit.New(t, testkit.WithSettings(settings...), testkit.WithProject(testkit.Folder(t, "stepwell.yaml", `
adapters: {api: {use: http, config: {base_url: "`+api.URL+`"}}}
handlers:
  echo: {command: [sh, -c, 'printf "{\"data\":{\"env\":\"$TRACEPARENT\",\"in\":%s}}" "$(cat)"']}
  fail: {command: [sh, -c, 'echo "{\"error\":\"`+private+`\"}"']}`)))
	tracing.Wire(hub.App)
	return hub, api
}

func exportingTo(c *collector) string { return "OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL }

const call = `services: {api: {adapter: api}}
steps:
  call: {execution: auto, uses_service: api, request: {method: GET, path: /}, retry: {max_attempts: 2, backoff: fixed, base_delay_ms: 2000}}
`

func startOverMCP(t *testing.T, hub *testkit.Hub, workflow, meta string, header ...string) string {
	body := fmt.Sprintf(`[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"start_run","_meta":{"traceparent":%q},"arguments":{"workflow_id":%q,"params":{"a":%q}}}}]`, meta, workflow, private)
	_, reply, err := hub.Send(t.Context(), hub.Token, http.MethodPost, "/mcp", body, append(header, "Accept", "application/json, text/event-stream")...)
	testkit.Must(t, err)
	return testkit.JSON(t, reply).Get("0.result.structuredContent").OK().Get("run_id").Str
}

func TestARunIsOneTraceUnderItsCaller(t *testing.T) {
	c := newCollector(t)
	hub, api := newHub(t, []int{503}, exportingTo(c), "OTEL_EXPORTER_OTLP_COMPRESSION=gzip", "OTEL_EXPORTER_OTLP_HEADERS=x-key=a%20b=", "OTEL_RESOURCE_ATTRIBUTES=team=ops")
	hub.Register(t, testkit.Workflow("kid", "steps:\n  echo: {execution: auto, handler: echo}"))
	hub.Register(t, testkit.Workflow("w", call+`  nap: {execution: wait, depends_on: [call], wait: {seconds: 60}}
  write: {execution: agent, depends_on: [nap], prompt: Write., gate: {choices: [approve, reject]}}
  sub: {execution: workflow, workflow: kid, depends_on: [write]}
  last: {execution: auto, handler: fail, depends_on: [sub]}
  tidy: {execution: finalizer, handler: echo, on_outcome: [always]}`))
	id := startOverMCP(t, hub, "w", caller)
	hub.Settle(t)
	hub.Advance(t, 5*time.Second)
	hub.Advance(t, 61*time.Second)
	hub.Advance(t, 30*time.Second)
	hub.Do(t, "execute_step", `"run_id":%q,"command":"write","params":{"text":%q}`, id, private).OK()
	hub.Advance(t, time.Hour)
	gate := hub.Do(t, "list_approvals", nil).Get("approvals.0.id").Str
	hub.Do(t, "approve_run", `"approvalId":%q,"comment":%q`, gate, private).OK()
	for range 3 {
		hub.Advance(t, time.Second)
	}
	c.want(t, "w: failed failed",
		"w > call: completed", "w > call > call attempt: failed SERVICE_HTTP_5XX", "w > call > call back-off: completed", "w > call > call attempt: completed",
		"w > nap: completed", "w > nap > nap timer: completed",
		"w > write: completed", "w > write > write attempt: completed", "w > write > write gate: completed",
		"w > sub: completed", "w > sub > sub attempt: completed", "w > sub > sub attempt > kid: succeeded",
		"w > sub > sub attempt > kid > echo: completed", "w > sub > sub attempt > kid > echo > echo attempt: completed",
		"w > last: failed ENGINE_HANDLER_FAILED", "w > last > last attempt: failed ENGINE_HANDLER_FAILED",
		"w > tidy: completed", "w > tidy > tidy attempt: completed")
	for name, want := range map[string]time.Duration{"nap timer": 61 * time.Second, "write attempt": 30 * time.Second, "write gate": time.Hour} {
		if got := c.lasted(name); got != want {
			t.Errorf("%s lasted %s, want %s", name, got, want)
		}
	}
	if i := slices.IndexFunc(c.spans, func(s ptrace.Span) bool { return s.Name() == "w" }); c.spans[i].TraceID().String() != callerTrace || c.spans[i].ParentSpanID().String() != callerSpan {
		t.Error("the run is not under its caller's span")
	}
	tidy := hub.Do(t, "get_step_output", `"run_id":%q,"step":"tidy"`, id).OK().Get("output")
	calls, lines := api.Got(t, 2), c.tree(t)
	for _, told := range [][2]string{
		{calls[0].Header.Get("Traceparent"), "call attempt: failed"}, {calls[1].Header.Get("Traceparent"), "call attempt: completed"},
		{tidy.Get("env").Str, "tidy attempt"}, {tidy.Get("in.traceparent").Str, "tidy attempt"},
	} {
		testkit.Contains(t, lines[strings.TrimSuffix(strings.TrimPrefix(told[0], "00-"+callerTrace+"-"), "-01")], told[1])
	}
	if got := c.Requests()[0].Header.Get("X-Key"); got != "a b=" || c.resource["team"] != "ops" || c.resource["service.name"] != "stepwell" {
		t.Errorf("the header is %q, and the resource %v", got, c.resource)
	}
}

func TestPassesAndWhatACancelCutsShort(t *testing.T) {
	c := newCollector(t)
	hub, _ := newHub(t, nil, exportingTo(c))
	hub.Register(t, testkit.Workflow("w", `steps:
  poll: {execution: auto, handler: echo, repeat: {from: poll, when: "poll.env != 'x'", max: 2, on_max: continue}}
  ask: {execution: auto, depends_on: [poll], gate: {choices: [approve, reject]}}
  hear: {execution: wait, wait: {event: paid}}`))
	id := startOverMCP(t, hub, "w", "not a traceparent")
	hub.Settle(t)
	hub.Advance(t, time.Minute)
	hub.Do(t, "cancel_run", `"runId":%q,"reason":%q`, id, private).OK()
	hub.Advance(t, time.Second)
	c.want(t, "w: cancelled", "w > delay poll: completed", "w > poll: completed", "w > poll > poll attempt: completed", "w > poll: completed", "w > poll > poll attempt: completed",
		"w > ask: skipped", "w > ask > ask gate: unfinished", "w > hear: unfinished", "w > hear > hear event: unfinished")
}

func TestARunnerIsToldItsAttempt(t *testing.T) {
	c := newCollector(t)
	hub, _ := newHub(t, nil, exportingTo(c))
	hub.Register(t, testkit.Workflow("w", "steps:\n  far: {execution: auto, handler: elsewhere}"))
	post := func(path, body string, values ...any) testkit.Reply {
		_, reply := hub.REST(t, hub.Token, http.MethodPost, "/api"+path, fmt.Sprintf(body, values...))
		return reply.OK()
	}
	runner := post("/runners/register", `{"name":"r","handlers":["elsewhere"]}`)
	id := startOverMCP(t, hub, "w", caller)
	hub.Settle(t)
	// The first reply is lost, so the claim is handed out twice.
	poll := func() testkit.Reply {
		hub.Clock.Advance(time.Second)
		return post("/runners/"+runner.Get("runner.id").Str+"/heartbeat", `{"session":%q}`, runner.Get("session").Str).Get("claim")
	}
	told := poll().Get("traceparent").Str
	claim := poll().Want("traceparent="+told, "handler.traceparent="+told)
	post("/runs/"+id+"/report", `{"claimId":%q,"error":{"code":%q,"message":%[2]q}}`, claim.Get("claimId").Str, private)
	hub.Advance(t, time.Second)
	testkit.Contains(t, c.tree(t)[told[36:52]], "w > far > far attempt: failed _OTHER")
}

func TestWithoutACollectorTheCallersParentIsPassedOn(t *testing.T) {
	hub, api := newHub(t, nil)
	hub.Register(t, testkit.Workflow("w", "trigger: {type: webhook, auth: {mode: none}}\n"+call))
	startOverMCP(t, hub, "w", caller, "Traceparent", strings.Replace(caller, "4b", "11", 1))
	startOverMCP(t, hub, "w", "", "Traceparent", caller)
	hub.REST(t, "", http.MethodPost, "/webhooks/w", "{}", "Traceparent", caller)
	hub.Settle(t)
	startOverMCP(t, hub, "w", "")
	hub.Settle(t)
	for i, r := range api.Got(t, 4) {
		if got := r.Header.Get("Traceparent"); got != []string{caller, ""}[i/3] {
			t.Errorf("call %d had %q", i, got)
		}
	}
}

func TestAnOutageTouchesNoRunAndLosesNothing(t *testing.T) {
	c := newCollector(t)
	c.setRefuse(func(int) int { return http.StatusServiceUnavailable })
	hub, _ := newHub(t, nil, exportingTo(c))
	hub.Register(t, testkit.Workflow("w", "concurrency: {limit: 1}\n"+call))
	const runs = 20
	for range runs {
		id := startOverMCP(t, hub, "w", caller)
		hub.Work(t)
		hub.Do(t, "get_run_state", `"run_id":%q`, id).Want("run_phase=completed")
	}
	hub.Advance(t, time.Second)
	tried := len(c.Requests())
	if hub.Advance(t, time.Second); len(c.Requests()) != tried || tried == 0 || tried >= runs {
		t.Errorf("a collector that is down got %d requests, and %d by the next tick", tried, len(c.Requests()))
	}
	for range 8 {
		hub.Advance(t, time.Hour)
	}
	hub.Do(t, "list_alerts", nil).Want("alerts.#=1", "alerts.0.kind=traces_undelivered")
	c.setRefuse(func(int) int { return 0 })
	hub.Advance(t, time.Hour)
	hub.Advance(t, time.Hour)
	if got := len(c.tree(t)); got != 3*runs {
		t.Errorf("%d spans arrived", got)
	}
}

func TestALongTraceGoesOnWhereItStopped(t *testing.T) {
	c := newCollector(t)
	c.setRefuse(func(n int) int { return map[int]int{2: http.StatusTooManyRequests}[n] })
	hub, _ := newHub(t, nil, exportingTo(c))
	hub.Register(t, testkit.Workflow("w", `services: {api: {adapter: api}}
steps:
  each: {execution: auto, uses_service: api, for_each: {in: run.params.list, concurrency: 100}, request: {method: GET, path: /}}`))
	const items = 300
	hub.Do(t, "start_run", `"workflow_id":"w","params":{"list":[%s0]}`, strings.Repeat("0,", items-1)).OK()
	hub.Settle(t)
	hub.Advance(t, time.Minute)
	hub.Advance(t, time.Minute)
	c.Got(t, 3)
	c.want(t, append(slices.Repeat([]string{"w > each > each item: completed", "w > each > each item > each attempt: completed"}, items), "w: succeeded", "w > each: completed")...)
}

func TestRejectedSpansAreNotSentAgain(t *testing.T) {
	c := newCollector(t)
	c.setRefuse(func(int) int { return http.StatusBadRequest })
	hub, _ := newHub(t, nil, exportingTo(c))
	hub.Register(t, testkit.Workflow("w", call))
	startOverMCP(t, hub, "w", "")
	for range 3 {
		hub.Advance(t, time.Hour)
	}
	c.Got(t, 1)
}

func TestSettings(t *testing.T) {
	for given, want := range map[string]string{
		"":                             "",
		"ENDPOINT=http://c:4318/base/": "http://c:4318/base/v1/traces 10s stepwell",
		"ENDPOINT=http://c TRACES_ENDPOINT=https://t/in TIMEOUT=1 TRACES_TIMEOUT=2500 OTEL_SERVICE_NAME=hub OTEL_RESOURCE_ATTRIBUTES=service.name=x": "https://t/in 2.5s hub",
		"ENDPOINT=http://c OTEL_SDK_DISABLED=TRUE":    "",
		"ENDPOINT=http://c OTEL_TRACES_EXPORTER=none": "",
		"ENDPOINT=c:4317":                           "OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL",
		"ENDPOINT=http://c PROTOCOL=grpc":           `OTEL_EXPORTER_OTLP_PROTOCOL is "grpc", which is not supported`,
		"ENDPOINT=http://c TIMEOUT=5s":              "OTEL_EXPORTER_OTLP_TIMEOUT is",
		"ENDPOINT=http://c COMPRESSION=zstd":        "OTEL_EXPORTER_OTLP_COMPRESSION is",
		"ENDPOINT=http://c HEADERS=a=%0A" + private: "OTEL_EXPORTER_OTLP_HEADERS must be",
	} {
		env := map[string]string{}
		for setting := range strings.FieldsSeq(given) {
			name, value, _ := strings.Cut(setting, "=")
			env[name], env["OTEL_EXPORTER_OTLP_"+name] = value, value
		}
		s, got := traces.ReadSettings(func(name string) string { return env[name] }), ""
		if s.URL != "" {
			got = fmt.Sprintf("%s %s %s", s.URL, s.Timeout, s.Resource["service.name"])
		} else if s.Problem != nil {
			got = s.Problem.Error()
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Contains(got, private) {
			t.Errorf("%s: got %q, want %q", given, got, want)
		}
	}
}
