// Package daemon is the process that pulls tasks from a hub and does them on this machine.
//
// One loop polls. Each claim gets an attempt, which has a folder of its own, runs
// one configured command, and reports. What a hub sends reaches a command only
// through its standard input, files and environment, and never its arguments.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

const (
	// After any work the loop polls at once, then ever less often, down to protocol.IdlePoll.
	firstPoll = 100 * time.Millisecond
	// busyPoll bounds how long a cancelled task goes on.
	busyPoll = 2500 * time.Millisecond
	// lastWords is how long a stopping runner tries to report the tasks that it has killed.
	lastWords = 10 * time.Second
	// killTime is kept back from a lease, so that a command is dead by its end.
	killTime = 100 * time.Millisecond
)

// Why an attempt's context ended.
var (
	errCancelled = errors.New("its run has ended")
	errLost      = errors.New("its lease has ended")
	errStopped   = errors.New("its runner was stopped")
	errCutOff    = fmt.Errorf("its lease was not renewed, and %w", process.ErrNoGrace)
	errTimeout   = errors.New("it took too long")
)

// Runner is one process's runner.
type Runner struct {
	Config  *Config
	Hub     *hubclient.Client
	Version string
	// Home holds the tasks' folders unless the file names a work_dir.
	Home string
	Log  *slog.Logger

	id, session, dir string
	env              []string
	// worktrees serializes changes to the clones' lists of worktrees.
	worktrees sync.Mutex
	// held, dropped and finished belong to the loop.
	dropped  []protocol.Ref
	held     map[protocol.Ref]*attempt
	finished chan protocol.Ref
}

// Run registers, calls ready, and works until ctx ends. It then takes nothing new, and finishes or kills what it holds.
func (r *Runner) Run(ctx context.Context, ready func(protocol.View)) error {
	r.env = process.BaseEnv()
	for _, name := range r.Config.Env {
		if value, ok := os.LookupEnv(name); ok {
			r.env = append(r.env, name+"="+value)
		}
	}
	view, err := r.register(ctx)
	if err != nil {
		return err
	}
	// Whatever is there belongs to an earlier process, whose session has just ended.
	r.dir = filepath.Join(cmp.Or(r.Config.WorkDir, r.Home), r.id)
	if err := errors.Join(os.RemoveAll(r.dir), os.MkdirAll(r.dir, 0o700)); err != nil {
		return fmt.Errorf("cannot prepare the work folder: %w", err)
	}
	for _, repo := range r.Config.Repos {
		r.prune(ctx, repo)
	}
	ready(view)
	r.held, r.finished = map[protocol.Ref]*attempt{}, make(chan protocol.Ref)
	return r.loop(ctx)
}

func (r *Runner) modules(dir string, env []string) handler.Modules {
	m := handler.Modules{Dir: dir, Env: env}
	for _, path := range r.Config.Extensions {
		m.Paths = append(m.Paths, r.Config.absolute(path))
	}
	return m
}

func (r *Runner) register(ctx context.Context) (view protocol.View, err error) {
	c := r.Config
	hostname, _ := os.Hostname() // A runner can do without one.
	in := protocol.Registration{
		Name: cmp.Or(c.Name, hostname), Hostname: hostname, Platform: runtime.GOOS + "/" + runtime.GOARCH, Version: r.Version,
		Tags: c.Tags, Capacity: c.Capacity, LeaseSeconds: c.LeaseSeconds,
		Languages: slices.Sorted(maps.Keys(c.Languages)), Agent: c.Agent != nil, Hooks: c.hookKinds(),
	}
	if len(c.Extensions) > 0 {
		if in.Handlers, in.Adapters, err = r.modules(c.dir, r.env).List(ctx); err != nil {
			return view, fmt.Errorf("cannot load the extensions: %w", err)
		}
	}
	in.Handlers = append(in.Handlers, slices.Sorted(maps.Keys(c.Handlers))...)
	for _, name := range slices.Sorted(maps.Keys(c.Repos)) {
		repo := c.Repos[name]
		if _, err := r.git(ctx, repo.Path, "", "remote", "get-url", "--", repo.Remote); err != nil {
			return view, fmt.Errorf("repos.%s must be a git clone with the remote %s: %w", name, repo.Remote, err)
		}
		in.Repos = append(in.Repos, protocol.Repo{Name: name, Path: filepath.ToSlash(repo.Path)})
	}
	var out protocol.Registered
	if err := r.Hub.Post(ctx, "/runners/register", in, &out); err != nil {
		return view, fmt.Errorf("cannot register with %s: %w", r.Hub.URL, err)
	}
	if out.Runner.ID == "" {
		return view, fmt.Errorf("%s did not answer as a hub does", r.Hub.URL)
	}
	r.id, r.session = out.Runner.ID, out.Session
	return out.Runner, nil
}

func (r *Runner) loop(ctx context.Context) error {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer func() {
		end(errLost)
		r.drain()
	}()
	var cursor string
	var patience <-chan time.Time
	stopping, wait := ctx.Done(), firstPoll
	for {
		leaving := ctx.Err() != nil
		asked := time.Now()
		out, err := r.poll(life, leaving, cursor)
		switch known := fault.As(err); {
		case known != nil && known.Code == protocol.CodeUnknown && !leaving:
			if _, err := r.register(ctx); dismissed(err) {
				return err
			} else if err != nil {
				r.Log.WarnContext(ctx, "the runner could not register again", "error", err)
			}
		case dismissed(err):
			return err
		case err != nil:
			r.Log.WarnContext(ctx, "a poll failed", "error", err)
		}
		if cursor = out.Cursor; err == nil && r.obey(life, out, asked) {
			wait = firstPoll
			continue
		}
		if leaving && len(r.held) == 0 {
			return nil
		}
		if wait = min(wait*3/2, protocol.IdlePoll); len(r.held) > 0 {
			wait = min(wait, busyPoll, r.term()/5)
		}
		select {
		case <-time.After(wait):
		case ref := <-r.finished:
			if r.held[ref].unreported {
				r.dropped = append(r.dropped, ref)
			}
			delete(r.held, ref)
			wait = firstPoll
		case <-stopping:
			stopping, patience = nil, time.After(time.Duration(r.Config.StopSeconds)*time.Second)
		case <-patience:
			for _, a := range r.held {
				a.stop(errStopped)
			}
			// No poll follows: the hub would take a killed claim that it lacks for one that never arrived.
			defer time.AfterFunc(lastWords, func() { end(errLost) }).Stop()
			r.drain()
			return nil
		}
	}
}

// dismissed reports whether the hub itself has turned the runner away. Any other bad reply may be a proxy's, or pass.
func dismissed(err error) bool {
	known := fault.As(err)
	return known != nil && known.Code != hubclient.CodeHTTPError &&
		(known.Code == protocol.CodeReplaced || known.Status == http.StatusUnauthorized || known.Status == http.StatusForbidden)
}

// drain waits for every attempt to end.
func (r *Runner) drain() {
	for len(r.held) > 0 {
		delete(r.held, <-r.finished)
	}
}

func (r *Runner) term() time.Duration { return time.Duration(r.Config.LeaseSeconds) * time.Second }

func (r *Runner) poll(ctx context.Context, leaving bool, cursor string) (out protocol.Polled, err error) {
	in := protocol.Poll{RunnerID: r.id, Session: r.session, Held: slices.Collect(maps.Keys(r.held)), Dropped: r.dropped, Leaving: leaving, Cursor: cursor}
	// A poll that hangs is given up while another can still renew the leases.
	ctx, cancel := context.WithTimeout(ctx, max(r.term()/3, time.Second))
	defer cancel()
	// In one order, an unchanged list costs the hub no write.
	slices.SortFunc(in.Held, func(a, b protocol.Ref) int { return r.held[a].began.Compare(r.held[b].began) })
	if err = r.Hub.Do(ctx, hubclient.Request{Method: http.MethodPost, Path: "/runners/" + r.id + "/heartbeat", Body: in, Repeatable: true}, &out); err != nil {
		return protocol.Polled{}, err
	}
	r.dropped = nil
	return out, nil
}

// obey does what a poll's reply says, and reports whether that began an attempt.
// Leases are timed from when the poll was asked, so they end here no later than on the hub.
func (r *Runner) obey(life context.Context, out protocol.Polled, asked time.Time) bool {
	left := func(leaseMs int64) time.Duration {
		// Whatever a hub says, it renews a lease that is half over.
		return cmp.Or(time.Duration(leaseMs)*time.Millisecond, r.term()/2) - time.Since(asked) - killTime
	}
	for ref, a := range r.held {
		switch {
		case slices.Contains(out.Lost, ref):
			a.drop(errLost)
		case slices.Contains(out.Cancelled, ref):
			a.stop(errCancelled)
		default:
			a.deadline.Reset(left(out.LeaseMs[ref.ClaimID]))
		}
	}
	if out.Claim == nil || r.held[out.Claim.Ref] != nil {
		return false
	}
	a := &attempt{Runner: r, claim: out.Claim, began: time.Now()}
	lease, drop := context.WithCancelCause(life)
	work, stop := context.WithCancelCause(lease)
	a.drop, a.stop, r.held[a.claim.Ref] = drop, stop, a
	a.deadline = time.AfterFunc(left(a.claim.LeaseMs), func() { stop(errCutOff) })
	go func() {
		defer drop(nil)
		defer a.deadline.Stop()
		a.run(lease, work)
		r.finished <- a.claim.Ref
	}()
	return true
}
