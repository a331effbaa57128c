package ops

import (
	"context"
	"time"
)

const (
	// replyTime is kept back from a request's deadline to build the reply.
	replyTime = 2 * time.Second

	firstPoll = 25 * time.Millisecond
	lastPoll  = 500 * time.Millisecond
	// A wait that a signal can end goes on slowing down, to a quarter of its age and at most slowestPoll.
	slowestPoll = 2 * time.Second
)

// Poll calls look until it is done or fails, or the limit passes: once only, if the call may
// not wait. It pauses longer each time, but not past a signal on changed, which may be nil.
func (c *Call) Poll(ctx context.Context, limit time.Duration, changed <-chan struct{}, look func() (done bool, err error)) error {
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)-replyTime)
	}
	began := time.Now()
	until, longest := began.Add(limit), lastPoll
	for pause := firstPoll; ; pause = min(pause*3/2, longest) {
		done, err := look()
		left := time.Until(until)
		if done || err != nil || left <= 0 || c.NoWait {
			return err
		}
		select {
		case <-changed:
		case <-time.After(min(pause, left)):
		case <-ctx.Done():
			return ctx.Err()
		}
		if changed != nil {
			longest = min(max(lastPoll, time.Since(began)/4), slowestPoll)
		}
	}
}
