package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// docsWorkflow waits for an agent and then for a person, and takes any input.
const docsWorkflow = `id: %s
name: Note
version: 1
steps:
  draft: {description: Write it., execution: agent}
  review: {description: Approve it., execution: auto, depends_on: [draft], trust: human_confirmed}
`

// newReader makes what the manual takes for granted: a hub with the examples and a few runs, the
// files that it mentions, and a value for each placeholder.
func newReader(t *testing.T, page string) *reader {
	examples := rig.Copy(t, filepath.Join(repository, "examples"))
	r := &reader{hub: rig.Serve(t), binary: awstest.Binary(t, "cmd/stepwell"), dir: t.TempDir()}
	r.deploy = func(digest string) { r.hub = rig.Serve(t, "STEPWELL_TOKEN=", "STEPWELL_TOKEN_SHA256="+digest) }
	must(t, os.Rename(examples, filepath.Join(r.dir, "examples")))
	r.env = []string{
		"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true",
		"HUB=" + r.hub.URL, "TOKEN=" + rig.Token, "STEPWELL_TOKEN=" + rig.Token, "SECRET=" + strings.Repeat("s", 32), "KEY=not-a-key",
	}
	if page == "README.md" || page == "docs/learn/getting-started.md" {
		return r
	}
	// The other pages are for a reader who has logged in.
	r.run(t, []string{`stepwell login --url "$HUB" --token "$TOKEN"`})
	for _, id := range []string{"note", "sort-feedback"} {
		rig.Write(t, r.dir, id+".yaml", fmt.Sprintf(docsWorkflow, id))
		r.hub.Register(t, filepath.Join(r.dir, id+".yaml"))
	}
	for _, id := range []string{"release-notes", "decision-record"} {
		r.hub.Register(t, filepath.Join(r.dir, "examples", id))
	}
	if page == "docs/guides/operating.md" { // It is for the hub's own machine.
		r.run(t, []string{"stepwell workflow register --local note.yaml"})
	}

	agent := rig.Agent{Hub: r.hub}
	finished := agent.Complete(t, "note", "{}").RunID()
	artifact := r.hub.Call(t, "put_artifact", fmt.Sprintf(`{"runId":%q,"name":"report.md","content":"A report"}`, finished))
	gated := step(t, agent, start(t, r.hub, "note", "{}"))
	if !gated.Get("gate").Exists() {
		gated = step(t, agent, gated)
	}
	r.env = append(r.env, "RUN="+finished, "ID="+artifact.Get("artifact.id").Str, "APPROVAL="+gated.Get("gate.gate_id").Str)

	waiting := start(t, r.hub, "note", "{}").Get("run_id").Str
	switch page {
	case "docs/reference/whole-runs.md": // Its run did not finish.
		r.hub.Call(t, "cancel_run", fmt.Sprintf(`{"runId":%q}`, waiting))
		r.env = append(r.env, "RUN="+waiting)
	case "docs/reference/forms.md": // Its gate has a form, and takes a correction.
		rig.Write(t, r.dir, "order.yaml", "{id: order, name: Order, version: 1, steps: {check: {description: Check it., execution: auto, "+
			"gate: {edit: true, form: {type: object, properties: {cost_centre: {type: string}}}}}}}")
		r.hub.Register(t, filepath.Join(r.dir, "order.yaml"))
		r.env = append(r.env, "APPROVAL="+r.hub.Call(t, "start_run", `{"workflow_id":"order"}`).Get("gate.gate_id").Str)
	}
	rig.Write(t, r.dir, "answer.json", fmt.Sprintf(`{"run_id":%q,"command":"draft","params":{}}`, waiting))
	rig.Write(t, r.dir, "stepwell-runner.yaml", "handlers: {echo: [cat]}\n")
	rig.Write(t, r.dir, "stepwell-1.4.0.yaml", "Description: What sam packages.\n")
	return r
}
