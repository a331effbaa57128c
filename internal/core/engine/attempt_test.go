package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// calling starts a run whose one step calls a service.
func calling(t *testing.T, service, keys string) (*game, *definition.Step) {
	g := begin(t, fmt.Sprintf("id: w\nname: w\nversion: 1\nservices: {s: {adapter: http%s}}\n"+
		"steps: {a: {description: d, execution: auto, uses_service: s, operation: o%s}}", service, keys), engine.Started{})
	return g, g.def.Steps[0]
}

func TestWaitsBetweenAttempts(t *testing.T) {
	limited := func(wait time.Duration, deferrable bool) engine.Result {
		return engine.Result{Err: fault.Unavailable("slow down").Coded(engine.CodeRateLimited).Retry(wait), Deferrable: deferrable}
	}
	timedOut := engine.Result{Err: fault.Unavailable("slow").Coded(engine.CodeTimeout)}
	const paced, twice = ", rate_limit: {fallback_retry_seconds: 7, min_retry_seconds: 5, max_retry_seconds: 20}", ", retry: {max_attempts: 2}"
	for name, c := range map[string]struct {
		service, keys string
		result        engine.Result
		want          string
	}{
		"as asked":            {paced, twice, limited(9*time.Second, false), "9s STEP_RETRY_EXHAUSTED"},
		"fallback":            {paced, twice, limited(0, false), "7s STEP_RETRY_EXHAUSTED"},
		"floor":               {paced, twice, limited(time.Second, false), "5s STEP_RETRY_EXHAUSTED"},
		"ceiling":             {paced, twice, limited(21*time.Second, false), "SERVICE_RATE_LIMITED"},
		"no retry block":      {paced, "", limited(time.Second, false), "SERVICE_RATE_LIMITED"},
		"past the budget":     {"", ", retry: {max_attempts: 5, total_timeout_seconds: 100}", limited(time.Minute, false), "1m0s STEP_RETRY_EXHAUSTED"},
		"deferred":            {"", "", limited(time.Hour, true), "1h0m0s 1h0m0s 1h0m0s SERVICE_RATE_LIMITED"},
		"deferred too long":   {"", "", limited(2*time.Hour, true), "SERVICE_RATE_LIMITED"},
		"deferred at ceiling": {paced, "", limited(time.Minute, true), "SERVICE_RATE_LIMITED"},
		"timeout":             {"", twice, timedOut, "STEP_TIMEOUT"},
		"on_timeout": {
			"", ", idempotent: true, retry: {max_attempts: 3, on_timeout: true, backoff: exponential, base_delay_ms: 1000}", timedOut, "1s 2s STEP_RETRY_EXHAUSTED",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, step := calling(t, c.service, c.keys)
			var got []string
			for wait := time.Duration(0); g.live.End == nil; {
				g.do(wait, func(t *engine.Turn) { t.Claim(t.Claimable()[0], "w", false) })
				g.report(step, c.result)
				if at := g.live.Of(step).RetryAt; at != 0 {
					wait = at.Sub(g.live.UpdatedAt)
					got = append(got, wait.String())
				}
			}
			if got := strings.Join(append(got, g.live.Of(step).Error.Code), " "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestSleepingForARateLimitSpendsNoBudget(t *testing.T) {
	g, step := calling(t, "", ", retry: {max_attempts: 2, total_timeout_seconds: 3}")
	g.do(0, func(t *engine.Turn) { t.Claim(t.State.Task(step), "w", false) })
	g.do(5*time.Second, func(t *engine.Turn) {
		t.Report(t.State.Task(step), t.State.Of(step).Claim.ID, engine.Result{Err: fault.Unavailable("down").Retry(0), Slept: 4 * time.Second})
	})
	if left := g.turn(0).Timeout(g.live.Task(step)); g.live.End != nil || left != 2*time.Second {
		t.Errorf("the run is %s, with %s left", g.live.Phase(), left)
	}
}

func TestHeartbeatsRenewALeaseUpToItsTimeout(t *testing.T) {
	g, step := calling(t, "", ", timeout_seconds: 600")
	g.do(0, func(t *engine.Turn) { t.Lease(t.State.Task(step), "r", term) })
	id, leased, writes := g.live.Of(step).Claim.ID, g.live.UpdatedAt, 0
	for elapsed := time.Duration(0); ; elapsed += 10 * time.Second {
		turn := g.turn(leased.Add(elapsed).Sub(g.live.UpdatedAt))
		if turn.Tick(); turn.Held(id) == nil {
			if elapsed != 10*time.Minute+engine.LeaseGrace || writes > 20 || turn.WaitingFor() != engine.ForPerson {
				t.Errorf("lapsed after %s and %d renewals, waiting for a %s", elapsed, writes, turn.WaitingFor())
			}
			return
		}
		if turn.Renew(turn.State.Task(step), term); len(turn.Events) > 0 {
			writes++
			g.do(turn.At.Sub(g.live.UpdatedAt), func(t *engine.Turn) { t.Renew(t.State.Task(step), term) })
		}
	}
}

func TestCallingAnAutoStepByName(t *testing.T) {
	def, diagnostics := definition.Load("w.yaml", []byte("id: w\nname: w\nversion: 1\n"+
		"steps: {a: {description: d, execution: auto, handler: h, input_schema: {type: object, required: [n]}}}"), nil)
	if def == nil {
		t.Fatal(diagnostics.Errors())
	}
	step, turn := def.Steps[0], engine.NewTurn(def, engine.New("r", def), 1e12, engine.Actor{Name: "ann"}, &game{})
	turn.Start(&engine.Started{Params: turn.Keep(jsonx.Raw(`{}`))}, nil, nil)
	if !turn.Eligible(step) || len(turn.Claimable()) > 0 {
		t.Fatal("a step that lacks its input must wait for a caller")
	}
	if err := turn.Execute(turn.State.Task(step), engine.Answer{Params: jsonx.Raw(`{"m":1}`)}); err == nil || !turn.Eligible(step) || turn.State.Of(step).Refusals > 0 {
		t.Fatalf("a wrong input: %v", err)
	}
	if err := turn.Execute(turn.State.Task(step), engine.Answer{Params: jsonx.Raw(`{"n":1}`)}); err != nil || len(turn.Claimable()) != 1 || string(turn.CallParams(turn.State.Task(step))) != `{"n":1}` {
		t.Fatalf("a right input: %v, and the call gets %s", err, turn.CallParams(turn.State.Task(step)))
	}
}
