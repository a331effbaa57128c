package schedules

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's runtime and slim containers need not have a zone database.

	cron "github.com/netresearch/go-cron"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// searchYears spans the longest wait for a 29 February.
const searchYears = 9

// recurrence is a cron expression in a zone.
type recurrence struct {
	// fields is evaluated in UTC, which stands for a wall clock that never
	// jumps. Only instant and nextOfInterval know about the zone's changes of offset.
	fields *cron.SpecSchedule
	zone   *time.Location
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// The host's own zone would make a schedule mean different times on different machines.
	if err != nil || name == "Local" || name == "localtime" || name != path.Clean(name) {
		return nil, fault.Invalid("There is no time zone %.64q. Use an IANA name, such as Europe/Berlin or UTC.", name)
	}
	return zone, nil
}

func parseCron(expr string, zone *time.Location, now stamp.Time) (*recurrence, error) {
	refuse := func(why any) error {
		return fault.Invalid("The cron %.100q cannot be used: %.200v. Give minute, hour, day of month, month and weekday, such as \"30 9 * * MON-FRI\".", expr, why)
	}
	if strings.Contains(expr, "TZ=") {
		return nil, refuse("the zone belongs in timezone")
	}
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom)
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse(unwrapWeekdays(expr))
	if err != nil {
		return nil, refuse(err)
	}
	fields, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, refuse("it names no time of day")
	}
	// The parser takes "," as a field, and would then search nine years minute by minute.
	if slices.Contains([]uint64{fields.Minute, fields.Hour, fields.Dom, fields.Month, fields.Dow}, 0) {
		return nil, refuse("a field is empty")
	}
	fields.Location = time.UTC
	r := &recurrence{fields, zone}
	if r.next(now) == 0 {
		return nil, refuse("it never fires")
	}
	return r, nil
}

// unwrapWeekdays writes out each range of weekdays that has a step and passes the week's end.
// The parser's week runs from 0 to 7, so it would count Sunday twice on the way.
func unwrapWeekdays(expr string) string {
	fields := strings.Fields(expr)
	if len(fields) != 5 {
		return strings.TrimSpace(expr)
	}
	items := strings.Split(fields[4], ",")
	for i, item := range items {
		span, every, _ := strings.Cut(item, "/")
		first, last, _ := strings.Cut(span, "-")
		from, to := weekdayNumber(first), weekdayNumber(last)
		step, err := strconv.Atoi(every)
		if err != nil || step < 1 || step > 7 || to < 0 || from <= to {
			continue
		}
		var days []string
		for day := from; day <= to+7; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
		items[i] = strings.Join(days, ",")
	}
	fields[4] = strings.Join(items, ",")
	return strings.Join(fields, " ")
}

// weekdayNumber returns 0 to 7, or -1 for what is no weekday.
func weekdayNumber(text string) int {
	if n, err := strconv.Atoi(text); err == nil && n <= 7 {
		return n
	}
	return slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, strings.ToLower(text))
}

// next returns the first firing later than after, or zero if there is none.
func (r *recurrence) next(after stamp.Time) stamp.Time {
	if r.fields.Hour&everyHour == everyHour {
		return r.nextOfInterval(after)
	}
	_, offset := after.Std().In(r.zone).Zone()
	wall := after.Std().Add(time.Duration(offset) * time.Second)
	for {
		if wall = r.fields.Next(wall); wall.IsZero() {
			return 0
		}
		if at := r.instant(wall); at > after {
			return at
		}
	}
}

const everyHour = 1<<24 - 1

// nextOfInterval is next for a cron that names no hour. It keeps its pace when clocks change, and so fires in both of a repeated hour's passes.
func (r *recurrence) nextOfInterval(after stamp.Time) stamp.Time {
	for since, from := after.Std(), after.Std().In(r.zone); ; {
		_, seconds := from.Zone()
		_, end := from.ZoneBounds()
		offset := time.Duration(seconds) * time.Second
		wall := r.fields.Next(since.UTC().Add(offset))
		if wall.IsZero() {
			return 0
		}
		if at := wall.Add(-offset); !end.After(from) || at.Before(end) {
			return stamp.Of(at)
		}
		since, from = end.Add(-time.Second), end
	}
}

// instant returns when the zone's clocks first reach or pass a wall time: the
// end of the gap for a time that is skipped, the earlier of two that repeat.
func (r *recurrence) instant(wall time.Time) stamp.Time {
	// No zone is a whole day ahead of UTC.
	for from := wall.Add(-24 * time.Hour).In(r.zone); ; {
		_, offset := from.Zone()
		_, end := from.ZoneBounds()
		at := wall.Add(-time.Duration(offset) * time.Second)
		// end is zero when the offset lasts for ever, and can lie in the past on a leap year's last day.
		if !end.After(from) || at.Before(end) {
			return max(stamp.Of(at), stamp.Of(from))
		}
		from = end
	}
}

// upcoming returns the next n firings.
func (r *recurrence) upcoming(after stamp.Time, n int) (times []stamp.Time) {
	for at := r.next(after); at != 0; at = r.next(at) {
		if times = append(times, at); len(times) == n {
			break
		}
	}
	return times
}

// mostMissed bounds the work of counting a gap.
const mostMissed = 1000

// between counts the firings later than from and no later than to, up to mostMissed.
func (r *recurrence) between(from, to stamp.Time) (n int) {
	for at := r.next(from); at != 0 && at <= to && n < mostMissed; at = r.next(at) {
		n++
	}
	return n
}

// Preview says in words and in times when a schedule fires.
type Preview struct {
	Description string       `json:"description,omitzero"`
	NextRuns    []stamp.Time `json:"nextRuns"`
}

func (r *recurrence) preview(now stamp.Time, n int) Preview {
	return Preview{fmt.Sprintf("%s (%s)", describe(r.fields), r.zone), r.upcoming(now, n)}
}
