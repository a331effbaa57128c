// Package tracing wires the export of traces, which only the scheduler's process needs to link.
package tracing

import (
	"context"
	"sync"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/work/scheduler"
	"github.com/stepwell/stepwell/internal/work/traces"
	"github.com/stepwell/stepwell/internal/work/traces/otlp"
)

// Wire gives a's scheduler the duty, if an endpoint is set.
func Wire(a *app.App) {
	switch s := a.Settings.Traces; {
	case s.Problem != nil:
		// A command that runs no scheduler says nothing.
		warn := sync.OnceFunc(func() { a.Log.Warn("traces are not exported", "error", s.Problem) })
		a.Scheduler.Add(scheduler.Duty{Name: "traces", Do: func(context.Context) error { warn(); return nil }})
	case s.URL != "":
		exporter := traces.Exporter{Runs: a.Runs, Collector: otlp.Collector{Settings: s, Version: app.Version()}}
		a.Scheduler.Add(scheduler.Duty{Name: "traces", Do: exporter.Export})
	}
}
