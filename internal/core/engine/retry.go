package engine

import (
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
)

// The error codes that retrying depends on.
const (
	CodeTimeout     = "STEP_TIMEOUT"
	CodeRateLimited = "SERVICE_RATE_LIMITED"
)

const (
	// A Deferrable call without a retry block is put off this often, each time for no longer than GitHub's window.
	maxDeferrals = 3
	maxDeferral  = time.Hour + time.Minute
	maxBudget    = 10 * 365 * 24 * time.Hour
)

func timedOut(format string, args ...any) *fault.Error {
	const gatewayTimeout = 504
	return fault.New(gatewayTimeout, CodeTimeout, format, args...)
}

// budget is the time that all of a step's attempts and back-offs may take.
func budget(step *definition.Step, perAttempt time.Duration) time.Duration {
	retry := step.Retry
	if retry.TotalTimeoutSeconds > 0 {
		return time.Duration(retry.TotalTimeoutSeconds) * time.Second
	}
	total := perAttempt
	for n := 1; n < retry.MaxAttempts && total < maxBudget; n++ {
		total += min(retry.Wait(n), maxBudget) + perAttempt
	}
	return total
}

// failAttempt schedules the next attempt, or fails the step.
func (t *Turn) failAttempt(task Task, r Result) {
	st, retry := t.State.For(task), task.Retry
	err := Paced(r.Err, t.Def.Services[task.Service].RateLimit)
	attempt := st.count(AttemptError) + 1
	wait := time.Duration(err.RetryAfterMs) * time.Millisecond

	again := false
	switch {
	case t.State.End != nil && task.Kind != ErrandKind:
	case retry == nil:
		again = r.Deferrable && err.Retryable && attempt <= maxDeferrals && wait <= maxDeferral
	case attempt >= retry.MaxAttempts:
		err = exhausted(task.Step, attempt, err, "attempts")
	case err.Code == CodeTimeout && retry.OnTimeout, err.Code != CodeTimeout && err.Retryable:
		wait = max(wait, retry.Wait(attempt))
		again = true
	default:
		wait = 0
	}
	if retry != nil && attempt < retry.MaxAttempts && time.Duration(st.SpentMs)*time.Millisecond+t.At.Sub(st.At)-r.Slept >= budget(task.Step, t.attemptLimit(task))-wait {
		err, again = exhausted(task.Step, attempt, err, "total_timeout"), false
	}
	if again {
		t.about(task, Event{Failed: &Failure{Error: err, RetryAt: t.At.Add(wait), SleptMs: r.Slept.Milliseconds()}})
	} else {
		t.failStep(task, err)
	}
}

// Paced applies a service's rate_limit settings to the wait that a 429 asks for.
func Paced(err *fault.Error, limit *definition.RateLimit) *fault.Error {
	if err.Code != CodeRateLimited || limit == nil {
		return err
	}
	e := *err
	if e.RetryAfterMs == 0 {
		e.RetryAfterMs = int64(limit.FallbackRetrySeconds) * 1000
	}
	e.RetryAfterMs = max(e.RetryAfterMs, int64(limit.MinRetrySeconds)*1000)
	if limit.MaxRetrySeconds > 0 && e.RetryAfterMs > int64(limit.MaxRetrySeconds)*1000 {
		e.Retryable = false
	}
	return &e
}

func exhausted(step *definition.Step, attempts int, last *fault.Error, by string) *fault.Error {
	return denied("STEP_RETRY_EXHAUSTED", "Step %q gave up after %d attempt(s): %s", step.Name, attempts, last.Message).With(struct {
		Step      string `json:"stepName"`
		Attempts  int    `json:"attempts"`
		LastError string `json:"lastError"`
		By        string `json:"exhausted_by"`
	}{step.Name, attempts, last.Message, by})
}
