package perform

import (
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/connect/ratelimit"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const (
	// admitTime and holdTime bound the limiter's work, which together must fit in engine.LeaseGrace.
	admitTime = 8 * time.Second
	holdTime  = 2 * time.Second
	// shortestWait follows a 429 that names no wait, or a store that does not answer.
	shortestWait = time.Second
)

// paced makes an effect keep to its service's rate_limit. Workflows share a
// limit when they give the same service name to an adapter with the same config.
func (s *Service) paced(job run.Job, a project.Adapter, do func(context.Context) engine.Result) func(context.Context) engine.Result {
	limit := job.Bundle.Def.Services[job.Service].RateLimit
	if limit == nil {
		return do
	}
	p := pacer{
		Limiter: ratelimit.Limiter{DB: s.DB, Clock: s.Clock},
		key:     "service/" + digest.Of(jsonx.Must([]string{job.Service, a.Use, string(a.Config)})),
		rate:    ratelimit.Rate{PerSecond: limit.RequestsPerSecond, Burst: limit.Burst},
	}
	returning, timeout := job.Run.State.For(job.Task).RetryAt != 0, job.Run.Timeout(job.Task)
	return func(ctx context.Context) engine.Result {
		// The step's time starts afresh once it has been admitted.
		ctx = context.WithoutCancel(ctx)
		began := time.Now()
		later, err := p.admit(ctx, returning)
		if err != nil {
			ops.Logger(ctx).WarnContext(ctx, "a rate limit could not be read; the step waits", "step", job.Name, "error", err)
			later = shortestWait
		}
		if later > 0 {
			return engine.Result{Later: later}
		}
		slept := time.Since(began)
		attempt, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		r := do(attempt)
		r.Slept = slept
		if r.Err != nil && r.Err.Code == engine.CodeRateLimited {
			wait := time.Duration(engine.Paced(r.Err, limit).RetryAfterMs) * time.Millisecond
			holding := time.Now()
			p.hold(ctx, max(wait, shortestWait))
			r.Slept += time.Since(holding)
		}
		return r
	}
}

type pacer struct {
	ratelimit.Limiter
	key  string
	rate ratelimit.Rate
}

// admit returns zero when the call may be made, or else how long to stay away.
func (p pacer) admit(ctx context.Context, returning bool) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, admitTime)
	defer cancel()
	turn, err := p.Take(ctx, p.key, p.rate, returning)
	if err != nil || !turn.Admitted || turn.Wait == 0 {
		return turn.Wait, err
	}
	time.Sleep(turn.Wait)
	return p.Held(ctx, p.key)
}

func (p pacer) hold(ctx context.Context, d time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, holdTime)
	defer cancel()
	if err := p.Hold(ctx, p.key, p.rate, d); err != nil {
		ops.Logger(ctx).WarnContext(ctx, "a service's 429 was not passed on to its other callers", "error", err)
	}
}
