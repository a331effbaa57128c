package definition

import (
	"math"
	"testing"
	"time"
)

func TestRetryWait(t *testing.T) {
	for _, c := range []struct {
		retry   Retry
		attempt int
		want    time.Duration
	}{
		{Retry{Backoff: "fixed", BaseDelayMs: 1000}, 4, time.Second},
		{Retry{Backoff: "linear", BaseDelayMs: 1000}, 4, 4 * time.Second},
		{Retry{Backoff: "exponential", BaseDelayMs: 1000}, 4, 8 * time.Second},
		{Retry{Backoff: "exponential", BaseDelayMs: 1000, MaxDelayMs: new(int64(5000))}, 4, 5 * time.Second},
		{Retry{Backoff: "fixed", BaseDelayMs: 1000, MaxDelayMs: new(int64(0))}, 1, 0},
		{Retry{Backoff: "exponential"}, 999, 0},
		{Retry{Backoff: "exponential", BaseDelayMs: 1}, 999, maxSeconds * time.Second},
		{Retry{Backoff: "linear", BaseDelayMs: math.MaxInt64}, math.MaxInt, maxSeconds * time.Second},
	} {
		if got := c.retry.Wait(c.attempt); got != c.want {
			t.Errorf("%+v after %d: got %v, want %v", c.retry, c.attempt, got, c.want)
		}
	}
}
