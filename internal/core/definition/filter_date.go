package definition

import (
	"fmt"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// A time without a zone is read as UTC.
var isoLayouts = [...]string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
}

func onDate(run func(t stamp.Time, args []string, now stamp.Time) string) filter {
	return filter{takes: textShape, gives: textShape, run: func(v value, args []string, now stamp.Time) (value, bool) {
		for _, layout := range isoLayouts {
			if t, err := time.Parse(layout, strings.Replace(v.Str, " ", "T", 1)); err == nil {
				return textValue(run(stamp.Of(t), args, now)), true
			}
		}
		return value{}, false
	}}
}

func dateLayout(args []string) string {
	switch argOr(args, "short") {
	case "short":
		return "Jan 2, 2006"
	case "long":
		return "January 2, 2006"
	case "iso":
		return time.DateOnly
	case "time":
		return "15:04"
	case "datetime":
		return "Jan 2, 2006, 15:04"
	}
	return ""
}

func dateArg(args []string) string {
	if dateLayout(args) == "" {
		return "short, long, iso, time or datetime"
	}
	return ""
}

func formatDate(t stamp.Time, args []string, _ stamp.Time) string {
	return t.Std().Format(dateLayout(args))
}

func fromNow(t stamp.Time, _ []string, now stamp.Time) string {
	// Milliseconds, because a time.Duration overflows at 292 years.
	distance := int64(max(t-now, now-t))
	n, unit := int64(0), ""
	for _, u := range [...]struct {
		name      string
		ms, below int64
	}{{"second", 1000, 60}, {"minute", 60_000, 60}, {"hour", 3_600_000, 24}, {"day", 86_400_000, 0}} {
		if n, unit = (distance+u.ms/2)/u.ms, u.name; n < u.below {
			break
		}
	}
	switch {
	case n == 0:
		return "now"
	case n == 1 && unit == "day" && t < now:
		return "yesterday"
	case n == 1 && unit == "day":
		return "tomorrow"
	case n > 1:
		unit += "s"
	}
	if t < now {
		return fmt.Sprintf("%d %s ago", n, unit)
	}
	return fmt.Sprintf("in %d %s", n, unit)
}
