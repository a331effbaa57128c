package definition

import "time"

// Wait returns the pause after the given failed attempt, counted from 1. It is at most 30 days.
func (r *Retry) Wait(failedAttempt int) time.Duration {
	if r == nil {
		return 0
	}
	most := int64(maxSeconds * 1000)
	if r.MaxDelayMs != nil {
		most = min(most, *r.MaxDelayMs)
	}
	// most is below 2^32, so no greater shift can change the result.
	n, factor := int64(max(failedAttempt, 1)), int64(1)
	switch r.Backoff {
	case "linear":
		factor = n
	case "exponential":
		factor <<= min(n-1, 32)
	}
	ms := most
	if r.BaseDelayMs <= most/factor {
		ms = r.BaseDelayMs * factor
	}
	return time.Duration(ms) * time.Millisecond
}
