package expression

import (
	"sync"
	"time"
)

// zoneWork is about what reading a time zone costs.
const zoneWork = 500

func timeFunctions() map[string]function {
	return map[string]function{
		"now":      {0, 0, func(m *machine, _ []value) value { return m.env.Now().UTC() }},
		"date":     {1, 3, date},
		"timezone": {1, 1, func(m *machine, a []value) value { return m.zone(a[0]) }},
		"duration": {1, 1, func(m *machine, a []value) value {
			d, err := time.ParseDuration(m.text(a[0]))
			if err != nil {
				m.want(`a duration in h, m, s or ms, such as "1h30m"`, a[0])
			}
			return d
		}},
	}
}

func (m *machine) time(v value) time.Time { return is[time.Time](m, "a time, such as date() gives", v) }

func (m *machine) duration(v value) time.Duration { return is[time.Duration](m, "a duration", v) }

func (m *machine) zone(v value) *time.Location {
	if zone, ok := v.(*time.Location); ok {
		return zone
	}
	m.spend(zoneWork)
	// The machine's own zone would make a run depend on where it is evaluated.
	zone, err := time.LoadLocation(m.text(v))
	if err != nil || zone == time.Local {
		m.want(`a time zone, such as "Europe/Zurich"`, v)
	}
	return zone
}

// date takes text, and optionally a layout and a zone. A time that names no zone is in UTC.
func date(m *machine, a []value) value {
	layouts, zone := []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 GMT"}, time.UTC
	if len(a) > 1 {
		layouts = []string{m.text(a[1])}
	}
	if len(a) > 2 {
		zone = m.zone(a[2])
	}
	for _, layout := range layouts {
		m.spend(exactWork)
		if t, err := time.ParseInLocation(layout, m.text(a[0]), zone); err == nil {
			return t
		}
	}
	m.want("a date such as "+m.show(layouts[0]), a[0])
	return nil
}

func checked(t time.Time) time.Time {
	if t.Year() < 0 || t.Year() > 9999 {
		fail("a time overflows the years 0 to 9999")
	}
	return t
}

// reckonTime returns nil unless op is one that times and durations have.
func (m *machine) reckonTime(op string, a, b value) value {
	if _, isDuration := b.(time.Duration); isDuration && op == "*" {
		a, b = b, a
	}
	nanoseconds := func(d time.Duration, operand number) value {
		return time.Duration(m.integer(fromExact(round(m.exact(m.reckon(op, whole(int64(d)), operand))))))
	}
	t, isTime := a.(time.Time)
	d, isDuration := a.(time.Duration)
	switch b := b.(type) {
	case time.Time:
		if isDuration && op == "+" {
			return checked(b.Add(d))
		}
		if isTime && op == "-" {
			if !b.Add(t.Sub(b)).Equal(t) {
				fail("the time from %s to %s overflows", m.show(b), m.show(t))
			}
			return t.Sub(b)
		}
	case time.Duration:
		switch {
		case op != "+" && op != "-":
		case isTime:
			return checked(t.Add(m.duration(nanoseconds(0, whole(int64(b))))))
		case isDuration:
			return nanoseconds(d, whole(int64(b)))
		}
	case number:
		if isDuration && (op == "*" || op == "/") {
			return nanoseconds(d, b)
		}
	}
	return nil
}

// methods are those of Go's time.Time and time.Duration. They are called with their receiver first, which their counts leave out.
var methods = sync.OnceValue(func() map[string]function {
	part := func(f func(time.Time) int) function {
		return function{0, 0, func(m *machine, a []value) value { return whole(f(m.time(a[0]))) }}
	}
	in := func(unit time.Duration) function {
		return function{0, 0, func(m *machine, a []value) value {
			return m.reckon("/", whole(int64(m.duration(a[0]))), whole(int64(unit)))
		}}
	}
	test := func(f func(a, b time.Time) bool) function {
		return function{1, 1, func(m *machine, a []value) value { return f(m.time(a[0]), m.time(a[1])) }}
	}
	return map[string]function{
		"Year": part(time.Time.Year), "Day": part(time.Time.Day), "YearDay": part(time.Time.YearDay),
		"Hour": part(time.Time.Hour), "Minute": part(time.Time.Minute), "Second": part(time.Time.Second),
		"Month":     part(func(t time.Time) int { return int(t.Month()) }),
		"Weekday":   part(func(t time.Time) int { return int(t.Weekday()) }),
		"Unix":      part(func(t time.Time) int { return int(t.Unix()) }),
		"UnixMilli": part(func(t time.Time) int { return int(t.UnixMilli()) }),

		"Before": test(time.Time.Before), "After": test(time.Time.After), "Equal": test(time.Time.Equal),
		"Hours": in(time.Hour), "Minutes": in(time.Minute), "Seconds": in(time.Second), "Milliseconds": in(time.Millisecond),

		"Add":      {1, 1, func(m *machine, a []value) value { return m.arithmetic("+", m.time(a[0]), m.duration(a[1])) }},
		"Sub":      {1, 1, func(m *machine, a []value) value { return m.arithmetic("-", m.time(a[0]), m.time(a[1])) }},
		"Truncate": {1, 1, func(m *machine, a []value) value { return checked(m.time(a[0]).Truncate(m.duration(a[1]))) }},
		"UTC":      {0, 0, func(m *machine, a []value) value { return checked(m.time(a[0]).UTC()) }},
		"In":       {1, 1, func(m *machine, a []value) value { return checked(m.time(a[0]).In(m.zone(a[1]))) }},
		"Format":   {1, 1, func(m *machine, a []value) value { return m.built(m.time(a[0]).Format(m.text(a[1]))) }},
		"AddDate": {3, 3, func(m *machine, a []value) value {
			// A larger count is past the last year in any unit, and could wrap round.
			count := func(v value) int { return min(max(m.integer(v), -1<<24), 1<<24) }
			return checked(m.time(a[0]).AddDate(count(a[1]), count(a[2]), count(a[3])))
		}},
	}
})
