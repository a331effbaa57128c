package e2e

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestMetricsOfServe(t *testing.T) {
	t.Parallel()
	hub := rig.Serve(t)
	hub.Register(t, referenceDir)
	rig.Agent{Hub: hub, Answer: referenceAnswer}.Complete(t, reference, referenceParams)
	contains(t, hub.HTTP(t, "GET", "/metrics", "").Body, `stepwell_runs_ended_total{status="succeeded",workflow="weekly-briefing"} 1`)
}

func TestMetricsOfTheAPIFunctionAddNoLine(t *testing.T) {
	t.Parallel()
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	hub.Register(t, referenceDir)
	rig.Agent{Hub: hub, Answer: referenceAnswer}.Complete(t, reference, referenceParams)
	hub.Crash(t) // Its log is then whole.
	var sent []string
	for line := range strings.Lines(hub.API.Logs()) {
		for _, name := range gjson.Get(line, "_aws.CloudWatchMetrics.0.Metrics.#.Name").Array() {
			sent = append(sent, gjson.Get(line, "operation").Str+" "+name.Str+" "+gjson.Get(line, name.Str).Raw)
			t.Log(line)
		}
	}
	if got, want := strings.Join(sent, ", "), "start_run RunsStarted 1, submit_human_response RunsSucceeded 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
