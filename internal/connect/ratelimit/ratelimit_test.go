package ratelimit_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/connect/ratelimit"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/testkit"
)

// A crowd and a stream of newcomers ask through two hubs, and come back up to a second late.
func TestACrowdKeepsToTheRateAndNobodyStarves(t *testing.T) {
	const callers, outage = 200, 30 * time.Second
	type caller struct {
		at   time.Duration
		asks int
	}
	rate, rng, home := ratelimit.Rate{PerSecond: 5, Burst: 3}, rand.New(rand.NewPCG(1, 2)), t.TempDir()
	var now time.Duration
	var limiters []ratelimit.Limiter
	origin := stamp.Now()
	for range 2 {
		hub := testkit.New(t, testkit.WithHome(home))
		limiters = append(limiters, ratelimit.Limiter{DB: hub.Backends.DB, Clock: func() stamp.Time { return origin.Add(now) }})
	}
	// After an outage of the workers, every appointment is due at once.
	for key, down := range map[string]time.Duration{"steady": 0, "outage": outage} {
		waiting := make([]caller, callers)
		for i := range callers / 2 {
			waiting[i].at = time.Duration(i) * 100 * time.Millisecond
		}
		var calls []time.Duration
		for len(waiting) > 0 {
			slices.SortStableFunc(waiting, func(a, b caller) int { return cmp.Compare(a.at, b.at) })
			c := waiting[0]
			now, waiting = c.at, waiting[1:]
			turn, err := limiters[rng.IntN(2)].Take(t.Context(), key, rate, c.asks > 0)
			switch c.asks++; {
			case err != nil:
				t.Fatal(err)
			case turn.Admitted:
				calls = append(calls, now+turn.Wait)
			case c.asks > 1 && down == 0, c.asks > 2:
				t.Fatalf("%s: a caller was turned away %d times", key, c.asks)
			default:
				waiting = append(waiting, caller{max(down, now+turn.Wait+time.Duration(rng.IntN(1000))*time.Millisecond), c.asks})
			}
		}
		slices.Sort(calls)
		for i := range calls {
			for j := i + rate.Burst; j < len(calls); j++ {
				if window := calls[j] - calls[i]; window < time.Duration(j-i+1-rate.Burst)*time.Second/5 {
					t.Fatalf("%s: %d calls in %s", key, j-i+1, window)
				}
			}
		}
		if last := calls[callers-1]; last > 2*down+callers*time.Second/5+3*time.Second {
			t.Errorf("%s: the last call waited until %s", key, last)
		}
	}
}

func TestAHoldEndsWithoutABurst(t *testing.T) {
	clock, rate := testkit.NewClock(), ratelimit.Rate{PerSecond: 2, Burst: 10}
	l := ratelimit.Limiter{DB: testkit.New(t, testkit.Live()).Backends.DB, Clock: clock.Now}
	if err := l.Hold(t.Context(), "k", rate, time.Minute); err != nil {
		t.Fatal(err)
	}
	if left, err := l.Held(t.Context(), "k"); err != nil || left != time.Minute {
		t.Errorf("held for %s, %v", left, err)
	}
	clock.Advance(time.Minute)
	for i := range time.Duration(3) {
		if turn, err := l.Take(t.Context(), "k", rate, true); err != nil || turn != (ratelimit.Turn{Admitted: true, Wait: i * time.Second / 2}) {
			t.Errorf("call %d: %+v, %v", i, turn, err)
		}
	}
}
