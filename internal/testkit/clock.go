package testkit

import (
	"sync/atomic"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Clock stands still until a test moves it.
type Clock struct{ now atomic.Int64 }

// NewClock returns a Clock that shows the present.
func NewClock() *Clock {
	c := &Clock{}
	c.Set(stamp.Now())
	return c
}

// Now is a stamp.Clock.
func (c *Clock) Now() stamp.Time { return stamp.Time(c.now.Load()) }

// Set moves the clock to t.
func (c *Clock) Set(t stamp.Time) { c.now.Store(int64(t)) }

// Advance moves the clock by d.
func (c *Clock) Advance(d time.Duration) { c.now.Add(d.Milliseconds()) }
