// Package workers wires what performs steps, which the API function must not link,
// and runs the worker and the scheduler inside a long-lived process.
package workers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/duties"
	"github.com/stepwell/stepwell/internal/connect/model/providers"
	"github.com/stepwell/stepwell/internal/hub/copilot"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/work/modelanswer"
	"github.com/stepwell/stepwell/internal/work/perform"
	"github.com/stepwell/stepwell/internal/work/worker"
)

// Worker makes a's worker.
func Worker(a *app.App) *worker.Worker { return worker.New(a.Runs, performer(a), answerer(a), a.Log) }

func answerer(a *app.App) copilot.Answerer {
	w := copilot.Answerer{Service: a.Copilot}
	if choice := a.Settings.Model; choice != nil {
		w.Connect = providers.For(choice)
	}
	return w
}

func performer(a *app.App) *run.Crew {
	crew := &run.Crew{Errands: duties.Errands(a).Performers()}
	crew.Steps = perform.New(perform.Config{
		Clock: a.Clock, DB: a.Backends.DB, Workflows: a.Workflows, Secrets: a.Secrets, Runs: a.Runs, Artifacts: a.Artifacts,
		Bucket: a.Backends.Bucket, DataDir: a.Backends.DataDir,
	})
	if choice := a.Settings.Model; choice != nil {
		crew.Agents = modelanswer.Performer{Service: a.Answers, Connect: providers.For(choice)}
	}
	crew.Runners = a.Runners
	return crew
}

// Loop works until ctx ends, then finishes what it has begun.
type Loop func(ctx context.Context, a *app.App)

// Steps is the Loop that takes wake-ups and performs steps.
func Steps(ctx context.Context, a *app.App) { Worker(a).Run(ctx, a.Backends.Queue) }

// Ticks is the Loop that does the scheduler's duties, at once and then each second.
func Ticks(ctx context.Context, a *app.App) { duties.Scheduler(a).Run(ctx, time.Second) }

// Start runs the loops in the background. stop ends them and waits for them, or
// until its context ends; it reports whether they finished.
func Start(a *app.App, loops ...Loop) (stop func(context.Context) bool) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx, a) })
	}
	finished := make(chan struct{})
	go func() {
		running.Wait()
		close(finished)
	}()
	return func(patience context.Context) bool {
		cancel()
		select {
		case <-finished:
			return true
		case <-patience.Done():
			return false
		}
	}
}

// quiet is how long an empty queue is watched, since the port has no read that does not wait.
const quiet = 20 * time.Millisecond

// Finish does the work on a's queue until it is empty, or ctx ends. It is for a
// process that is about to exit and take its queue with it.
func Finish(ctx context.Context, a *app.App) error {
	steps := performer(a)
	for {
		watch, cancel := context.WithTimeout(ctx, quiet)
		messages, err := a.Backends.Queue.Receive(watch)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return nil
		}
		for _, m := range messages {
			if m.ConversationID != "" {
				err = errors.Join(err, answerer(a).Answer(ctx, m.ConversationID))
			} else {
				err = errors.Join(err, a.Runs.Drive(ctx, m.RunID, steps))
			}
		}
		if err != nil {
			return err
		}
	}
}
