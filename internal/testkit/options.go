package testkit

import (
	"strings"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

type options struct {
	clock                      *Clock
	systemClock, worker, ticks bool
	project, home              string
	wrap                       func(store.Backend) store.Backend
	meter                      *storetest.Meter
	failures                   bool
	env                        map[string]string
	backends                   *app.Backends
}

func (o options) now() stamp.Time {
	if o.clock == nil {
		return stamp.Now()
	}
	return o.clock.Now()
}

// Option changes how a Hub starts.
type Option func(*options)

// WithClock gives the hub a clock that the test has set, or shares with another hub.
func WithClock(clock *Clock) Option { return func(o *options) { o.clock = clock } }

// WithSystemClock lets time pass by itself, unless the hub is given a clock.
func WithSystemClock() Option { return func(o *options) { o.systemClock = true } }

// WithWorker performs steps in the background, and lets calls wait for them.
func WithWorker() Option { return func(o *options) { o.worker = true } }

// Live runs the hub as `stepwell serve` does: on the system's clock, with a worker and a scheduler.
func Live() Option {
	return func(o *options) { o.systemClock, o.worker, o.ticks = true, true, true }
}

// WithSettings gives the hub settings, each as NAME=value, as the environment would.
func WithSettings(settings ...string) Option {
	return func(o *options) {
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			o.env[name] = value
		}
	}
}

// WithMeter counts the store's requests in Hub.Meter.
func WithMeter() Option {
	return func(o *options) {
		o.wrap = func(b store.Backend) store.Backend {
			o.meter = storetest.NewMeter(b)
			return o.meter
		}
	}
}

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
