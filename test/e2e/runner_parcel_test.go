package e2e

import (
	"slices"
	"testing"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestAClaimTooLargeForLambdaGoesByLink(t *testing.T) {
	t.Parallel()
	hub := rig.Lambda(t, rig.LambdaOptions{})
	y := newYard(t, rig.Way{Start: func(testing.TB, ...string) rig.Hub { return hub }})
	y.define(t, `
id: large
name: Large
version: 1
steps:
  a: {description: d, execution: auto, handler: do}
  b: {description: d, execution: auto, handler: do}
  c: {description: d, execution: auto, handler: do}
  d: {description: d, execution: auto, handler: do}
  count: {description: d, execution: auto, handler: do, depends_on: [a, b, c, d]}
`)
	// Each output is 900 KB of escaped backslashes, which a function's reply doubles.
	y.runner(t, "one", "lease_seconds: 120\nhandlers: {do: [sh, ./do.sh]}", `
if [ "$STEPWELL_STEP" = count ]; then echo "{\"data\":{\"slashes\":$(tr -cd '\\' | wc -c)}}"; exit; fi
printf '{"data":{"text":"'; head -c 900000 /dev/zero | tr '\0' '\\'; echo '"}}'`)
	ref, _ := y.launch(t, "large", `{}`)
	expect(t, y.until(t, "get_run_status", ref, "run.status", "succeeded"), "run.output.count.slashes", "3600000")
	var operations []string
	for _, call := range hub.Stack.Calls("api") {
		operations = append(operations, call.Operation)
	}
	if !slices.Contains(operations, "DeleteObject") && !slices.Contains(operations, "DeleteObjects") {
		t.Error("the parcel was not deleted")
	}
}
