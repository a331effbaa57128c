package dispatch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub has a workflow whose agent step is offered without a worker's help.
type hub struct {
	*testkit.Hub
	t *testing.T
}

func newHub(t *testing.T) *hub {
	h := &hub{t: t}
	h.Hub = testkit.New(t, testkit.WithMeter())
	h.Register(t, testkit.Workflow("w", "secrets: [KEY]\nsteps:\n  think: {description: Think., execution: agent}\n"))
	h.Do(t, "set_secret", `{"key":"KEY","value":"a-private-wombat"}`)
	return h
}

func (h *hub) start(options string) string {
	h.Clock.Advance(time.Millisecond)
	return h.Do(h.t, "run_workflow", `{"id":"w",%s}`, options).Get("run.id").Str
}

type runner struct {
	*hub
	token, id, session string
}

func (h *hub) runner(fields string) *runner {
	r := &runner{hub: h, token: h.Mint(h.t, uuid.NewString(), "runner")}
	reply := r.post("/runners/register", `{"name":"r","agent":true,`+fields+`}`)
	r.id, r.session = reply.Get("runner.id").Str, reply.Get("session").Str
	return r
}

func (r *runner) post(path, body string, header ...string) testkit.Reply {
	_, reply := r.REST(r.t, r.token, "POST", "/api"+path, body, header...)
	return reply
}

// poll holds the claims of the given replies.
func (r *runner) poll(held ...testkit.Reply) testkit.Reply {
	var refs []string
	for _, reply := range held {
		refs = append(refs, reply.Get("claim.{runId,claimId}").Raw)
	}
	return r.post("/runners/"+r.id+"/heartbeat", fmt.Sprintf(`{"session":%q,"held":[%s]}`, r.session, strings.Join(refs, ",")))
}

func (r *runner) about(polled testkit.Reply, what, fields string) testkit.Reply {
	return r.post("/runs/"+polled.Get("claim.runId").Str+"/"+what, fmt.Sprintf(`{"claimId":%s,%s}`, polled.Get("claim.claimId").Raw, fields))
}

func TestTheOldestServableRunGoesFirstUpToCapacity(t *testing.T) {
	h := newHub(t)
	for range 120 {
		h.start(`"runnerLocation":"moon"`)
	}
	h.start(`"executionMode":"local"`)
	h.start(`"runnerId":"runner_other"`)
	h.runner(`"repos":[{"name":"ledger"}]`)
	h.start(`"executionMode":"remote","input":{"repo":"ledger"}`)
	ids := []string{h.start(`"executionMode":"remote","input":{"repo":"example/other"}`), h.start(`"runnerLocation":"VPS"`), h.start(`"input":{}`)}
	r := h.runner(`"tags":["vps"],"capacity":2`)
	first := r.poll()
	second := r.poll(first)
	first.Want("claim.runId=" + ids[0])
	second.Want("claim.runId=" + ids[1])
	r.poll(first, second).Want("claim=")
	h.Do(t, "list_runs", nil).Want("pool.[totalActive,availableSlots,onlineRunners]=[2,1,2]")
	r.about(first, "report", `"output":{}`).Want("accepted=true")
	r.poll(second).Want("claim.runId=" + ids[2])
}

func TestAClaimThatNeverArrivedIsHandedOutAgainButNeverReplayed(t *testing.T) {
	h := newHub(t)
	r := h.runner(`"capacity":1`)
	h.start(`"input":{}`)
	keyed := func() testkit.Reply {
		return r.post("/runners/"+r.id+"/heartbeat", fmt.Sprintf(`{"session":%q}`, r.session), "Idempotency-Key", "k")
	}
	first := keyed()
	first.Want(`claim.secretEnv={"KEY":"a-private-wombat"}`)
	keyed().Want("claim=")
	r.poll().Want("claim.claimId=" + first.Get("claim.claimId").Str)

	// A new process may be the old one's restart, which had begun the task.
	session := r.post("/runners/register", `{"name":"r","agent":true}`).Get("session").Str
	r.poll().Want("code=" + protocol.CodeReplaced)
	r.session = session
	r.poll().Want("claim=")
}

func TestOnlyTheHolderSpeaksForAClaim(t *testing.T) {
	h := newHub(t)
	r, other := h.runner(`"capacity":1`), h.runner(`"capacity":1`)
	id := h.start(`"input":{}`)
	claim := r.poll()
	for what, fields := range map[string]string{"events": `"lines":["x"]`, "usage": `"totalTokens":1`, "report": `"output":{}`} {
		other.about(claim, what, fields).Want("status=403")
	}
	other.poll(claim).Want("lost.#=1")
	other.id, other.session = r.id, r.session
	other.poll().Want("code=" + protocol.CodeUnknown)
	h.Do(t, "cancel_run", `{"runId":%q}`, id)
	r.poll(claim).Want("cancelled.0.runId=" + id)
}

func TestTheLogIsRedactedBoundedAndPagedOnce(t *testing.T) {
	h := newHub(t)
	r := h.runner(`"capacity":1`)
	id := h.start(`"input":{}`)
	claim := r.poll()
	r.about(claim, "events", `"lines":["it is a-private-wombat\n[forged]"]`)
	for range 4 {
		r.about(claim, "events", `"lines":["`+strings.Repeat("x", 400<<10)+`"]`)
	}
	r.about(claim, "report", `"output":{}`)
	var text string
	for cursor, more := "", true; more; more = cursor != "" {
		page := h.Do(t, "get_run_logs", `{"runId":%q,"limit":1,"cursor":%q}`, id, cursor)
		text, cursor = text+page.Get("text").Str, page.Get("nextCursor").Str
	}
	if len(text) > 1<<20 || strings.Count(text, "think: it is [redacted:secret] [forged]") != 1 || strings.Count(text, "log is full") != 1 {
		t.Errorf("the log has %d bytes: %s", len(text), strings.ReplaceAll(text, "x", ""))
	}
}

func TestIdleCostThenOfflineThenStale(t *testing.T) {
	h := newHub(t)
	r := h.runner(`"tags":["local"]`)
	h.Meter.Take()
	const polls = 60
	for range polls {
		h.Clock.Advance(protocol.IdlePoll)
		r.poll().Want("@this={}")
	}
	// A token's use is noted now and then.
	if used := h.Meter.Take(); used.ReadUnits > 3*polls+2 || used.WriteUnits > polls/2+2 {
		t.Errorf("%d idle polls used %+v", polls, used)
	}
	preflight := func(input string) testkit.Reply {
		return h.Do(t, "preflight_workflow", `{"id":"w","executionMode":"local","input":{"title":"T"`+input+`}}`).Get("negotiation.[blockers.#.code,warnings.#.code]")
	}
	preflight("").Want(`@this=[[],[]]`)
	preflight(`,"repo":"typo"`).Want(`@this=[[],["repo_unknown"]]`)
	preflight(`,"repoDir":"../up"`).Want(`@this=[["repo_dir_invalid"],[]]`)
	h.Clock.Advance(31 * time.Second)
	preflight("").Want(`@this=[[],["runners_offline"]]`)
	h.Clock.Advance(24 * time.Hour)
	h.Do(t, "list_runners", nil).Want("runners=[]")
	preflight("").Want(`@this=[["no_matching_runner"],[]]`)
}

func TestARetryGoesOnFromTheCommitsOfTheStepsThatItKeeps(t *testing.T) {
	h := newHub(t)
	h.Register(t, "id: w\nname: W\nversion: 2\nsteps:\n  a: {description: A., execution: agent}\n  b: {description: B., execution: agent, depends_on: [a]}\n")
	r := h.runner(`"repos":[{"name":"ledger"}]`)
	id := h.start(`"input":{"repo":"ledger"}`)
	for _, digit := range []string{"a", "b"} {
		r.about(r.poll(), "report", fmt.Sprintf(`"commit":%q`, strings.Repeat(digit, 40))).Want("accepted=true")
	}
	h.Do(t, "retry_run", `{"runId":%q,"fromStep":"b"}`, id)
	r.poll().Want("claim.revision.commit=" + strings.Repeat("a", 40))
}

func TestAHookDisabledWhileItWaitsForARunnerIsNotHandedOut(t *testing.T) {
	h := newHub(t)
	hook := `{"hook":{"slug":"push","name":"Push","kind":"custom-script","config":{"command":"/bin/true"},"enabled":%t}}`
	h.Do(t, "upsert_hook", hook, true)
	h.Do(t, "update_workflow", `{"id":"w","workflow":{"workflow":{"hooks":{"allowedProfiles":["push"]}}}}`)
	id := h.start(`"input":{"postRunHooks":["push"]}`)
	h.Do(t, "execute_step", `{"run_id":%q,"command":"think"}`, id).Want("run_phase=completed")
	h.Work(t)
	h.Do(t, "upsert_hook", hook, false)
	h.runner(`"hooks":["custom-script"]`).poll().Want("claim=")
	h.Do(t, "get_run_status", `{"runId":%q}`, id).Want("run.deliveries.0.status=hook_blocked")
}

func TestARunnerAddsFilesOnlyWhileItHoldsATaskOfTheRun(t *testing.T) {
	h := newHub(t)
	holder, other := h.runner(`"capacity":1`), h.runner(`"capacity":1`)
	path := "/runs/" + h.start(`"input":{}`) + "/artifacts"
	const file = `{"name":"a.txt","content":"A."}`
	holder.post(path, file).Want("code=conflict")
	claim := holder.poll()
	holder.post(path, file).Want("artifact.name=a.txt")
	other.post(path, file).Want("code=conflict")
	other.post(path, `{"name":"big","sizeBytes":1,"sha256":"`+strings.Repeat("0", 64)+`"}`).Want("code=conflict")
	holder.about(claim, "report", `"output":{}`)
	holder.post(path, file).Want("code=conflict")
}
