package workflows_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/testkit"
)

func payroll(description string) string {
	return testkit.Workflow("payroll", "steps:\n  pay: {description: "+description+", execution: agent}\n")
}

func payrollPackage(policy string) string {
	return fmt.Sprintf(`{"workflowPackage":{"schema":"runyard.workflow-package.v1","capability":{"slug":"payroll"%s},"workflow":{"code":%s}}}`, policy, jsonx.Must(payroll("Pay")))
}

func wantHeld(t *testing.T, hub *testkit.Hub, after string) {
	t.Helper()
	hub.Do(t, "update_workflow", `{"id":"payroll","enabled":true}`)
	if run := hub.Do(t, "run_workflow", map[string]string{"id": "payroll", "idempotencyKey": after}); run.Get("run.status").Str != "waiting_approval" {
		t.Errorf("after %s: %.300s", after, run.Raw)
	}
}

func TestEverySpellingOfAPolicyHoldsRuns(t *testing.T) {
	t.Parallel()
	hub := testkit.New(t)
	hub.Register(t, payroll("Pay"))
	for _, key := range []string{"requireRunStartApproval", "workflowStartApproval", "run_start_approval"} {
		policy := fmt.Sprintf(`,"approvalPolicy":{%q:true}`, key)
		for tool, args := range map[string]string{"update_workflow": `{"id":"payroll"` + policy + `}`, "import_workflow_package": payrollPackage(policy)} {
			hub.Do(t, "update_workflow", `{"id":"payroll","approvalPolicy":{}}`)
			hub.Do(t, tool, args)
			wantHeld(t, hub, tool+key)
		}
	}
	for policy, named := range map[string]string{`{"requierd":true}`: "requierd", `{"runStartApproval":false,"workflowStartApproval":true}`: "workflowStartApproval"} {
		if _, err := hub.Try(t, "update_workflow", `{"id":"payroll","approvalPolicy":`+policy+`}`); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("an update with %s: %v", policy, err)
		}
		if got := hub.Do(t, "import_workflow_package", payrollPackage(`,"approvalPolicy":`+policy)); !strings.Contains(got.Get("error").Str, named) {
			t.Errorf("an import with %s: %.300s", policy, got.Raw)
		}
	}
}

func TestAPolicyOutlivesAReplacement(t *testing.T) {
	t.Parallel()
	hub := testkit.New(t)
	hub.Register(t, payroll("Pay"))
	hub.Do(t, "update_workflow", `{"id":"payroll","approvalPolicy":{"required":true},"category":"Money"}`)
	source := string(jsonx.Must(payroll("Pay all")))
	if got := hub.Do(t, "create_workflow", `{"workflow":{"keepFields":true,"source":`+source+`}}`); got.Get("workflow.category").Str != "Money" {
		t.Errorf("registering again: %.400s", got.Raw)
	}
	wantHeld(t, hub, "registering again")
	hub.Do(t, "create_workflow", `{"workflow":{"source":`+source+`}}`)
	wantHeld(t, hub, "a replacement")
	hub.Do(t, "import_workflow_package", payrollPackage(`,"approvalPolicy":{}`))
	wantHeld(t, hub, "an import")
}

func TestARestartKeepsAnUpdateUntilTheFileIsEdited(t *testing.T) {
	t.Parallel()
	hub := testkit.New(t)
	start := func(dir, written, want string) {
		t.Helper()
		file := filepath.Join(dir, "payroll.yaml")
		if err := os.WriteFile(file, []byte(payroll(written)), 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := project.ReadWorkflow(file, nil)
		if err != nil {
			t.Fatal(err)
		}
		bundle, _ := workflows.Check(source)
		if err := hub.RegisterListed(t.Context(), []*workflows.Bundle{bundle}); err != nil {
			t.Fatal(err)
		}
		if got := hub.Do(t, "get_workflow_source", `{"id":"payroll"}`); !strings.Contains(got.Raw, "description: "+want) {
			t.Errorf("want %s: %.400s", want, got.Raw)
		}
	}
	dir := t.TempDir()
	start(dir, "First", "First")
	hub.Do(t, "update_workflow", map[string]string{"id": "payroll", "source": payroll("Updated")})
	start(dir, "First", "Updated")
	start(t.TempDir(), "First", "Updated")
	start(dir, "Edited", "Edited")
	start(dir, "First", "First")
}
