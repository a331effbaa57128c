package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestTheWorkerFunctionHasAModelAnswer(t *testing.T) {
	t.Parallel()
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			model := modeltest.New(t)
			model.Script(modeltest.Turn{Trouble: modeltest.NoQuota})
			model.Answer("Certainly.", `{"verdict":"fine"}`)
			hub := rig.Lambda(t, rig.LambdaOptions{Env: model.Env(provider)})
			dir := t.TempDir()
			rig.Write(t, dir, "workflow.yaml", "id: review\nname: Review\nversion: 1\nsteps:\n  read: {description: Read it, execution: agent}\n")
			hub.Register(t, dir)
			hub.Call(t, "set_secret", fmt.Sprintf(`{"key":%q,"value":%q}`, modeltest.KeyName(provider), modeltest.Key))

			run := `{"runId":` + hub.Call(t, "run_workflow", `{"id":"review","idempotencyKey":"only-one"}`).Get("run.id").Raw + `}`
			hub.Call(t, "wait_for_run", run)
			expect(t, hub.Call(t, "get_run_status", run), "run.pause.reason", "quota_exhausted")
			hub.Call(t, "resume_run", run)
			hub.Call(t, "wait_for_run", run)
			expect(t, hub.Call(t, "get_run_status", run), "run.output.read.verdict", "fine")
			expect(t, hub.Call(t, "get_usage_summary", nil), "usage.byProvider."+provider+".totalTokens", "240")
		})
	}
}

func TestOnlyTheWorkerAndTheCLILinkModelSDKs(t *testing.T) {
	t.Parallel()
	for main, linked := range map[string]bool{"functions/api": false, "functions/scheduler": false, "functions/worker": true, "cmd/stepwell": true} {
		packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../"+main).Output()
		must(t, err)
		for _, sdk := range []string{"anthropic-sdk-go", "openai-go", "bedrockruntime"} {
			if strings.Contains(string(packages), sdk) != linked {
				t.Errorf("%s links %s: %t", main, sdk, !linked)
			}
		}
	}
}
