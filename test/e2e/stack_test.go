package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestJourneyOfARealClientOnTheStack(t *testing.T) {
	if os.Getenv("STEPWELL_TEST_JOURNEY") == "" {
		t.Skip("`.ci/run journey` runs this")
	}
	awsmodeltest.Require(t)
	functions := rig.Lambda(t, rig.LambdaOptions{})
	hub := rig.ThroughSDK(t, functions, "../clients/relay.js")

	t.Run("corpus", func(t *testing.T) { runCorpus(t, hub) })

	t.Run("a scheduled run with an artifact", func(t *testing.T) {
		hub.Register(t, referenceDir)
		// The functions read the system's clock, so this test has to let time pass.
		due := stamp.Now().Add(3 * time.Second)
		created := hub.Call(t, "create_schedule", fmt.Sprintf(`{"name":"Briefing","workflow":%q,"input":%s,"runAt":%q}`, reference, referenceParams, due))
		expect(t, created, "schedule.state", "enabled")
		schedule := `{"scheduleId":` + created.Get("schedule.id").Raw + `}`
		time.Sleep(time.Until(due.Std()))
		hub.Tick(t)
		run := hub.Call(t, "get_schedule", schedule).Get("schedule.lastRunId").Str

		report := strings.Repeat("\x00\xff", 1<<19)
		put := hub.Call(t, "put_artifact", fmt.Sprintf(`{"runId":%q,"name":"report.bin","sizeBytes":%d,"sha256":"%x"}`, run, len(report), sha256.Sum256([]byte(report))))
		followLink(t, put.Get("upload.method").Str, put.Get("upload.url").Str, report, put.Get("upload.headers"))
		hub.Tick(t)
		rig.Agent{Hub: hub}.Finish(t, hub.Call(t, "advance_run", fmt.Sprintf(`{"run_id":%q}`, run)))

		expect(t, hub.Call(t, "get_schedule", schedule), "schedule.lastStatus", "succeeded")
		link := hub.Call(t, "download_artifact", `{"artifactId":`+put.Get("artifact.id").Raw+`}`).Get("downloadUrl").Str
		if _, body := followLink(t, http.MethodGet, link, "", gjson.Result{}); body != report {
			t.Errorf("the artifact came back as %d other bytes", len(body))
		}
	})
}

func TestANewStackGoesOnFromARestoredTable(t *testing.T) {
	t.Parallel()
	github := withIssue(t)
	old := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	storeSecret(t, old, "GITHUB_TOKEN", github.Token)
	old.Register(t, github.Project(t, commentDir))
	run := old.Call(t, "start_run_batch", `{"workflow_id":"comment","items":[{"params":`+commentParams+`}]}`).Get("started.0")
	note := old.Call(t, "put_artifact", fmt.Sprintf(`{"runId":%s,"name":"note.md","content":"Kept."}`, run.Get("run_id").Raw))

	overrides := matches(`--parameter-overrides (Existing.*)`, pages(t)["docs/guides/deploying.md"])[0]
	hub := rig.Lambda(t, rig.LambdaOptions{Parameters: strings.Fields(strings.NewReplacer(
		"NEW_TABLE", old.Stack.RestoreTable(t), "BUCKET_NAME", old.Stack.Bucket, "KEY_PARAMETER", "/stepwell/"+old.Stack.Table+"/key",
	).Replace(overrides))})
	hub.Tick(t)
	rig.Agent{Hub: hub}.Finish(t, hub.Call(t, "advance_run", ofRun(run)))
	if comments := github.Comments(repo, 1); len(comments) != 1 {
		t.Errorf("the comments are %q, want one, made with the old stack's secret", comments)
	}
	expect(t, hub.Call(t, "download_artifact", `{"artifactId":`+note.Get("artifact.id").Raw+`}`), "content", "Kept.")
}

func TestAnyNameReachesItsRoute(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		hub, dir := way.Start(t), t.TempDir()
		for _, name := range []string{"team/build", "a b#é", "why?", "50%done", "a%2Fb", "~~a~b"} {
			rig.Write(t, dir, "workflow.yaml", fmt.Sprintf(`{id: %[1]q, name: Odd, version: 1, steps: {%[1]q: {description: Ask., execution: agent}}}`, name))
			hub.Register(t, dir)
			run := rig.Agent{Hub: hub}.Complete(t, name, nil).RunID()
			segments := []string{ops.EscapeSegment(name)}
			if !strings.ContainsAny(name, "?%") {
				segments = append(segments, url.PathEscape(name))
			}
			for _, segment := range segments {
				for _, path := range []string{"/api/workflows/" + segment, "/api/workflows/" + segment + "/versions", "/api/runs/" + run + "/steps/" + segment, "/app/workflows/" + segment} {
					if got := hub.HTTP(t, http.MethodGet, path, ""); got.Status != http.StatusOK {
						t.Errorf("%s: %d %.200s", path, got.Status, got.Body)
					}
				}
			}
		}
	})
}

func TestArtifactLinksUnderSamLocalNameTheHost(t *testing.T) {
	t.Parallel()
	env, err := os.ReadFile(repository + "/localstack/env.json")
	must(t, err)
	const setting = "STEPWELL_BUCKET_LINK_URL"
	hub := rig.Lambda(t, rig.LambdaOptions{Env: []string{setting + "=" + gjson.GetBytes(env, "Parameters."+setting).Str}})
	hub.Register(t, referenceDir)
	run := start(t, hub, reference, referenceParams).Get("run_id").Raw
	stored := hub.Call(t, "put_artifact", `{"runId":`+run+`,"name":"a.txt","content":"`+strings.Repeat("a", 100_000)+`"}`)
	download := hub.Call(t, "download_artifact", `{"artifactId":`+stored.Get("artifact.id").Raw+`}`)
	upload := hub.Call(t, "put_artifact", fmt.Sprintf(`{"runId":%s,"name":"b","sizeBytes":1,"sha256":"%x"}`, run, sha256.Sum256([]byte("b"))))
	for _, link := range []string{download.Get("downloadUrl").Str, upload.Get("upload.url").Str} {
		contains(t, link, "http://127.0.0.1:4566/"+hub.Stack.Bucket+"/artifacts/")
	}
}
