package schedules

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// wildcard is the bit with which the parser marks a field written as "*".
const wildcard = 1 << 63

// describe puts a cron into English. It reads the parsed sets and not the
// text, so it cannot disagree with the firings.
func describe(s *cron.SpecSchedule) string {
	text := describeTimes(members(s.Minute, 0, 59), members(s.Hour, 0, 23))
	days, weekdays := members(s.Dom, 1, 31), members(s.Dow, 0, 6)
	onDays := "on day " + spans(days, strconv.Itoa) + " of the month"
	onWeekdays := "on " + spans(weekdays, func(d int) string { return time.Weekday(d).String() })
	switch {
	case s.Dom&wildcard != 0 && len(weekdays) < 7:
		text += ", " + onWeekdays
	case s.Dow&wildcard != 0 && len(days) < 31:
		text += ", " + onDays
	case len(days) < 31 && len(weekdays) < 7:
		text += ", " + onDays + " or " + onWeekdays
	default:
		text += ", every day"
	}
	if months := members(s.Month, 1, 12); len(months) < 12 {
		text += ", in " + spans(months, func(m int) string { return time.Month(m).String() })
	}
	return text
}

func describeTimes(minutes, hours []int) string {
	if len(minutes)*len(hours) <= 4 {
		var times []string
		for _, h := range hours {
			for _, m := range minutes {
				times = append(times, fmt.Sprintf("%02d:%02d", h, m))
			}
		}
		return "At " + series(times)
	}
	ofHours := ""
	if len(hours) < 24 {
		ofHours = " of hour " + spans(hours, strconv.Itoa)
	}
	switch step := stride(minutes); {
	case step == 1:
		return "Every minute" + ofHours
	case step > 1:
		return fmt.Sprintf("Every %d minutes%s", step, ofHours)
	case ofHours == "":
		ofHours = " of every hour"
	}
	return "At minute " + spans(minutes, strconv.Itoa) + ofHours
}

// stride returns the step by which several minutes divide the hour evenly from 0, or 0.
func stride(minutes []int) int {
	for i, m := range minutes {
		if len(minutes) == 1 || m*len(minutes) != i*60 {
			return 0
		}
	}
	return minutes[1]
}

func members(set uint64, first, last int) (values []int) {
	for v := first; v <= last; v++ {
		if set&(1<<v) != 0 {
			values = append(values, v)
		}
	}
	return values
}

// spans lists values, with three or more in a row as a range.
func spans(values []int, name func(int) string) string {
	var parts []string
	for len(values) > 0 {
		n := 1
		for n < len(values) && values[n] == values[0]+n {
			n++
		}
		if n < 3 {
			parts, values = append(parts, name(values[0])), values[1:]
		} else {
			parts, values = append(parts, name(values[0])+" to "+name(values[n-1])), values[n:]
		}
	}
	return series(parts)
}

func series(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}
