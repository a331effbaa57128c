// Package prom serves a process's figures in Prometheus's format. Only `stepwell serve` links it.
package prom

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/metrics"
)

// Callers choose the names, so only the first that a process sees get series of their own.
const (
	maxWorkflows = 200
	maxSteps     = 500
	maxModels    = 50
	labelBytes   = 128

	// No workflow's id has brackets.
	other = "(other)"
	plan  = "(plan)"
)

const readTimeout = 5 * time.Second

// Exporter counts samples, and serves them with the store's figures.
type Exporter struct {
	http.Handler
	started, ended, tokens *prometheus.CounterVec
	durations              *prometheus.HistogramVec
	lateness               prometheus.Histogram

	mu        sync.Mutex
	workflows map[string]*workflow
	steps     int
	models    map[string]bool
}

// workflow holds the series of one value of that label.
type workflow struct {
	label   string
	started prometheus.Counter
	steps   map[string]prometheus.Observer
}

// New makes an Exporter.
func New(runs *run.Service, log *slog.Logger) *Exporter {
	registry := prometheus.NewRegistry()
	registry.MustRegister(stored{runs}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	return &Exporter{
		// While the store cannot be read, the counters still tell what happened.
		Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxRequestsInFlight: 4,
		}),
		started: add.NewCounterVec(prometheus.CounterOpts{Name: "stepwell_runs_started_total", Help: "Runs started."}, []string{"workflow"}),
		ended:   add.NewCounterVec(prometheus.CounterOpts{Name: "stepwell_runs_ended_total", Help: "Runs ended."}, []string{"workflow", "status"}),
		tokens:  add.NewCounterVec(prometheus.CounterOpts{Name: "stepwell_model_tokens_total", Help: "Tokens that models used for runs."}, []string{"model", "kind"}),
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "stepwell_step_duration_seconds", Help: "How long attempts at steps took.",
			Buckets: []float64{.01, .05, .25, 1, 2.5, 10, 30, 60, 300, 900, 3600},
		}, []string{"workflow", "step"}),
		lateness: add.NewHistogram(prometheus.HistogramOpts{
			Name: "stepwell_work_lateness_seconds", Help: "How long after its time due work was taken up.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 10, 60, 300, 3600},
		}),
		workflows: map[string]*workflow{}, models: map[string]bool{},
	}
}

// Record implements metrics.Sink.
func (e *Exporter) Record(s metrics.Sample) {
	if s.Due {
		e.lateness.Observe(s.Late.Seconds())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.workflow(s.Workflow)
	if s.Started {
		w.started.Inc()
	}
	if s.Ended != "" {
		e.ended.WithLabelValues(w.label, string(s.Ended)).Inc()
	}
	for _, a := range s.Attempts {
		e.step(w, a.Step).Observe(a.Took.Seconds())
	}
	for _, u := range s.Usage {
		model := label(u.Model)
		if !e.models[model] && len(e.models) >= maxModels {
			model = other
		}
		e.models[model] = true
		e.tokens.WithLabelValues(model, "prompt").Add(float64(max(0, u.PromptTokens)))
		e.tokens.WithLabelValues(model, "completion").Add(float64(max(0, u.CompletionTokens)))
	}
}

func (e *Exporter) workflow(name string) *workflow {
	if definition.IsPlanID(name) { // Each plan has an id of its own, and they would take every place.
		name = plan
	} else if e.workflows[name] == nil && len(e.workflows) >= maxWorkflows {
		name = other
	}
	w := e.workflows[name]
	if w == nil {
		w = &workflow{label: label(name), steps: map[string]prometheus.Observer{}}
		w.started = e.started.WithLabelValues(w.label)
		// Prometheus sees no increase in a series that begins at 1, and would miss the first failure.
		for _, status := range run.EndedStatuses {
			e.ended.WithLabelValues(w.label, string(status))
		}
		e.workflows[name] = w
	}
	return w
}

func (e *Exporter) step(w *workflow, name string) prometheus.Observer {
	if w.steps[name] == nil && (e.steps >= maxSteps || w.label == plan || w.label == other) {
		name = other
	}
	if w.steps[name] == nil {
		w.steps[name] = e.durations.WithLabelValues(w.label, label(name))
		e.steps++
	}
	return w.steps[name]
}

// label makes a name fit to be a label's value. The library panics on one that is not UTF-8.
func label(name string) string { return strings.ToValidUTF8(shorten.Bytes(name, labelBytes), "?") }

var (
	gatesOpen  = prometheus.NewDesc("stepwell_gates_open", "Gates and other approvals that wait for a person.", nil, nil)
	oldestGate = prometheus.NewDesc("stepwell_oldest_gate_age_seconds", "How long the oldest of them has waited.", nil, nil)
	overdue    = prometheus.NewDesc("stepwell_work_overdue_seconds", "The longest that due work has waited without being taken up.", nil, nil)
)

// stored reads the store's figures at each scrape.
type stored struct{ runs *run.Service }

func (stored) Describe(descs chan<- *prometheus.Desc) {
	descs <- gatesOpen
	descs <- oldestGate
	descs <- overdue
}

func (s stored) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, err error) {
		if err != nil {
			out <- prometheus.NewInvalidMetric(desc, err)
		} else {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
		}
	}
	backlog, err := approvals.ReadBacklog(ctx, s.runs.DB.Begin(), s.runs.Clock())
	gauge(gatesOpen, float64(backlog.Open), err)
	gauge(oldestGate, backlog.Oldest.Seconds(), err)
	waited, err := metrics.Overdue(ctx, s.runs)
	gauge(overdue, waited.Seconds(), err)
}
