package schedules

import (
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

const minutes = "2006-01-02T15:04"

func recurring(t *testing.T, expr, zoneName, from string) (*recurrence, stamp.Time) {
	t.Helper()
	start, err := time.Parse(minutes, from)
	if err != nil {
		t.Fatal(err)
	}
	zone, err := loadZone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	r, err := parseCron(expr, zone, stamp.Of(start))
	if err != nil {
		t.Fatal(err)
	}
	return r, stamp.Of(start)
}

func firesAt(t *testing.T, expr, zone, from, want string) {
	t.Helper()
	r, start := recurring(t, expr, zone, from)
	var got []string
	for _, at := range r.upcoming(start, len(strings.Fields(want))) {
		got = append(got, at.Std().Format(minutes))
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s in %s fires at %s, want %s", expr, zone, got, want)
	}
}

func TestFiringTimes(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct{ name, cron, zone, from, want string }{
		{"a skipped time fires once, as the gap ends", "30 2 * * *", newYork, "2027-03-13T12:00", "2027-03-14T07:00 2027-03-15T06:30"},
		{"several skipped times fire once", "*/20 2,3 * * *", newYork, "2027-03-13T12:00", "2027-03-14T07:00 2027-03-14T07:20"},
		{"a repeated time fires the first time only", "30 1 * * *", newYork, "2027-11-07T00:00", "2027-11-07T05:30 2027-11-08T06:30"},
		{"from inside the repeated hour", "30 1 * * *", newYork, "2027-11-07T06:10", "2027-11-08T06:30"},
		{"a repeat east of Greenwich", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", "2027-10-31T00:30 2027-11-01T01:30"},
		{"an interval goes on through a repeat", "*/30 * * * *", newYork, "2027-11-07T05:10", "2027-11-07T05:30 2027-11-07T06:00 2027-11-07T06:30 2027-11-07T07:00"},
		{"a skipped midnight", "@daily", "America/Havana", "2027-03-13T12:00", "2027-03-14T05:00 2027-03-15T04:00"},
		{"a gap of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00", "2027-10-02T15:30 2027-10-03T15:15"},
		{"7 is Sunday", "0 0 * * 7", "UTC", "2027-02-01T00:00", "2027-02-07T00:00"},
		{"a step over the week's end", "0 8 * * 6-2/2", "UTC", "2027-02-03T00:00", "2027-02-06T08:00 2027-02-08T08:00 2027-02-13T08:00"},
		{"the same by name", "0 8 * * FRI-tue/3", "UTC", "2027-02-03T00:00", "2027-02-05T08:00 2027-02-08T08:00 2027-02-12T08:00"},
		{"a step over midnight", "0 22-3/2 * * *", "UTC", "2027-02-03T12:00", "2027-02-03T22:00 2027-02-04T00:00 2027-02-04T02:00 2027-02-04T22:00"},
		{"a step over the year's end", "0 0 1 11-3/2 *", "UTC", "2027-04-03T12:00", "2027-11-01T00:00 2028-01-01T00:00 2028-03-01T00:00"},
		{"either day field matches", "0 3 2 * 6", "UTC", "2027-02-01T00:00", "2027-02-02T03:00 2027-02-06T03:00"},
		{"names", "0 9 * mar MON-FRI", "Asia/Kathmandu", "2027-02-01T00:00", "2027-03-01T03:15"},
		{"a leap day eight years off", "0 0 29 2 *", "UTC", "2096-03-01T00:00", "2104-02-29T00:00"},
		{"a leap year's end", "0 12 * * *", newYork, "2040-12-30T18:00", "2040-12-31T17:00 2041-01-01T17:00 2041-01-02T17:00"},
	} {
		t.Run(c.name, func(t *testing.T) { firesAt(t, c.cron, c.zone, c.from, c.want) })
	}
}

func TestDescriptions(t *testing.T) {
	for expr, want := range map[string]string{
		"* * * * *":          "Every minute, every day",
		"*/15 9-17 * * 1-5":  "Every 15 minutes of hour 9 to 17, on Monday to Friday",
		"*/25 * * * *":       "At minute 0, 25 and 50 of every hour, every day",
		"@hourly":            "At minute 0 of every hour, every day",
		"@yearly":            "At 00:00, on day 1 of the month, in January",
		"30 9,17 2 * 6,7":    "At 09:30 and 17:30, on day 2 of the month or on Sunday and Saturday",
		"0 0 1-31 * SAT,SUN": "At 00:00, every day",
	} {
		if r, _ := recurring(t, expr, "UTC", "2027-01-01T00:00"); describe(r.fields) != want {
			t.Errorf("%s is described as %q, want %q", expr, describe(r.fields), want)
		}
	}
}

func FuzzCron(f *testing.F) {
	for _, seed := range []string{"*/7 1-3 2,9 JAN-MAR 7", "@weekly", "@every 1h", ", * * * *", "0 0 , * 1", "0 22-2 ? * FRI-MON"} {
		f.Add(seed)
	}
	zone, _ := loadZone("America/Santiago")
	now := stamp.Of(time.Date(2027, 4, 3, 0, 0, 0, 0, time.UTC))
	f.Fuzz(func(t *testing.T, expr string) {
		if r, err := parseCron(expr, zone, now); err == nil {
			if times := r.preview(now, 2).NextRuns; len(times) != 2 || times[0] <= now || times[1] <= times[0] {
				t.Errorf("%q fires at %v", expr, times)
			}
		}
	})
}
