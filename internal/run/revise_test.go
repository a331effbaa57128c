package run_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

const current = `,"version":"current"`

// mend registers steps again, with each old text replaced by the new one after it.
func (f *flow) mend(steps string, oldnew ...string) {
	steps = strings.ReplaceAll(strings.NewReplacer(oldnew...).Replace(steps), "CALL", "execution: auto, uses_service: api, service_method: create")
	f.Register(f.t, testkit.Workflow("w", "services: {api: {adapter: api}}\nsteps:"+steps))
}

func (f *flow) plan(more string) testkit.Reply {
	f.t.Helper()
	return f.Do(f.t, "retry_run", `"runId":%q,"dryRun":true%s`, f.id, more).OK()
}

func (f *flow) called(want string) {
	f.t.Helper()
	if got := f.paths(); got != want {
		f.t.Fatalf("the calls were %q, want %q", got, want)
	}
}

func wrongPaths(path string, _ int, body string) (int, string) {
	switch {
	case path == "wrong", strings.Contains(body, "bad"):
		return http.StatusNotFound, "{}"
	case path == "down":
		return http.StatusBadGateway, "{}"
	}
	return http.StatusOK, body
}

const charging = `
  charge: {description: d, CALL, operation: pay}
  ship: {description: d, CALL, operation: wrong, depends_on: [charge]}`

func TestAMendedRunGoesOnWithoutRepeatingItsWrites(t *testing.T) {
	f := newFlow(t, charging, wrongPaths)
	f.start("{}")
	f.status("run.status=failed")
	f.mend(charging+"\n  tell: {description: d, CALL, depends_on: [ship]}", "wrong", "right")
	f.plan(current).Want(`keptSteps=["charge"]`, `stepsToRun=["ship","tell"]`, "workflowVersion=2")
	f.plan("").Want(`stepsToRun=["ship"]`, "workflowVersion=1")
	if status, _ := f.REST(t, f.Token, http.MethodPost, "/api/runs/"+f.id+"/retry", `{"version":"current","dryRun":true}`); status != http.StatusOK {
		t.Errorf("a dry run got %d", status)
	}
	f.Do(t, "list_runs", "").Want("runs.#=1")

	first := f.id
	f.retry(current)
	f.status("run.status=succeeded", "run.workflowVersion=2")
	f.called("pay wrong right tell")
	wantDistinct(t, f.api.Requests())
	f.Do(t, "retry_run", `"runId":%q`, first).Refused("already retried")
}

func TestAChangedCallKeepsItsKeyIfItMayHaveTakenEffect(t *testing.T) {
	steps := strings.Replace(charging, "wrong", "down", 1)
	f := newFlow(t, steps, wrongPaths)
	f.start("{}")
	f.status("run.status=failed")
	f.mend(steps, "down", "right")
	f.retry(current)
	f.status("run.status=succeeded")
	if sent := keys(f.api.Got(t, 3)); sent[1] != sent[2] {
		t.Errorf("the keys are %v", sent)
	}
}

func TestAWriteIsRepeatedOnlyOnRequest(t *testing.T) {
	for name, c := range map[string]struct {
		write, more string
		oldnew      []string
	}{
		"changed":        {write: "charge", oldnew: []string{"pay", "pay2"}},
		"renamed":        {write: "bill", oldnew: []string{"charge", "bill"}},
		"a new ancestor": {write: "charge", more: "\n  check: {description: d, execution: auto}", oldnew: []string{"pay", "pay, depends_on: [check]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t, charging, wrongPaths)
			f.start("{}")
			f.status("run.status=failed")
			f.mend(charging+c.more, append(c.oldnew, "wrong", "right")...)
			f.plan(current).Want("refusal.code=write_would_repeat")
			f.Do(t, "retry_run", `"runId":%q,"confirm":true`+current, f.id).Refused(c.write).Want("steps.0=" + c.write)
			f.Do(t, "retry_run", `"runId":%q,"fromStep":"ship"`+current, f.id).Refused(c.write)
			f.retry(current + `,"fromStep":"` + c.write + `"`)
			f.status("run.status=succeeded")
			wantDistinct(t, f.api.Got(t, 4))
		})
	}
}

func TestAGateIsAskedAgainIfWhatItReleasesHasChanged(t *testing.T) {
	const steps = `
  review: {description: d, execution: auto, gate: {message: Go}}
  send: {description: d, CALL, depends_on: [review]}
  other: {description: d, CALL, operation: wrong, depends_on: [lone]}
  lone: {description: d, execution: auto}`
	f := newFlow(t, steps, wrongPaths)
	f.start("{}")
	f.decide("approve_run", "")
	f.status("run.status=failed")
	f.mend(steps, "wrong", "right")
	f.plan(current).Want(`stepsToRun=["other"]`, "keptSteps.#=3")

	f.mend(steps+"\n  more: {description: d, CALL, depends_on: [send]}", "wrong", "right")
	f.plan(current).Want(`askAgain=["review"]`)
	f.api.Got(t, 2)
	f.retry(current)
	f.status("run.status=waiting_approval")
	f.api.Got(t, 0)
	f.decide("approve_run", "")
	f.status("run.status=succeeded")
	f.api.Got(t, 2)
}

func TestAGoAheadDoesNotCoverAChangedCall(t *testing.T) {
	const steps = "\n  send: {description: d, CALL, operation: wrong, gate: {message: Go}}"
	f := newFlow(t, steps, wrongPaths)
	f.start("{}")
	f.decide("approve_run", "")
	f.status("run.status=failed")
	f.mend(steps, "wrong", "right")
	f.retry(current)
	f.status("run.status=waiting_approval")
	f.called("wrong")
}

func TestAMendedRunKeepsThePartOfAListThatIsDone(t *testing.T) {
	const steps = `
  each: {description: d, CALL, for_each: {in: run.params.list, concurrency: 1}}
  last: {description: d, CALL, operation: wrong, depends_on: [each]}`
	f := newFlow(t, steps, func(path string, n int, body string) (int, string) {
		if path == "each" && n == 2 {
			return http.StatusNotFound, "{}"
		}
		return http.StatusOK, body
	})
	f.start(numbers(3))
	f.status("run.status=failed")
	f.mend(steps, "concurrency: 1", "batch: 2")
	f.plan(current).Want("refusal.code=write_would_repeat")
	f.mend(steps, "wrong", "right")
	f.plan(current).Want("keptItems.each=1")
	f.retry(current)
	f.status("run.status=succeeded", "run.output.each.results.#=3")
	f.called("each each each each right")
}

func TestAMendedLoopGoesOnInItsPass(t *testing.T) {
	const steps = `
  work: {description: d, CALL}
  check: {description: d, CALL, operation: old, depends_on: [work], repeat: {from: work, when: check.again == true, max: 5}}`
	f := newFlow(t, steps, func(path string, n int, _ string) (int, string) {
		switch {
		case path == "old" && n == 1:
			return http.StatusOK, `{"again":true}`
		case path == "old":
			return http.StatusNotFound, "{}"
		}
		return http.StatusOK, `{"again":false}`
	})
	f.start("{}")
	f.status("run.status=failed")
	f.mend(steps, "from: work", "from: check")
	f.plan(current).Want("refusal.code=write_would_repeat")
	f.mend(steps, "old", "new")
	f.retry(current)
	f.status("run.status=succeeded")
	f.called("work old work old new")
}

func TestProfilesAndContextFilesArePartOfAStep(t *testing.T) {
	f := newFlow(t, asks, nil)
	register := func(profile, rules string) {
		f.RegisterPath(t, testkit.Folder(t, "profiles/p.md", profile, "rules.md", rules, "workflow.yaml", testkit.Workflow("w", `workflow_context: {rules: {source: {path: rules.md}}}
steps:
  a: {description: d, execution: agent, agent_profile: p}
  b: {description: d, execution: agent, prompt: '{{ workflow.context.rules }}'}
  c: {description: d, execution: agent}`)))
	}
	register("Be brief.", "One rule.")
	f.start("{}")
	f.execute("a", `"params":{}`).OK()
	f.execute("b", `"params":{}`).OK()
	f.cancelRun(f.id)
	register("Be thorough.", "One rule.")
	f.plan(current).Want(`keptSteps=["b"]`)
	register("Be brief.", "Two rules.")
	f.plan(current).Want(`keptSteps=["a"]`)
}

func TestAMendedChildGoesOnWithoutRepeatingItsWrites(t *testing.T) {
	f := newFlow(t, charging, wrongPaths)
	f.Register(t, testkit.Workflow("parent", "steps:\n  sub: {description: d, execution: workflow, workflow: w}"))
	f.id = f.Do(t, "start_run", `"workflow_id":"parent"`).Get("run_id").Str
	f.status("run.status=failed")
	f.mend(charging, "pay", "pay2")
	f.retry(current)
	f.status("run.status=failed").Want("run.error~charge")
	f.mend(charging, "wrong", "right")
	f.retry(current)
	f.status("run.status=succeeded")
	f.called("pay wrong right")
}
