// Package stamp is the one form of time that Stepwell stores and shows.
package stamp

import (
	"fmt"
	"time"
)

// Time is milliseconds since the Unix epoch; zero means never. Its text is UTC
// ISO 8601 of fixed width, so it also sorts as text.
type Time int64

const layout = "2006-01-02T15:04:05.000Z"

// Clock tells the time. Tests pass their own.
type Clock func() Time

// Now is the system's Clock.
func Now() Time { return Of(time.Now()) }

// Of converts t, dropping what is finer than a millisecond.
func Of(t time.Time) Time { return Time(t.UnixMilli()) }

// Std returns t in UTC.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Millisecond }

func (t Time) String() string { return t.Std().Format(layout) }

// MarshalText implements encoding.TextMarshaler.
func (t Time) MarshalText() ([]byte, error) {
	return t.Std().AppendFormat(make([]byte, 0, len(layout)), layout), nil
}

// UnmarshalText accepts any RFC 3339 time.
func (t *Time) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return fmt.Errorf("%q is not a time with a zone, such as 2027-03-05T09:30:00Z", text)
	}
	*t = Of(parsed)
	return nil
}
