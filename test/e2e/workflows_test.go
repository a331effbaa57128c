package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit/githubtest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

const (
	examples = "../../examples"
	corpus   = "../../../shared/corpus"
)

// completeShowing completes a run whose prompts and questions are fully rendered, and hold each of want.
func completeShowing(t *testing.T, hub rig.Hub, workflow string, params any, want ...string) rig.Transcript {
	t.Helper()
	transcript := rig.Agent{Hub: hub}.Complete(t, workflow, params)
	shown := transcript.Shown()
	contains(t, shown, want...)
	if strings.Contains(shown, "{{") {
		t.Errorf("an expression was not rendered:\n%s", shown)
	}
	return transcript
}

func TestExamplesRunToTheirEnd(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(examples + "/*/workflow.yaml")
	if len(files) == 0 {
		t.Fatal("no examples were found:", err)
	}
	rig.Each(t, rig.Everywhere, func(t *testing.T, way rig.Way) {
		github := withIssue(t)
		github.AddPull(repo, 2, "Round totals once", githubtest.File{Name: "total.go", Patch: "+round(sum)"})
		hub := way.Start(t)
		storeSecret(t, hub, "GITHUB_TOKEN", github.Token)
		project := github.Project(t, examples)
		for _, file := range files {
			id := filepath.Base(filepath.Dir(file))
			if isJob(id) {
				continue
			}
			t.Run(id, func(t *testing.T) {
				hub.Register(t, filepath.Join(project, id))
				protocol := hub.Call(t, "get_workflow_protocol", fmt.Sprintf(`{"workflow_id":%q}`, id))
				completeShowing(t, hub, id, rig.Example(protocol.Get("params_schema")), rig.Prose)
			})
		}
		if labels, comments := github.Labels(repo, 1), github.Comments(repo, 1); !slices.Equal(labels, []string{"bug"}) || len(comments) != 1 {
			t.Errorf("the triage left the labels %q and the comments %q", labels, comments)
		}
	})
}

func TestRealmsFilesRunUnmodified(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.Everywhere, func(t *testing.T, way rig.Way) { runCorpus(t, way.Start(t)) })
}

func runCorpus(t *testing.T, hub rig.Hub) {
	if _, err := os.Stat(corpus); err != nil {
		t.Skip("the corpus is absent")
	}
	realm := func(name string) string { return filepath.Join(corpus, "realm", name) }
	github := rig.NewGitHub(t)
	storeSecret(t, hub, "GITHUB_TOKEN", github.Token)

	t.Run("reference-run", func(t *testing.T) {
		source, err := os.ReadFile(filepath.Join(corpus, "reference-run.yaml"))
		must(t, err)
		dir := t.TempDir()
		rig.Write(t, dir, "workflow.yaml", string(source))
		hub.Register(t, dir)
		if calls := len(completeShowing(t, hub, "reference-run", `{"topic":"tides"}`, "tides", rig.Prose)); calls != 4 {
			t.Errorf("it took %d calls, want 4", calls)
		}
	})

	const input, guidelines = "The pool ran out of connections.", "Rate each finding by who could cause it."
	for folder, id := range map[string]string{
		"03-incident-response": "incident-response", "05-parallel-code-review": "parallel-code-review", "06-ticket-router": "ticket-router",
	} {
		t.Run(folder, func(t *testing.T) {
			dir, want := rig.Copy(t, realm(folder)), []string{input, rig.Prose}
			rig.Write(t, dir, "inputs/"+id+".txt", input)
			if id == "parallel-code-review" {
				rig.Write(t, dir, "guidelines/reviewer-guidelines.md", guidelines)
				want = append(want, guidelines)
			}
			hub.Register(t, dir)
			completeShowing(t, hub, id, fmt.Sprintf(`{"path":"inputs/%s.txt"}`, id), want...)
		})
	}

	t.Run("08-pr-review", func(t *testing.T) {
		github.AddPull(repo, 7, "Round once", githubtest.File{Name: "total.go", Patch: "@@ -1 +1 @@\n-floor\n+roundHalfEven"})
		hub.Register(t, github.Project(t, realm("08-pr-review")))
		completeShowing(t, hub, "08-pr-review", fmt.Sprintf(`{"repo":%q,"pr_number":7}`, repo), "roundHalfEven")
		if comments := github.Comments(repo, 7); !slices.Equal(comments, []string{rig.Prose}) {
			t.Errorf("the comments are %q, want the review once", comments)
		}
	})

	t.Run("01-code-reviewer is refused", func(t *testing.T) {
		printed, err := hub.Command(t, "workflow", "register", rig.Copy(t, realm("01-code-reviewer")))
		if err == nil {
			t.Error("it was registered")
		}
		contains(t, printed, "workflow.yaml:32:", "trust", "engine_delivered")
	})
}

func TestAWorkflowRegisteredWhileTheServerRunsIsAvailableAtOnce(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.Everywhere, func(t *testing.T, way rig.Way) {
		hub, dir := way.Start(t), t.TempDir()
		expect(t, hub.Call(t, "start_run", `{"workflow_id":"late"}`), "error_code", "STATE_WORKFLOW_NOT_FOUND")
		register := func(prompt string) {
			rig.Write(t, dir, "workflow.yaml",
				`{id: late, name: Late, version: 1, steps: {ask: {description: Ask., execution: agent, prompt: `+prompt+`}}}`)
			hub.Register(t, dir)
		}

		register("First wording")
		expect(t, hub.Call(t, "list_workflows", nil), "workflows.#.id", `["late"]`)
		open := start(t, hub, "late", nil)
		expect(t, open, "next_actions.0.prompt", "First wording")

		register("Second wording")
		expect(t, start(t, hub, "late", nil), "next_actions.0.prompt", "Second wording")
		expect(t, hub.Call(t, "get_run_state", ofRun(open)), "next_actions.0.prompt", "First wording")
	})
}
