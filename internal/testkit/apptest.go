// Package testkit starts the real server inside a test: the wiring of
// `stepwell serve` on SQLite, behind a loopback HTTP server.
package testkit

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/embedded" //nolint:depguard // Only tests import this package.
	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// OwnerToken is every Hub's owner's token.
const OwnerToken = "the-owner-token-of-a-test-hub"

// Hub is a running server. It stops when the test ends.
type Hub struct {
	*app.App
	// URL has no path; MCP is at URL + "/mcp".
	URL    string
	server *httptest.Server
	log    *watchedLog
}

type options struct {
	clock             stamp.Clock
	project, home     string
	wrap              func(store.Backend) store.Backend
	noWorker, noTicks bool
	failures          bool
	env               map[string]string
	backends          *app.Backends
}

// Option changes how a Hub starts.
type Option func(*options)

// WithClock replaces the system's clock. Delayed wake-ups still wait in real
// time, so call Hub.Tick after moving it.
func WithClock(clock *Clock) Option { return func(o *options) { o.clock = clock.Now } }

// WithSetting gives the hub a setting, as the environment would.
func WithSetting(name, value string) Option { return func(o *options) { o.env[name] = value } }

// WithProject makes dir the server's project, and registers the workflows that it lists.
func WithProject(dir string) Option { return func(o *options) { o.project = dir } }

// WithHome keeps the data in dir, so that several hubs can share it.
func WithHome(dir string) Option { return func(o *options) { o.home = dir } }

// WithBackends runs the hub on back ends that the test has opened, and closes.
func WithBackends(b app.Backends) Option { return func(o *options) { o.backends = &b } }

// WithBackend puts a wrapper, such as a storetest.Meter, around the store.
func WithBackend(wrap func(store.Backend) store.Backend) Option {
	return func(o *options) { o.wrap = wrap }
}

// WithoutWorker leaves wake-ups on the queue.
func WithoutWorker() Option { return func(o *options) { o.noWorker = true } }

// WithManualScheduler leaves the scheduler's duties to Hub.Tick.
func WithManualScheduler() Option { return func(o *options) { o.noTicks = true } }

// Start starts a Hub. Its warnings and errors go to the test's log, and a 500 fails the test.
func Start(t testing.TB, opts ...Option) *Hub {
	t.Helper()
	o := options{clock: stamp.Now, env: map[string]string{"STEPWELL_TOKEN": OwnerToken}}
	for _, opt := range opts {
		opt(&o)
	}
	backends := openBackends(t, o)
	must(t, backends.DB.CheckFormat(t.Context()))
	if o.wrap != nil {
		backends.DB = store.New(o.wrap(backends.DB.Backend), backends.DB.Blobs)
	}
	var proj *project.Project
	var err error
	if o.project != "" {
		proj, err = project.Open(o.project)
		must(t, err)
	}
	settings, err := app.ReadSettings(func(name string) string { return o.env[name] })
	must(t, err)
	log := &watchedLog{t: t}
	log.expected.Store(o.failures)
	a, err := app.New(app.Config{
		Settings: settings,
		Backends: backends, Project: proj, Clock: o.clock,
		Log: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	must(t, err)

	if o.wrap != nil {
		// A wrapper counts requests as on AWS, where a lease spares most calls the read of the secrets.
		// This one never lapses, so that no count depends on the time that a test takes.
		a.Secrets.Lease, a.Secrets.Sleep = math.MaxInt64, func(time.Duration) {}
	}
	startWork(t, a, o)
	server := httptest.NewServer(a.Handler())
	t.Cleanup(server.Close)
	hub := &Hub{App: a, URL: server.URL, server: server, log: log}
	if proj != nil {
		for _, path := range proj.Workflows {
			hub.RegisterPath(t, path)
		}
	}
	return hub
}

func openBackends(t testing.TB, o options) app.Backends {
	t.Helper()
	if o.backends != nil {
		return *o.backends
	}
	backends, err := embedded.Open(cmp.Or(o.home, t.TempDir()), o.clock)
	must(t, err)
	t.Cleanup(func() { must(t, backends.Close()) })
	return backends
}

func startWork(t testing.TB, a *app.App, o options) {
	var loops []workers.Loop
	if !o.noWorker {
		loops = append(loops, workers.Steps)
	}
	if !o.noTicks {
		loops = append(loops, workers.Ticks)
	}
	stop := workers.Start(a, loops...)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if !stop(ctx) {
			t.Error("a step was still running long after the test ended")
		}
	})
}

// Register registers a workflow from its YAML, in the hub's project if it has one.
func (h *Hub) Register(t testing.TB, source string) *workflows.Workflow {
	t.Helper()
	file := filepath.Join(t.TempDir(), "workflow.yaml")
	must(t, os.WriteFile(file, []byte(source), 0o600))
	return h.RegisterPath(t, file)
}

// RegisterPath registers the workflow in a file or its folder.
func (h *Hub) RegisterPath(t testing.TB, path string) *workflows.Workflow {
	t.Helper()
	source, err := project.ReadWorkflow(path, h.Project)
	must(t, err)
	bundle, diagnostics := workflows.Check(source)
	if bundle == nil {
		t.Fatalf("the workflow is not valid: %q", diagnostics.Errors().Strings())
	}
	saved, err := h.App.Register(t.Context(), bundle)
	must(t, err)
	return saved
}

// Tick does the scheduler's duties once.
func (h *Hub) Tick(t testing.TB) {
	t.Helper()
	must(t, h.Scheduler.Tick(t.Context()))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
