package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// jobs drive the examples that need more than a caller and GitHub. Each kills the hub part-way.
var jobs = []struct {
	example string
	do      func(*testing.T, *world)
}{
	{"fix-bug", fixBug}, {"review-files", reviewFiles}, {"sort-tickets", sortTickets}, {"deploy", deployThrice},
	{"onboarding", onboard}, {"purchase", purchase}, {"answer-ticket", drainQueue}, {"send-invoice", mendPath},
}

// isJob reports whether TestJobsSurviveAKill runs an example.
func isJob(example string) bool {
	for _, job := range jobs {
		if job.example == example {
			return true
		}
	}
	return example == "open-account"
}

func TestJobsSurviveAKill(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		w := newWorld(t, way)
		for _, job := range jobs {
			t.Run(job.example, func(t *testing.T) {
				defer w.written()
				job.do(t, w)
				w.wrote(t)
			})
		}
	})
}

func fixBug(t *testing.T, w *world) {
	const failure, comment = "TestTotal is a cent off", "Round in one place only."
	w.serve("POST /test-runs", `200 {"passed":false,"log":"`+failure+`"}`, `200 {"passed":true}`)
	w.serve("PUT /repos/example/ledger/pulls/1/merge", `200 {"merged":true}`)
	w.install(t, "fix-bug")

	reply := start(t, w, "fix-bug", `{"owner":"example","repo":"ledger","bug":"Totals are off."}`)
	reply = w.until(t, reply, "next_actions.0.feedback")
	contains(t, reply.Get("next_actions.0.prompt").Str, failure)
	w.Crash(t)
	reply = w.until(t, reply, "gate")
	w.Crash(t)
	reply = w.Call(t, "submit_human_response", fmt.Sprintf(`{"run_id":%s,"gate_id":%s,"choice":"request_changes","comment":%q}`,
		reply.Get("run_id").Raw, reply.Get("gate.gate_id").Raw, comment))
	w.Crash(t)
	contains(t, w.agent.Finish(t, reply).Shown(), comment)

	commit := strings.Repeat("0", 40)
	tested := fmt.Sprintf(`POST /test-runs {"repo":"ledger","commit":%q}`, commit)
	w.wrote(t, tested, tested, tested, fmt.Sprintf(`PUT /repos/example/ledger/pulls/1/merge {"sha":%q}`, commit))
}

func reviewFiles(t *testing.T, w *world) {
	files := []string{`{"filename":"old.go","status":"removed"}`, `{"filename":"logo.png","status":"added"}`}
	for i := range 9 {
		files = append(files, fmt.Sprintf(`{"filename":"file%d.go","status":"modified","patch":"+line %[1]d"}`, i))
	}
	w.serveList("GET /repos/example/ledger/pulls/7/files", files, 4)
	w.install(t, "review-files")

	reply := start(t, w, "review-files", `{"owner":"example","repo":"ledger","pull":7}`)
	reply = w.until(t, reply, "next_actions.0.instruction.call_with.item")
	reply = step(t, w.agent, step(t, w.agent, reply))
	w.Crash(t)
	transcript := w.agent.Finish(t, reply)
	contains(t, transcript.Shown(), "+line 8", "from 10 files")
	if found := strings.Count(transcript.Shown(), "• "+rig.Prose); found != 10 {
		t.Errorf("%d findings were summed up, want 10", found)
	}

	artifacts := w.Call(t, "get_run_artifacts", fmt.Sprintf(`{"runId":%q}`, transcript.RunID()))
	expect(t, artifacts, "artifacts.#.name", `["review-7.md"]`)
	expect(t, w.Call(t, "download_artifact", `{"artifactId":`+artifacts.Get("artifacts.0.id").Raw+`}`), "content", rig.Prose)
}

// sortTickets kills the hub half-way, while the model has its 20 open tickets wait. With waitOutLeases the
// kill cuts off those 20 calls instead.
func sortTickets(t *testing.T, w *world) {
	var (
		tickets, moves  []string
		mu              sync.Mutex
		answered        = map[int]int{}
		turnedAway      int
		stalled, killed = make(chan struct{}), make(chan struct{})
	)
	queue := func(id int) string { return []string{"billing", "bugs", "sales"}[id%3] }
	declined := func(id int) bool { return id%100 == 7 }
	for id := range w.tickets {
		tickets = append(tickets, fmt.Sprintf(`{"id":%d,"text":"Ticket %[1]d."}`, id))
		if !declined(id) {
			moves = append(moves, fmt.Sprintf(`{"id":%d,"queue":%q}`, id, queue(id)))
		}
	}
	w.serveList("GET /tickets", tickets, 100)
	w.serve("PATCH /tickets", "200 {}")
	number := regexp.MustCompile(`Ticket (\d+)\.`)
	w.model.Respond(func(r modeltest.Request) modeltest.Turn {
		id, _ := strconv.Atoi(number.FindStringSubmatch(r.Body.Raw)[1])
		mu.Lock()
		if id < w.tickets/2 || turnedAway == 20 {
			defer mu.Unlock()
			answered[id]++
			return modeltest.Turn{Text: fmt.Sprintf(`{"queue":%q}`, queue(id)), Declined: declined(id)}
		}
		if turnedAway++; turnedAway == 20 {
			close(stalled)
		}
		mu.Unlock()
		if waitOutLeases {
			select {
			case <-killed:
			case <-t.Context().Done():
			}
		}
		return modeltest.Turn{Trouble: modeltest.RateLimited, RetryAfter: 3}
	})
	w.install(t, "sort-tickets", "llm_timeout_seconds: 60", "llm_timeout_seconds: 10")

	// The processes read the system's clock, so the night is two seconds away.
	night := stamp.Now().Add(2 * time.Second)
	created := w.Call(t, "create_schedule", fmt.Sprintf(`{"name":"Sort tickets","workflow":"sort-tickets","runAt":%q}`, night))
	expect(t, created, "schedule.state", "enabled")
	time.Sleep(time.Until(night.Std()))
	w.Tick(t)
	await(t, stalled, "the twentieth open ticket")
	runID := w.Call(t, "list_runs", `{"workflow":"sort-tickets"}`).Get("runs.0.id").Str
	if !waitOutLeases {
		w.watch(t, runID, "get_run_events", "the twentieth setback", func(reply gjson.Result) bool {
			var setbacks int64
			for _, count := range reply.Get("events.#.data.setbacks").Array() {
				setbacks += count.Int()
			}
			return setbacks >= 20
		})
	}
	w.Crash(t)
	close(killed)
	w.ends(t, runID, "succeeded")

	mu.Lock()
	defer mu.Unlock()
	for id := range w.tickets {
		if answered[id] != 1 {
			t.Errorf("the model answered ticket %d %d times", id, answered[id])
		}
	}
	var want []string
	for batch := range slices.Chunk(moves, 100) {
		want = append(want, `PATCH /tickets {"tickets":[`+strings.Join(batch, ",")+`]}`)
	}
	w.wrote(t, want...)
}

// deployThrice has a deploy to staging roll back, a second wait behind it and stay, and one to production go by.
func deployThrice(t *testing.T, w *world) {
	w.serve("POST /builds", "202 {}")
	w.serve("POST /environments/{env}/releases", `201 {"id":41}`, `201 {"id":42}`)
	w.serve("GET /environments/staging/health", "503 {}", "503 {}", "503 {}", "200 {}")
	w.serve("DELETE /environments/staging/releases/41", "204")
	w.Call(t, "set_var", `{"key":"soak_seconds","value":2}`)
	w.install(t, "deploy", "max: 5, delay_seconds: 30", "max: 2, delay_seconds: 1")

	deploy := func(env, commit string) string {
		return w.launch(t, "deploy", fmt.Sprintf(`{"env":%q,"commit":%q}`, env, commit))
	}
	// building expects a run's build to be the one write among others, and gives the path of its callback.
	building := func(runID, commit string, others ...string) string {
		t.Helper()
		w.reach(t, runID, "run.waitingFor", "event")
		writes := w.written()
		if len(writes) != len(others)+1 || !slices.Equal(writes[:len(others)], others) {
			t.Fatalf("the services got %q, want %q and then a build", writes, others)
		}
		build := gjson.Parse(strings.TrimPrefix(writes[len(others)], "POST /builds "))
		expect(t, build, "commit", commit)
		address, err := url.Parse(build.Get("notify").Str)
		must(t, err)
		return address.Path
	}
	report := func(path, body, want string) {
		t.Helper()
		expect(t, gjson.Parse(w.As("").HTTP(t, http.MethodPost, path, body).Body), "status", want)
	}

	first := deploy("staging", "bad")
	callback := building(first, "bad")
	second := deploy("staging", "good")
	w.reach(t, second, "run.waitingFor", "concurrency")
	elsewhere := deploy("production", "broken")
	report(building(elsewhere, "broken"), `{"status":"failed"}`, "accepted")
	w.ends(t, elsewhere, "blocked_by_gate")

	w.Crash(t)
	report(callback, `{"status":"passed","image":"bad:1"}`, "accepted")
	w.reach(t, first, "run.waitingFor", "timer")
	w.Crash(t)
	report(callback, `{"status":"passed","image":"bad:2"}`, "deduplicated")
	w.ends(t, first, "failed")

	callback = building(second, "good", `POST /environments/staging/releases {"image":"bad:1"}`, "DELETE /environments/staging/releases/41")
	report(callback, `{"status":"passed","image":"good:1"}`, "accepted")
	w.ends(t, second, "succeeded")
	w.wrote(t, `POST /environments/staging/releases {"image":"good:1"}`)
}

func onboard(t *testing.T, w *world) {
	var want []string
	for _, system := range []string{"chat", "wiki", "mail"} {
		route := "POST /systems/" + system + "/accounts"
		w.serve(route, `201 {"login":"new-`+system+`"}`)
		want = append(want, route+` {"email":"new@example.com","role":"reader"}`)
	}
	w.serve("POST /messages", "202 {}")
	w.install(t, "onboarding")
	w.install(t, "open-account")

	first := start(t, w, "onboarding", `{"email":"new@example.com","job":"Support","systems":["chat","wiki","mail"]}`)
	parent := first.Get("run_id").Str
	reply := w.until(t, first, "next_actions.0.input_schema")
	child := reply.Get("next_actions.0.instruction.call_with.run_id").Str
	reply = step(t, w.agent, reply)
	w.ends(t, child, "succeeded")
	w.Crash(t)
	w.agent.Finish(t, reply)

	// The agent stops at the first reply that offers nothing, which must be the parent's end.
	status := w.Call(t, "get_run_status", fmt.Sprintf(`{"runId":%q}`, parent))
	expect(t, status, "run.status", "succeeded")
	expect(t, status, "run.output.accounts.#.login", `["new-chat","new-wiki","new-mail"]`)
	expect(t, w.Call(t, "list_runs", fmt.Sprintf(`{"parent":%q}`, parent)), "runs.#.status", `["succeeded","succeeded","succeeded"]`)
	w.wrote(t, append(want,
		`POST /messages {"to":"new@example.com","text":"Welcome! Your logins: new-chat on chat, new-wiki on wiki, new-mail on mail"}`)...)
}

func purchase(t *testing.T, w *world) {
	w.serve("POST /orders", "201 {}")
	w.install(t, "purchase")
	runID := w.launch(t, "purchase", `{"supplier":"Example Paper","amount":1200}`)
	w.reach(t, runID, "run.status", "waiting_approval")
	cards := w.Call(t, "list_pending_approvals", nil)
	expect(t, cards, "approvals.#", "2")
	approve := func(step, more string) gjson.Result {
		id := cards.Get(`approvals.#(step=="` + step + `").id`).Str
		return w.Call(t, "approve_run", fmt.Sprintf(`{"approvalId":%q,"idempotencyKey":"%s-%d"%s}`, id, step, len(more), more))
	}

	contains(t, approve("finance", "").Get("error").Str, "cost_centre")
	approve("finance", `,"values":{"cost_centre":"research"},"output":{"supplier":"Example Paper","amount":900.50}`)
	w.Crash(t)
	expect(t, w.Call(t, "list_pending_approvals", nil), "approvals.#.step", `["legal"]`)
	w.wrote(t)
	approve("legal", "")
	w.ends(t, runID, "succeeded")
	w.wrote(t, `POST /orders {"supplier":"Example Paper","amount":900.50,"cost_centre":"research"}`)
}

func drainQueue(t *testing.T, w *world) {
	const secret, queued = "the-secret-of-the-helpdesk", 6
	storeSecret(t, w, "HELPDESK_WEBHOOK_SECRET", secret)
	w.serve("POST /tickets/{id}/drafts", "201 {}")
	w.install(t, "answer-ticket")
	deliver := func(id int) gjson.Result {
		body := fmt.Sprintf(`{"id":%d,"text":"Question %[1]d"}`, id)
		return gjson.Parse(w.As("").HTTP(t, http.MethodPost, "/webhooks/answer-ticket", body, "X-Webhook-Secret", secret).Body)
	}
	var runs, want []string
	for id := 1; id <= queued; id++ {
		runs = append(runs, deliver(id).Get("run_id").Str)
		want = append(want, fmt.Sprintf(`POST /tickets/%d/drafts {"text":"Open Billing."}`, id))
	}
	w.reach(t, runs[queued-1], "run.waitingFor", "pool")

	// One agent's claim outlives the process.
	claimed := w.Call(t, "next_task", nil)
	contains(t, claimed.Get("next_actions.0.prompt").Str, "Question 1")
	w.Crash(t)
	expect(t, deliver(1), "status", "deduplicated")

	var (
		agents errgroup.Group
		tasks  [3]int
	)
	for i, reply := range []gjson.Result{claimed, w.Call(t, "next_task", nil), w.Call(t, "next_task", nil)} {
		agents.Go(func() (err error) {
			tasks[i], err = rig.Agent{Hub: w, Answer: `{"answer":"Open Billing."}`}.Drain(t.Context(), reply)
			return err
		})
	}
	must(t, agents.Wait())
	if tasks[0]+tasks[1]+tasks[2] != queued {
		t.Errorf("the agents got %v tasks, want %d in all", tasks, queued)
	}
	for _, runID := range runs {
		w.ends(t, runID, "succeeded")
	}
	w.wrote(t, want...)
}

func mendPath(t *testing.T, w *world) {
	w.serve("POST /invoices", `201 {"id":17}`)
	w.serve("POST /invoices/17/send", "202 {}")
	w.install(t, "send-invoice")
	runID := w.launch(t, "send-invoice", `{"customer":"Example Paper","amount":40}`)
	contains(t, w.ends(t, runID, "failed").Raw, "404")
	w.wrote(t, `POST /invoices {"customer":"Example Paper","amount":40}`, "POST /invoice/17/send")

	w.install(t, "send-invoice", `"/invoice/`, `"/invoices/`)
	w.Crash(t)
	retry := w.Call(t, "retry_run", fmt.Sprintf(`{"runId":%q,"version":"current"}`, runID))
	w.ends(t, retry.Get("run.id").Str, "succeeded")
	w.wrote(t, "POST /invoices/17/send")
}
