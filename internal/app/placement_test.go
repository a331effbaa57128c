package app_test

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

const editing = "id: edit\nname: Edit\nversion: 1\nsteps:\n  edit: {description: Edit., execution: agent}\n"

func TestARunGoesWhereItWasSent(t *testing.T) {
	t.Parallel()
	hub := testkit.New(t, testkit.WithSettings("STEPWELL_MODEL=anthropic:claude-sonnet-4-5"))
	hub.Register(t, editing)
	if got := hub.Do(t, "run_workflow", `{"id":"edit","executionMode":"vps","idempotencyKey":"1"}`); !strings.Contains(got.Get("error").Str, "local, remote or auto") {
		t.Errorf("an unknown mode: %.300s", got.Raw)
	}
	registration := jsonx.Raw(`{"name":"box","agent":true,"repos":[{"name":"website","path":"/srv/website"}]}`)
	if _, err := hub.Registry.Invoke(t.Context(), ops.Origin{Caller: ops.Owner}, "register_runner", registration); err != nil {
		t.Fatal(err)
	}
	if got := hub.Do(t, "run_workflow", `{"id":"edit","input":{"repo":"website"},"idempotencyKey":"2"}`); got.Get("run.waitingFor").Str != "runner" {
		t.Errorf("a runner's repository: %.600s", got.Raw)
	}
}

func TestARunnerCancelsNoRunThatItDoesNotWorkOn(t *testing.T) {
	t.Parallel()
	hub := testkit.New(t)
	hub.Register(t, editing)
	run := map[string]string{"runId": hub.Do(t, "start_run", `{"workflow_id":"edit"}`).Get("run_id").Str}
	if got := hub.As(hub.Mint(t, "box", "runner")).Do(t, "cancel_run", run); got.Get("status").Int() != 403 {
		t.Errorf("cancel_run: %.300s", got.Raw)
	}
	if got := hub.As(hub.Mint(t, "agent")).Do(t, "promote_run", run); got.Get("status").Int() != 403 {
		t.Errorf("promote_run: %.300s", got.Raw)
	}
}
