package definition

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	// MaxWait is a leap year, and the timeout of a wait that sets none.
	MaxWait = 366 * 24 * time.Hour

	maxEventNames    = 20
	maxEventKeyBytes = 1024
)

// Wait is what a wait step waits for: Seconds, Until, an event or a callback.
type Wait struct {
	Seconds *Operand `json:"seconds,omitzero"`
	Until   *Operand `json:"until,omitzero"`
	// Events are the names as written, unless Event reads them from the run.
	Events   []string `json:"events,omitempty"`
	Event    *Operand `json:"event,omitzero"`
	Key      *Operand `json:"key,omitzero"`
	Callback bool     `json:"callback,omitzero"`
	// Payload is the step's input_schema.
	Payload           *Schema  `json:"payload_schema,omitzero"`
	Timeout           *Operand `json:"timeout_seconds,omitzero"`
	ContinueOnTimeout bool     `json:"continue_on_timeout,omitzero"`
}

// IsTimer reports whether time alone ends the wait.
func (w *Wait) IsTimer() bool { return w.Seconds != nil || w.Until != nil }

// String completes "waits", with the values as they are written.
func (w *Wait) String() string {
	switch {
	case w.Seconds != nil:
		return "for " + w.Seconds.String() + " seconds"
	case w.Until != nil:
		return "until " + w.Until.String()
	case w.Callback:
		return "for a callback"
	case w.Event != nil:
		return "for the event in " + w.Event.String()
	default:
		return "for the event " + strings.Join(w.Events, " or ")
	}
}

// MayWaitFor reports whether some step could take an event of this name.
func (d *Definition) MayWaitFor(event string) bool {
	return slices.ContainsFunc(d.Waits, func(s *Step) bool { return s.Wait.Event != nil || slices.Contains(s.Wait.Events, event) })
}

// Form is what the value of one of a wait's keys must be. Registration checks
// values that are written out, and a run those that it reads.
type Form[T any] struct {
	// Wanted completes "must be".
	Wanted string
	Read   func(jsonx.Raw) (T, bool)
}

// The forms of a wait's keys.
var (
	WaitLength = Form[time.Duration]{"a number of seconds from 0 to 31622400, which is a year", readLength}
	WaitEnd    = Form[time.Time]{"an RFC 3339 time with an offset, such as 2030-01-31T09:00:00Z", readTime}
	EventNames = Form[[]string]{"a name of 1 to 200 bytes on one line, or a list of up to 20 such names", readEventNames}
	EventKey   = Form[string]{"a number, or text of 1 to 1024 bytes", readEventKey}
)

func readLength(raw jsonx.Raw) (time.Duration, bool) {
	v := gjson.ParseBytes(raw)
	return time.Duration(v.Num * float64(time.Second)).Round(time.Millisecond), v.Type == gjson.Number && v.Num >= 0 && v.Num <= MaxWait.Seconds()
}

func readTime(raw jsonx.Raw) (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, strings.ToUpper(gjson.ParseBytes(raw).Str))
	return at, err == nil
}

// IsEventName reports whether an event may have this name.
func IsEventName(name string) bool {
	return strings.TrimSpace(name) != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, unicode.IsControl)
}

func readEventNames(raw jsonx.Raw) (names []string, ok bool) {
	for _, v := range gjson.ParseBytes(raw).Array() {
		if !IsEventName(v.Str) {
			return nil, false
		}
		names = append(names, v.Str)
	}
	return names, len(names) > 0 && len(names) <= maxEventNames
}

// readEventKey takes a number by its digits, so that 42 and "42" are one key.
func readEventKey(raw jsonx.Raw) (string, bool) {
	v := gjson.ParseBytes(raw)
	key := v.Str
	if v.Type == gjson.Number {
		key = v.Raw
	}
	return key, strings.TrimSpace(key) != "" && len(key) <= maxEventKeyBytes
}
