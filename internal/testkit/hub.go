package testkit

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/duties"
	"github.com/stepwell/stepwell/internal/app/embedded" //nolint:depguard // Only tests import this package.
	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

// OwnerToken is every Hub's owner's token.
const OwnerToken = "the-owner-token-of-a-test-hub"

// Hub is a running server. It stops when the test ends.
type Hub struct {
	*app.App
	// URL has no path; MCP is at URL + "/mcp".
	URL string
	// Clock is the hub's time, unless it runs WithSystemClock.
	Clock *Clock
	// Meter counts the store's requests, if the hub runs WithMeter.
	Meter *storetest.Meter
	// Token is the one that Do and Try send.
	Token string

	hasWorker bool
	server    *httptest.Server
	log       *watchedLog
}

// New starts a Hub whose clock stands still, and which works only when told to.
// Its warnings and errors go to the test's log, and a 500 fails the test.
func New(t testing.TB, opts ...Option) *Hub {
	t.Helper()
	o := options{env: map[string]string{"STEPWELL_TOKEN": OwnerToken}}
	for _, opt := range opts {
		opt(&o)
	}
	if o.clock == nil && !o.systemClock {
		o.clock = NewClock()
	}
	backends := openBackends(t, o)
	Must(t, backends.DB.CheckFormat(t.Context()))
	if o.wrap != nil {
		backends.DB = store.New(o.wrap(backends.DB.Backend), backends.DB.Blobs)
	}
	var proj *project.Project
	var err error
	if o.project != "" {
		proj, err = project.Open(o.project)
		Must(t, err)
	}
	settings, err := app.ReadSettings(func(name string) string { return o.env[name] })
	Must(t, err)
	log := &watchedLog{t: t}
	log.expected.Store(o.failures)
	a, err := app.New(app.Config{
		Settings: settings,
		Backends: backends, Project: proj, Clock: o.now,
		Log: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	Must(t, err)

	if o.wrap != nil {
		// A wrapper counts requests as on AWS, where a lease spares most calls the read of the secrets.
		// This one never lapses, so that no count depends on the time that a test takes.
		a.Secrets.Lease, a.Secrets.Sleep = math.MaxInt64, func(time.Duration) {}
	}
	startWork(t, a, o)
	server := httptest.NewServer(a.Handler())
	t.Cleanup(server.Close)
	hub := &Hub{App: a, URL: server.URL, Clock: o.clock, Meter: o.meter, Token: OwnerToken, hasWorker: o.worker, server: server, log: log}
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
	backends, err := embedded.Open(cmp.Or(o.home, t.TempDir()), o.now)
	Must(t, err)
	t.Cleanup(func() { Must(t, backends.Close()) })
	return backends
}

func startWork(t testing.TB, a *app.App, o options) {
	var loops []workers.Loop
	if o.worker {
		loops = append(loops, workers.Steps)
	}
	if o.ticks {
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

// Tick does the scheduler's duties once.
func (h *Hub) Tick(t testing.TB) {
	t.Helper()
	Must(t, duties.Scheduler(h.App).Tick(t.Context()))
}

// Work does the work that is on the queue, until there is none.
func (h *Hub) Work(t testing.TB) {
	t.Helper()
	Must(t, workers.Finish(t.Context(), h.App))
}

// Settle does all that is due: Tick, then Work.
func (h *Hub) Settle(t testing.TB) {
	t.Helper()
	h.Tick(t)
	h.Work(t)
}

// Advance moves the clock by d, and settles.
func (h *Hub) Advance(t testing.TB, d time.Duration) {
	t.Helper()
	h.Clock.Advance(d)
	h.Settle(t)
}

// Update commits what change stages, as the owner: for states that no tool leads to.
func (h *Hub) Update(t testing.TB, change func(*ops.Call) error) {
	t.Helper()
	Must(t, h.Backends.DB.Update(t.Context(), func(tx *store.Tx) error {
		return change(&ops.Call{Origin: ops.Origin{Caller: ops.Owner}, Now: h.App.Clock(), Tx: tx})
	}))
}
