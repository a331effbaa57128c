// Package duties wires what the scheduler sends out by itself. It links nothing that performs a step or asks a model.
package duties

import (
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/work/deliveries"
	"github.com/stepwell/stepwell/internal/work/scheduler"
)

// KeepBooks makes a's scheduler see to timers and errands itself, but for hooks, which may
// need a worker's memory and rights. a's queue must be a queue.Gauge.
func KeepBooks(a *app.App) {
	light := Errands(a).Performers()
	delete(light, run.HookKind)
	a.Scheduler.Replace("sweep", run.Bookkeeper{Runs: a.Runs, Errands: light, Queue: a.Backends.Queue.(queue.Gauge)}.Sweep)
}

// Scheduler returns a's scheduler with the duty of telling notifiers what went wrong.
func Scheduler(a *app.App) *scheduler.Scheduler {
	return a.Scheduler.With(scheduler.Duty{Name: "notices", Do: Errands(a).TellTroubles})
}

// Errands makes what delivers a's notices, hooks, responses and chains.
func Errands(a *app.App) *deliveries.Service {
	return &deliveries.Service{
		Runs: a.Runs, Control: a.Control, Artifacts: a.Artifacts, Project: a.Project, Bucket: a.Backends.Bucket,
		PublicURL: a.Settings.PublicURL, OwnURL: a.Settings.OwnURL,
	}
}
