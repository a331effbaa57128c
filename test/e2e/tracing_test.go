package e2e

import (
	"io"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestTheSchedulerFunctionExportsTraces(t *testing.T) {
	t.Parallel()
	collector, dir := testkit.Serve(t, testkit.Statuses()), t.TempDir()
	hub := rig.Lambda(t, rig.LambdaOptions{Parameters: []string{"OtlpEndpoint=" + collector.URL, "OtlpHeaders=x-key=a%20b"}})
	rig.Write(t, dir, "workflow.yaml", `{id: w, name: W, version: 1, steps: {ask: {description: Ask., execution: agent}}}`)
	hub.Register(t, dir)
	rig.Agent{Hub: hub}.Complete(t, "w", nil)
	hub.Tick(t)
	hub.Tick(t)
	sent := collector.Got(t, 1)[0]
	body, err := io.ReadAll(sent.Request.Body)
	must(t, err)
	trace, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(body)
	must(t, err)
	if key := sent.Header.Get("X-Key"); trace.SpanCount() != 3 || key != "a b" {
		t.Errorf("got %d spans, with the key %q", trace.SpanCount(), key)
	}
}
