package prom_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/metrics"
	"github.com/stepwell/stepwell/internal/run/metrics/prom"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

type hub struct {
	*testkit.Hub
	exporter *prom.Exporter
}

func newHub(t *testing.T, opts ...testkit.Option) hub {
	h := testkit.New(t, opts...)
	exporter := prom.New(h.Runs, slog.New(slog.DiscardHandler))
	h.Measure(exporter)
	return hub{h, exporter}
}

func (h hub) send(method, token string, body io.Reader) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, "/metrics", body)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Content-Type", "application/json")
	h.Handler().ServeHTTP(w, r)
	return w
}

// scrape checks that Prometheus's parser and linter take the page, and that it has the lines.
func (h hub) scrape(t *testing.T, lines ...string) string {
	t.Helper()
	page := h.send(http.MethodGet, h.Token, nil).Body.String()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	_, err := parser.TextToMetricFamilies(strings.NewReader(page))
	testkit.Must(t, err)
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the linter says %v, %v", problems, err)
	}
	for _, line := range lines {
		if !strings.Contains(page, "\nstepwell_"+line+"\n") {
			t.Fatalf("no line stepwell_%s in:\n%s", line, page[max(0, strings.Index(page, "# HELP stepwell_")):])
		}
	}
	return page
}

func (h hub) start(t *testing.T, workflow string) string {
	return h.Do(t, "run_workflow", `"id":%q`, workflow).OK().Get("run.id").Str
}

func TestAnyTokenScrapesAndAPostIsMCP(t *testing.T) {
	h := newHub(t)
	if w := h.send(http.MethodGet, "wrong", nil); w.Code != http.StatusUnauthorized {
		t.Errorf("a wrong token got %d", w.Code)
	}
	for _, scope := range []string{"read", "runner", "mcp"} {
		testkit.Contains(t, h.send(http.MethodGet, h.Mint(t, scope, scope), nil).Body.String(), "stepwell_gates_open 0")
	}
	ping := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	testkit.Contains(t, h.send(http.MethodPost, h.Token, ping).Body.String(), `"result":{}`)
}

func TestRunsAnswersAndGates(t *testing.T) {
	h := newHub(t)
	h.Register(t, testkit.Workflow("w", `steps:
  find: {execution: agent}
  write: {execution: agent, depends_on: [find]}
  sign: {execution: auto, depends_on: [write], trust: human_confirmed}`))
	answer := func(id, step string, after time.Duration) {
		h.Clock.Advance(after)
		h.Do(t, "execute_step", `"run_id":%q,"command":%q,"params":{}`, id, step).OK()
	}
	first := h.start(t, "w")
	answer(first, "find", 20*time.Second)
	answer(first, "write", 3*time.Second)
	second := h.start(t, "w")
	answer(second, "find", 40*time.Second)
	answer(second, "write", 5*time.Second)
	h.scrape(t, `runs_started_total{workflow="w"} 2`, `runs_ended_total{status="failed",workflow="w"} 0`, "gates_open 2", "oldest_gate_age_seconds 45",
		`step_duration_seconds_sum{step="find",workflow="w"} 60`, `step_duration_seconds_sum{step="write",workflow="w"} 8`)

	h.Do(t, "cancel_run", `"runId":%q`, first).OK()
	h.Clock.Advance(time.Second)
	h.scrape(t, `runs_ended_total{status="cancelled",workflow="w"} 1`, "gates_open 1", "oldest_gate_age_seconds 1")
	h.Do(t, "approve_run", `"approvalId":%q`, h.Do(t, "list_pending_approvals", nil).Get("approvals.0.id").Str).OK()
	h.scrape(t, `runs_ended_total{status="succeeded",workflow="w"} 1`, "gates_open 0", "oldest_gate_age_seconds 0", "work_lateness_seconds_count 0")
}

func TestLatenessAndPerformedSteps(t *testing.T) {
	clock := testkit.NewClock()
	var h hub
	duringStep := make(chan string, 1)
	crm := testkit.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		clock.Advance(2 * time.Second)
		duringStep <- h.send(http.MethodGet, h.Token, nil).Body.String()
		w.WriteHeader(http.StatusBadRequest)
	})
	dir := testkit.Folder(t, "stepwell.yaml", "adapters: {crm: {use: http, config: {base_url: '"+crm.URL+"'}}}")
	h = newHub(t, testkit.WithProject(dir), testkit.WithClock(clock))
	h.Register(t, testkit.Workflow("w", `services: {crm: {adapter: crm}}
steps:
  read: {execution: auto, uses_service: crm, service_method: fetch, operation: notes, allow_failure: true}
  nap: {execution: wait, depends_on: [read], trigger_rule: all_done, wait: {seconds: 3600}}`))
	h.start(t, "w")
	clock.Advance(7 * time.Second)
	h.scrape(t, "work_overdue_seconds 7", "work_lateness_seconds_count 0")
	h.Settle(t)
	testkit.Contains(t, <-duringStep, "stepwell_work_overdue_seconds 0\n")
	h.scrape(t, "work_lateness_seconds_count 1", "work_lateness_seconds_sum 7", `step_duration_seconds_sum{step="read",workflow="w"} 2`)

	h.Advance(t, time.Hour+3*time.Second)
	h.scrape(t, "work_overdue_seconds 0", "work_lateness_seconds_count 2", "work_lateness_seconds_sum 10")
}

func TestOnlyWhatCommitsIsCounted(t *testing.T) {
	var faults []error
	h := newHub(t, testkit.WithFailures(), testkit.WithBackend(func(b store.Backend) store.Backend {
		return &storetest.Faulty{Backend: b, Before: func([]store.Write) (err error) {
			if len(faults) > 0 {
				err, faults = faults[0], faults[1:]
			}
			return err
		}}
	}))
	h.Register(t, testkit.Workflow("w", "steps: {note: {execution: auto}}"))
	faults = []error{store.ErrConflict, errors.New("outage")}
	for range 3 { // It loses a race and fails; it succeeds; it is replayed.
		h.Do(t, "run_workflow", `"id":"w","idempotencyKey":"the-same-key"`)
	}
	h.scrape(t, `runs_started_total{workflow="w"} 1`, `runs_ended_total{status="succeeded",workflow="w"} 1`)
}

func TestLabelsAreBounded(t *testing.T) {
	h := newHub(t)
	for _, step := range []string{"a", "b"} {
		h.Do(t, "create_workflow", `"steps":[{"id":%q,"description":"Do it."}]`, step).OK()
	}
	flood := func(from, to int) {
		for i := from; i < to; i++ {
			name := fmt.Sprint(i, "\"\n\xff")
			h.exporter.Record(metrics.Sample{
				Workflow: fmt.Sprint("w", i), Started: true, Ended: run.Failed,
				Attempts: []metrics.Attempt{{Step: name}, {Step: "b"}, {Step: "c"}},
				Usage:    []engine.Usage{{Model: name, PromptTokens: 2, CompletionTokens: -1}},
			})
		}
	}
	flood(0, 300)
	before := strings.Count(h.scrape(t), "\nstepwell_")
	flood(300, 1000)
	page := h.scrape(t, `runs_started_total{workflow="(plan)"} 2`, `runs_started_total{workflow="(other)"} 801`, `model_tokens_total{kind="prompt",model="(other)"} 1900`)
	if after := strings.Count(page, "\nstepwell_"); after != before {
		t.Errorf("the series grew from %d to %d", before, after)
	}
}
