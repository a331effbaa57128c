package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/engine"
)

const (
	// drainLimit is the longest lease, so no step is cut off that could still report.
	drainLimit = engine.MaxTimeout + engine.LeaseGrace
	// quietDrain is how long a process may take to stop without saying why.
	quietDrain = 5 * time.Second
)

// untilSignal returns a context that the first SIGINT, SIGTERM or SIGHUP ends.
// A second SIGINT or SIGTERM ends the process.
func untilSignal() (context.Context, context.CancelFunc) {
	signals, unread := []os.Signal{os.Interrupt, syscall.SIGTERM}, make(chan os.Signal, 1)
	// Under nohup it stays ignored. Otherwise it stays caught, as a closing terminal may send it twice.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
		signal.Notify(unread, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() {
		// Whatever read the log may have got the same signal.
		signal.Notify(unread, syscall.SIGPIPE)
		stop()
	})
	return ctx, stop
}

// startWork runs the worker and the scheduler. They take nothing new once ctx
// ends or drain is called, and drain waits for the steps in flight.
func startWork(ctx context.Context, a *app.App) (drain func()) {
	stop := workers.Start(a, workers.Steps, workers.Ticks)
	context.AfterFunc(ctx, func() { stop(ctx) })
	return func() {
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit)
		defer cancel()
		defer time.AfterFunc(quietDrain, func() {
			slog.Warn("waiting for the steps in flight; to cut them off, send SIGINT or SIGTERM again")
		}).Stop()
		if !stop(patience) {
			slog.Warn("stopped with work in flight; its runs go on when their leases run out", "waited", drainLimit)
		}
	}
}
