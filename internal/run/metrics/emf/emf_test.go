package emf_test

import (
	"bytes"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/metrics"
	"github.com/stepwell/stepwell/internal/run/metrics/emf"
	"github.com/stepwell/stepwell/internal/testkit"
)

const namespace = "Stepwell/stepwell"

// extract holds each line to the specification's rules, and returns the values that CloudWatch would take from them.
func extract(t *testing.T, log *bytes.Buffer) map[string][]int64 {
	t.Helper()
	defer log.Reset()
	found := map[string][]int64{}
	for line := range strings.Lines(log.String()) {
		root := gjson.Parse(line)
		directives := root.Get("_aws.CloudWatchMetrics").Array()
		if !gjson.Valid(line) || root.Get("_aws.Timestamp").Int() < 1e12 || len(root.Get("_aws").Map()) != 2 || len(directives) != 1 {
			t.Fatalf("no metadata in %s", line)
		}
		d := directives[0]
		if len(d.Map()) != 3 || d.Get("Namespace").Str != namespace || d.Get("Dimensions").Raw != "[[]]" {
			t.Fatalf("a wrong directive in %s", line)
		}
		for _, m := range d.Get("Metrics").Array() {
			name := m.Get("Name").Str
			values := root.Get(name).Array()
			if len(values) == 0 || len(values) > 100 || slices.ContainsFunc(values, func(v gjson.Result) bool { return v.Type != gjson.Number }) {
				t.Fatalf("%s is not 1 to 100 numbers in %s", name, line)
			}
			for _, v := range values {
				found[name] = append(found[name], v.Int())
			}
		}
	}
	return found
}

func TestEveryFigureIsLoggedOnceAndCharted(t *testing.T) {
	var out bytes.Buffer
	figures, log := emf.New(&out, namespace, stamp.Now)
	for _, status := range run.EndedStatuses {
		figures.Record(metrics.Sample{
			Started: true, Ended: status, Due: true, Late: time.Second, Usage: []engine.Usage{{TotalTokens: 10}},
			Attempts: slices.Repeat([]metrics.Attempt{{Took: time.Second, Performed: true}, {Took: time.Hour}}, 30),
		})
	}
	log.With("run_id", "r").Info("drove the run")
	for range 2 {
		figures.Flush(ops.WithLogger(t.Context(), log))
	}
	found := extract(t, &out)
	want := map[string][]int64{
		"RunsStarted": {9}, "RunsSucceeded": {1}, "RunsCancelled": {1}, "RunsFailed": {7}, "ModelTokens": {90},
		"Lateness": slices.Repeat([]int64{1000}, 9), "StepDuration": slices.Repeat([]int64{1000}, 270),
	}
	for name, values := range want {
		if !slices.Equal(found[name], values) {
			t.Errorf("%s is %v, want %v", name, found[name], values)
		}
	}

	dashboard, err := os.ReadFile("../../../../infra/dashboard.yaml")
	testkit.Must(t, err)
	found["GatesOpen"], found["OldestGateAge"] = nil, nil
	for name := range found {
		testkit.Contains(t, string(dashboard), `["Stepwell/${HubStack}", "`+name+`"`)
	}
	for _, alarm := range regexp.MustCompile(`MetricName: (\w+)`).FindAllSubmatch(dashboard, -1) {
		if _, sent := found[string(alarm[1])]; !sent {
			t.Errorf("an alarm watches %s, which is never sent", alarm[1])
		}
	}
}

func TestFiguresMakeTheLogOfFourCallsNoLonger(t *testing.T) {
	var plain, measured bytes.Buffer
	figures, log := emf.New(&measured, namespace, stamp.Now)
	at := time.Unix(1_800_000_000, 123_456_789).UTC()
	answer := []metrics.Attempt{{Step: "write", Took: time.Minute}}
	for _, s := range []metrics.Sample{{Started: true}, {Attempts: answer}, {Attempts: answer}, {Ended: run.Succeeded}} {
		figures.Record(s)
		call := slog.NewRecord(at, slog.LevelInfo, "call", 0)
		call.Add("operation", "execute_step", "outcome", "ok")
		testkit.Must(t, log.Handler().Handle(t.Context(), call))
		testkit.Must(t, slog.NewJSONHandler(&plain, nil).Handle(t.Context(), call))
		figures.Flush(ops.WithLogger(t.Context(), log))
	}
	if measured.Len() > plain.Len() {
		t.Errorf("%d bytes with figures, %d without:\n%s", measured.Len(), plain.Len(), &measured)
	}
	measured.Reset()
	log.Warn("call", "outcome", "refused")
	testkit.JSON(t, measured.String()).Want("level=WARN", "outcome=refused", "_aws=")
}

func TestAWaitingGateIsBilledForOneHourADay(t *testing.T) {
	clock := testkit.NewClock()
	clock.Set(stamp.Of(clock.Now().Std().Truncate(24 * time.Hour).Add(36 * time.Hour)))
	h := testkit.New(t, testkit.WithClock(clock))
	var out bytes.Buffer
	figures, log := emf.New(&out, namespace, clock.Now)
	// day ticks for 24 hours, and returns how many of them had figures.
	day := func() (hours int, last map[string][]int64) {
		for range 24 {
			for range 60 {
				clock.Advance(time.Minute)
				testkit.Must(t, figures.Gates(t.Context(), h.Backends.DB))
				figures.Flush(ops.WithLogger(t.Context(), log))
			}
			if out.Len() > 0 {
				hours, last = hours+1, extract(t, &out)
			}
		}
		return hours, last
	}
	clock.Advance(-time.Minute)
	if hours, _ := day(); hours != 0 {
		t.Errorf("with no gate, %d hours are billed", hours)
	}
	h.Register(t, testkit.Workflow("w", "steps: {sign: {execution: auto, trust: human_confirmed}}"))
	h.Do(t, "run_workflow", `"id":"w"`).OK()
	if hours, _ := day(); hours != 2 {
		t.Errorf("on the gate's first day, %d hours are billed, want 2", hours)
	}
	hours, last := day()
	if hours != 1 || last["GatesOpen"][0] != 1 || last["OldestGateAge"][0] != 36*3600+60 {
		t.Errorf("on its second day, %d hours are billed, with %v", hours, last)
	}
}
