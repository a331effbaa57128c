package dispatch_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub has a workflow whose agent step is offered without a worker's help.
type hub struct {
	*testkit.Hub
	t     *testing.T
	clock *testkit.Clock
	meter *storetest.Meter
}

func newHub(t *testing.T) *hub {
	h := &hub{t: t, clock: testkit.NewClock()}
	h.Hub = testkit.Start(t, testkit.WithClock(h.clock), testkit.WithoutWorker(), testkit.WithManualScheduler(), testkit.WithBackend(func(b store.Backend) store.Backend {
		h.meter = storetest.NewMeter(b)
		return h.meter
	}))
	h.Register(t, "id: w\nname: W\nversion: 1\nsecrets: [KEY]\nsteps:\n  think: {description: Think., execution: agent}\n")
	h.Call(t, "set_secret", `{"key":"KEY","value":"a-private-wombat"}`)
	return h
}

func (h *hub) start(options string) string {
	h.clock.Advance(time.Millisecond)
	return h.Call(h.t, "run_workflow", fmt.Sprintf(`{"id":"w","idempotencyKey":%q,%s}`, uuid.NewString(), options)).Get("run.id").Str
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

func (r *runner) post(path, body string, header ...string) gjson.Result {
	_, reply := r.REST(r.t, r.token, "POST", "/api"+path, body, header...)
	return reply
}

// poll holds the claims of the given replies.
func (r *runner) poll(held ...gjson.Result) gjson.Result {
	var refs []string
	for _, reply := range held {
		refs = append(refs, reply.Get("claim.{runId,claimId}").Raw)
	}
	return r.post("/runners/"+r.id+"/heartbeat", fmt.Sprintf(`{"session":%q,"held":[%s]}`, r.session, strings.Join(refs, ",")))
}

func (r *runner) about(polled gjson.Result, what, fields string) gjson.Result {
	return r.post("/runs/"+polled.Get("claim.runId").Str+"/"+what, fmt.Sprintf(`{"claimId":%s,%s}`, polled.Get("claim.claimId").Raw, fields))
}

func expect(t *testing.T, reply gjson.Result, path, want string) {
	t.Helper()
	if got := reply.Get(path).String(); got != want {
		t.Fatalf("%s is %q, want %q, in %.1500s", path, got, want, reply.Raw)
	}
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
	expect(t, first, "claim.runId", ids[0])
	expect(t, second, "claim.runId", ids[1])
	expect(t, r.poll(first, second), "claim", "")
	expect(t, h.Call(t, "list_runs", nil), "pool.[totalActive,availableSlots,onlineRunners]", "[2,1,2]")
	expect(t, r.about(first, "report", `"output":{}`), "accepted", "true")
	expect(t, r.poll(second), "claim.runId", ids[2])
}

func TestAClaimThatNeverArrivedIsHandedOutAgainButNeverReplayed(t *testing.T) {
	h := newHub(t)
	r := h.runner(`"capacity":1`)
	h.start(`"input":{}`)
	keyed := func() gjson.Result {
		return r.post("/runners/"+r.id+"/heartbeat", fmt.Sprintf(`{"session":%q}`, r.session), "Idempotency-Key", "k")
	}
	first := keyed()
	expect(t, first, "claim.secretEnv", `{"KEY":"a-private-wombat"}`)
	expect(t, keyed(), "claim", "")
	expect(t, r.poll(), "claim.claimId", first.Get("claim.claimId").Str)

	// A new process may be the old one's restart, which had begun the task.
	session := r.post("/runners/register", `{"name":"r","agent":true}`).Get("session").Str
	expect(t, r.poll(), "code", protocol.CodeReplaced)
	r.session = session
	expect(t, r.poll(), "claim", "")
}

func TestOnlyTheHolderSpeaksForAClaim(t *testing.T) {
	h := newHub(t)
	r, other := h.runner(`"capacity":1`), h.runner(`"capacity":1`)
	id := h.start(`"input":{}`)
	claim := r.poll()
	for what, fields := range map[string]string{"events": `"lines":["x"]`, "usage": `"totalTokens":1`, "report": `"output":{}`} {
		expect(t, other.about(claim, what, fields), "status", "403")
	}
	expect(t, other.poll(claim), "lost.#", "1")
	other.id, other.session = r.id, r.session
	expect(t, other.poll(), "code", protocol.CodeUnknown)
	h.Call(t, "cancel_run", fmt.Sprintf(`{"runId":%q}`, id))
	expect(t, r.poll(claim), "cancelled.0.runId", id)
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
		page := h.Call(t, "get_run_logs", fmt.Sprintf(`{"runId":%q,"limit":1,"cursor":%q}`, id, cursor))
		text, cursor = text+page.Get("text").Str, page.Get("nextCursor").Str
	}
	if len(text) > 1<<20 || strings.Count(text, "think: it is [redacted:secret] [forged]") != 1 || strings.Count(text, "log is full") != 1 {
		t.Errorf("the log has %d bytes: %s", len(text), strings.ReplaceAll(text, "x", ""))
	}
}

func TestIdleCostThenOfflineThenStale(t *testing.T) {
	h := newHub(t)
	r := h.runner(`"tags":["local"]`)
	h.meter.Take()
	const polls = 60
	for range polls {
		h.clock.Advance(protocol.IdlePoll)
		expect(t, r.poll(), "@this", "{}")
	}
	// A token's use is noted now and then.
	if used := h.meter.Take(); used.ReadUnits > 3*polls+2 || used.WriteUnits > polls/2+2 {
		t.Errorf("%d idle polls used %+v", polls, used)
	}
	preflight := func(input string) gjson.Result {
		return h.Call(t, "preflight_workflow", `{"id":"w","executionMode":"local","input":{"title":"T"`+input+`}}`).Get("negotiation.[blockers.#.code,warnings.#.code]")
	}
	expect(t, preflight(""), "@this", `[[],[]]`)
	expect(t, preflight(`,"repo":"typo"`), "@this", `[[],["repo_unknown"]]`)
	expect(t, preflight(`,"repoDir":"../up"`), "@this", `[["repo_dir_invalid"],[]]`)
	h.clock.Advance(31 * time.Second)
	expect(t, preflight(""), "@this", `[[],["runners_offline"]]`)
	h.clock.Advance(24 * time.Hour)
	expect(t, h.Call(t, "list_runners", nil), "runners", "[]")
	expect(t, preflight(""), "@this", `[["no_matching_runner"],[]]`)
}

func TestARetryGoesOnFromTheCommitsOfTheStepsThatItKeeps(t *testing.T) {
	h := newHub(t)
	h.Register(t, "id: w\nname: W\nversion: 2\nsteps:\n  a: {description: A., execution: agent}\n  b: {description: B., execution: agent, depends_on: [a]}\n")
	r := h.runner(`"repos":[{"name":"ledger"}]`)
	id := h.start(`"input":{"repo":"ledger"}`)
	for _, digit := range []string{"a", "b"} {
		expect(t, r.about(r.poll(), "report", fmt.Sprintf(`"commit":%q`, strings.Repeat(digit, 40))), "accepted", "true")
	}
	h.Call(t, "retry_run", fmt.Sprintf(`{"runId":%q,"fromStep":"b"}`, id))
	expect(t, r.poll(), "claim.revision.commit", strings.Repeat("a", 40))
}

func TestAHookDisabledWhileItWaitsForARunnerIsNotHandedOut(t *testing.T) {
	h := newHub(t)
	hook := `{"hook":{"slug":"push","name":"Push","kind":"custom-script","config":{"command":"/bin/true"},"enabled":%t}}`
	h.Call(t, "upsert_hook", fmt.Sprintf(hook, true))
	h.Call(t, "update_workflow", `{"id":"w","workflow":{"workflow":{"hooks":{"allowedProfiles":["push"]}}}}`)
	id := h.start(`"input":{"postRunHooks":["push"]}`)
	expect(t, h.Call(t, "execute_step", fmt.Sprintf(`{"run_id":%q,"command":"think"}`, id)), "run_phase", "completed")
	if err := workers.Finish(t.Context(), h.App); err != nil {
		t.Fatal(err)
	}
	h.Call(t, "upsert_hook", fmt.Sprintf(hook, false))
	expect(t, h.runner(`"hooks":["custom-script"]`).poll(), "claim", "")
	expect(t, h.Call(t, "get_run_status", fmt.Sprintf(`{"runId":%q}`, id)), "run.deliveries.0.status", "hook_blocked")
}

func TestARunnerAddsFilesOnlyWhileItHoldsATaskOfTheRun(t *testing.T) {
	h := newHub(t)
	holder, other := h.runner(`"capacity":1`), h.runner(`"capacity":1`)
	path := "/runs/" + h.start(`"input":{}`) + "/artifacts"
	const file = `{"name":"a.txt","content":"A."}`
	expect(t, holder.post(path, file), "code", "conflict")
	claim := holder.poll()
	expect(t, holder.post(path, file), "artifact.name", "a.txt")
	expect(t, other.post(path, file), "code", "conflict")
	expect(t, other.post(path, `{"name":"big","sizeBytes":1,"sha256":"`+strings.Repeat("0", 64)+`"}`), "code", "conflict")
	holder.about(claim, "report", `"output":{}`)
	expect(t, holder.post(path, file), "code", "conflict")
}
