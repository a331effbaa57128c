package simulation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const hubURL = "https://hub.invalid"

var errDead = errors.New("the process has crashed")

// process is one Stepwell, with its own caches. All that it does to the world
// goes through the methods here, which wait for their turn and may go wrong.
// Once it has crashed, nothing that its goroutines still try has any effect.
type process struct {
	store.Backend  // Nil, like the next: only the methods below are used.
	queue.Receiver // The world hands messages out itself.

	w    *world
	app  *app.App
	dead bool
}

func (w *world) boot() *process {
	p := &process{w: w}
	return p.wire(app.Backends{DB: store.New(p, processBlobs{w.blobs, p}), Queue: p})
}

func (w *world) bootWitness() *process {
	return (&process{w: w}).wire(app.Backends{DB: store.New(w.store, w.blobs)})
}

func (p *process) wire(backends app.Backends) *process {
	settings, err := project.Parse("stepwell.yaml", []byte(p.w.plan.projectFile()))
	if err == nil {
		backends.Keys = p.w.keys
		p.app, err = app.New(app.Config{Settings: app.Settings{PublicURL: hubURL}, Backends: backends, Project: &project.Project{Settings: settings}, Log: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		p.w.t.Fatal(err)
	}
	return p
}

// tick and visit drop their errors, as the next sweep finds what they left.
func (p *process) tick(ctx context.Context) { _ = p.app.Scheduler.Tick(ctx) }

func (p *process) visit(ctx context.Context, runID string) {
	errands := map[string]run.Performer{"notice": p, "hook": p, "response": p}
	_ = p.app.Runs.Drive(ctx, runID, &run.Crew{Steps: p, Errands: errands, Runners: p.app.Runners})
}

// enter waits for the goroutine's turn, and may then refuse its request.
func (p *process) enter(ctx context.Context, what string) error {
	if !p.dead {
		p.w.await(ctx, what)
	}
	switch {
	case p.dead:
		return errDead
	case p.w.rng.IntN(8) == 0 && p.w.strikes("throttle"): // There are many more reads than writes.
		return fault.Unavailable("The store is throttled.").Retry(0)
	}
	return ctx.Err()
}

// write does something that others can see, with a crash possible on either side of it.
func (p *process) write(ctx context.Context, what string, do func() error) error {
	if err := p.enter(ctx, what); err != nil {
		return err
	}
	if p.dead = p.w.strikes("crash before a write"); p.dead {
		return errDead
	}
	err := do()
	if p.dead = p.w.strikes("crash after a write"); p.dead {
		return errDead
	}
	if err == nil && p.w.strikes("lost reply") {
		return errors.New("the reply was lost")
	}
	return err
}

func (p *process) Get(ctx context.Context, key store.Key) (store.Item, error) {
	if err := p.enter(ctx, key.PK); err != nil {
		return store.Item{}, err
	}
	return p.w.store.Get(ctx, key)
}

func (p *process) GetMany(ctx context.Context, keys []store.Key) ([]store.Item, error) {
	if err := p.enter(ctx, ""); err != nil {
		return nil, err
	}
	return p.w.store.GetMany(ctx, keys)
}

func (p *process) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if err := p.enter(ctx, q.PK); err != nil {
		return nil, err
	}
	return p.w.store.Query(ctx, q)
}

func (p *process) Commit(ctx context.Context, writes []store.Write) error {
	return p.write(ctx, writes[0].Item.PK, func() error {
		for _, w := range writes {
			p.w.checkStored(fmt.Sprint(w.Item.Key, w.Item.Indexes), w.Item.Data)
		}
		if p.w.strikes("transaction conflict") {
			return store.ErrConflict
		}
		err := p.w.store.Commit(ctx, writes)
		if err == nil && p.w.strikes("request sent twice") {
			return store.ErrConflict // The client's second try collides with its first.
		}
		return err
	})
}

func (p *process) Send(ctx context.Context, m queue.Message, delay time.Duration) error {
	return p.write(ctx, m.RunID, func() error {
		if p.w.strikes("late message") {
			delay += 3 * time.Minute
		}
		if !p.w.strikes("lost message") {
			p.w.messages = append(p.w.messages, message{m.RunID, time.Now().Add(delay)})
		}
		return nil
	})
}

type processBlobs struct {
	blob.Store
	p *process
}

func (b processBlobs) Put(ctx context.Context, key string, data []byte) error {
	return b.p.write(ctx, "blob", func() error {
		b.p.w.checkStored(key, data)
		return b.Store.Put(ctx, key, data)
	})
}

func (b processBlobs) Delete(ctx context.Context, key string) error {
	return b.p.write(ctx, "blob", func() error { return b.Store.Delete(ctx, key) })
}

// Prepare makes the process a run.Performer, which stands in for the adapters and the network.
func (p *process) Prepare(_ context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	id, name, key := job.Run.State.ID, job.Name, job.Run.StepKey(job.Task)
	if job.Errand != nil {
		kind := job.Errand.Kind
		return &run.Effect{Do: p.reach(name, func() result { return p.w.receive(id, kind, key) })}, nil, nil
	}
	if _, block := p.app.Workflows.Bind(job.Bundle, job.Step); block != nil {
		return nil, block, nil
	}
	kind, input := p.w.plan.step(name).kind, job.Run.CallParams(job.Task)
	do := p.reach(key, func() result { return p.w.serve(id, name, key, input) })
	return &run.Effect{ReadOnly: kind == readStep, Writes: kind == writeStep, Do: do}, nil, nil
}

// reach makes a call. The service is out of the store's reach: only a crash comes between it and the journal.
func (p *process) reach(what string, service func() result) func(context.Context) engine.Result {
	return func(ctx context.Context) engine.Result {
		p.w.await(ctx, what)
		if p.dead = p.dead || p.w.strikes("crash before an effect"); p.dead {
			return engine.Result{Err: fault.Unavailable("%v", errDead)}
		}
		r := service()
		p.dead = p.w.strikes("crash after an effect")
		if hanging := p.w.services.hanging; hanging != nil {
			p.w.services.hung++
			<-hanging
		}
		switch {
		case r.abort != "":
			return engine.Result{Abort: r.abort}
		case r.retryable:
			return engine.Result{Err: fault.Unavailable("%s", r.failure).Coded("SERVICE_HTTP_5XX").Retry(0)}
		case r.failure != "":
			return engine.Result{Err: fault.Invalid("%s", r.failure)}
		}
		return engine.Result{Output: encode(r.output)}
	}
}
