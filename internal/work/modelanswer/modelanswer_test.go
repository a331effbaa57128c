package modelanswer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/internal/work/modelanswer"
)

const (
	essay = `
id: essay
name: Essay
version: 1
steps:
  draft:
    description: Write a draft
    execution: agent
    prompt: "Write about {{ run.params.topic }}."
    output_schema: {type: object, required: [text], properties: {text: {type: string}}}
    validation_exhaustion: {threshold: 4}
  rate: {description: Rate the draft, execution: agent, depends_on: [draft]}
`
	gated = "id: gated\nname: Gated\nversion: 1\nsteps:\n  draft: {description: Write, execution: agent, trust: human_confirmed}\n"
	draft = `{"text":"Bees dance."}`
	stars = `{"stars":4}`
)

type hub struct {
	*testkit.Hub
	t     *testing.T
	model *modeltest.Server
}

func start(t *testing.T, provider string, settings ...string) *hub {
	h := &hub{t: t, model: modeltest.New(t)}
	h.Hub = testkit.New(t, testkit.WithWorker(), testkit.WithSettings(h.model.Env(provider)...), testkit.WithSettings(settings...))
	h.Register(t, essay)
	return h
}

func each(t *testing.T, test func(t *testing.T, h *hub), settings ...string) {
	modeltest.SetAWSIdentity(t)
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) { test(t, start(t, provider, settings...)) })
	}
}

// run starts an essay. more is further arguments, each after a comma.
func (h *hub) run(more string) (id string) {
	h.t.Helper()
	reply := h.Do(h.t, "run_workflow", `{"id":"essay","input":{"topic":"bees"}%s}`, more)
	if id = reply.Get("run.id").Str; id == "" {
		h.t.Fatal(reply.Raw)
	}
	return id
}

func (h *hub) read(tool, id string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, tool, `{"runId":%q}`, id)
}

// settle waits until the run ends or needs someone.
func (h *hub) settle(id string) testkit.Reply {
	h.t.Helper()
	h.read("wait_for_run", id)
	return h.read("get_run_status", id)
}

func TestRefusedAnswersGoBackUntilTheRunEnds(t *testing.T) {
	each(t, func(t *testing.T, h *hub) {
		h.model.Script(modeltest.Turn{Text: `{"text":"Bees`, CutOff: true})
		h.model.Answer("Gladly!", `{"text":1}`, "```json\n"+draft+"\n```", stars)
		id := h.run("")
		h.settle(id).Want("run.status=succeeded", "run.output.draft="+draft, "run.output.rate="+stars,
			"run.usage.calls=5", "run.usage.totalTokens=600", "run.usage.costMicros=3000", "run.usage.byModel.test-model.calls=5")
		h.read("verify_run", id).Want("valid=true")
		sent := h.model.Requests()
		testkit.Contains(t, sent[0].System, `"required":["text"]`)
		testkit.Contains(t, sent[0].Messages[0].Text, "Write a draft", "Write about bees.")
		testkit.Contains(t, sent[1].Messages[2].Text, "cut off at its limit of 8192 tokens")
		testkit.Contains(t, fmt.Sprint(sent[2].Messages[1:]), "{assistant Gladly!}", "one JSON object")
		testkit.Contains(t, fmt.Sprint(sent[3].Messages[1:]), `{"text":1}`, "/text must be string")
		testkit.Contains(t, sent[4].Messages[0].Text, `{"topic":"bees"}`, draft)
	}, "STEPWELL_MODEL_PRICE=3,15")
}

func TestAModelThatNeverFitsFailsTheStep(t *testing.T) {
	h := start(t, "openai")
	h.model.Respond(func(modeltest.Request) modeltest.Turn { return modeltest.Turn{CutOff: true} })
	status := h.settle(h.run(""))
	status.Want("run.status=invalid_output", "run.usage.calls=4", "run.usage.unpricedCalls=4")
	testkit.Contains(t, status.Raw, "cut off")
}

func TestAModelNeverAnswersAGate(t *testing.T) {
	h := start(t, "anthropic")
	h.Register(t, gated)
	h.model.Answer(`{"choice":"approve"}`)
	id := h.Do(t, "run_workflow", `{"id":"gated","idempotencyKey":"only-one"}`).Get("run.id").Str
	h.settle(id).Want("run.status=waiting_approval", "waitingFor=person", "approvals.0.status=pending", "run.usage.calls=1")
}

func TestAttendedRunsAndRunnersRunsAreLeftAlone(t *testing.T) {
	h := start(t, "anthropic")
	h.Do(t, "start_run", `{"workflow_id":"essay","params":{"topic":"bees"}}`).Want("next_actions.0.instruction.params.command=draft")
	for _, req := range []string{`"executionMode":"remote"`, `"runnerLocation":"lab"`} {
		reply := h.Do(t, "preflight_workflow", `{"id":"essay","budget":{"maxCostMicros":5},`+req+`}`)
		if testkit.Contains(t, reply.Raw, `"checks"`); strings.Contains(reply.Raw, "STEPWELL_MODEL_PRICE") {
			t.Errorf("the model would take a run with %s", req)
		}
	}
	h.Do(t, "create_schedule", `{"name":"n","workflow":"essay","cron":"@daily"}`).Want("schedule.state=enabled", "warnings.0=")
}

func TestABusyModelIsAskedAgainAfterItsWait(t *testing.T) {
	each(t, func(t *testing.T, h *hub) {
		h.model.Script(modeltest.Turn{Trouble: modeltest.RateLimited, RetryAfter: 600}, modeltest.Turn{Trouble: modeltest.Overloaded})
		h.model.Answer(draft, stars)
		id := h.run("")
		for n, wait := range []time.Duration{600 * time.Second, 20 * time.Second} {
			failure := h.failures(id, n+1)
			if got := failure.Get("data.retryAt").Time().Sub(failure.Get("createdAt").Time()); got != wait {
				t.Fatalf("the wait is %s, want %s, in %s", got, wait, failure.Raw)
			}
			h.Clock.Advance(wait + time.Minute)
			h.Tick(t)
		}
		h.settle(id).Want("run.status=succeeded", "run.usage.calls=2")
	})
}

// failures waits for the run's nth attempt that is put off, and returns its event.
func (h *hub) failures(id string, n int) testkit.Reply {
	h.t.Helper()
	for range 10 {
		status := h.read("get_run_status", id)
		if found := status.Get("events.#(data.retryAt)#").Array(); len(found) >= n {
			return found[n-1]
		}
		h.Do(h.t, "wait_for_run", `{"runId":%q,"since":%s}`, id, status.Get("logSummary.lastEventAt").Raw)
	}
	h.t.Fatalf("attempt %d was never put off", n)
	return testkit.Reply{}
}

func TestExhaustedCreditPausesTheRun(t *testing.T) {
	each(t, func(t *testing.T, h *hub) {
		h.model.Script(modeltest.Turn{Trouble: modeltest.NoQuota}, modeltest.Turn{Trouble: modeltest.NoCredit})
		h.model.Answer(draft, stars)
		id, second := h.run(""), "credits_exhausted"
		if h.Settings.Model.Provider == "bedrock" {
			second = "quota_exhausted"
		}
		for _, reason := range []string{"quota_exhausted", second} {
			h.settle(id).Want("run.status=paused", "run.pause.reason="+reason)
			h.read("resume_run", id)
		}
		h.settle(id).Want("run.status=succeeded")
	})
}

func TestABadKeyIsNamedAndNeverShown(t *testing.T) {
	const wrong = "sk-a-key-that-was-revoked"
	for _, provider := range []string{"anthropic", "openai"} {
		name := modeltest.KeyName(provider)
		h := start(t, provider, name+"="+wrong)
		id := h.run("")
		status := h.settle(id)
		status.Want("run.status=failed")
		testkit.Contains(t, status.Raw, "Check the secret "+name, "[redacted:secret]")
		if all := status.Raw + h.read("get_run_logs", id).Raw + h.read("get_run_diagnostics", id).Raw; strings.Contains(all, wrong) {
			t.Errorf("the key is in %s", all)
		}
		h.Do(t, "set_secret", `{"key":%q,"value":%q}`, name, modeltest.Key)
		h.model.Answer(draft, stars)
		h.settle(h.run("")).Want("run.status=succeeded")
	}
}

func TestAMissingKeyBlocksARunOrPausesIt(t *testing.T) {
	// Without a worker, nothing can call the provider's own address.
	h := testkit.New(t, testkit.WithSettings("STEPWELL_MODEL=anthropic:claude-haiku-4-5"))
	h.Register(t, essay)
	testkit.Contains(t, h.Do(t, "preflight_workflow", `{"id":"essay"}`).Raw, "missing_secret", "ANTHROPIC_API_KEY")

	h.Do(t, "set_secret", `{"key":"ANTHROPIC_API_KEY","value":"about-to-be-deleted"}`)
	id := h.Do(t, "run_workflow", `{"id":"essay","idempotencyKey":"only-one"}`).Get("run.id").Str
	h.Do(t, "delete_secret", `{"key":"ANTHROPIC_API_KEY"}`)
	if err := h.Runs.Drive(t.Context(), id, modelanswer.Performer{Service: h.Answers}); err != nil {
		t.Fatal(err)
	}
	h.Do(t, "get_run_status", `{"runId":%q}`, id).Want("run.status=paused", "run.pause.reason=key_missing")
}

func TestABudgetCapsAnswersAndEndsTheRun(t *testing.T) {
	for budget, caps := range map[string]string{`{"maxTokens":200}`: "[200 80]", `{"maxCostMicros":900}`: "[60 20]"} {
		h := start(t, "openai", "STEPWELL_MODEL_PRICE=3,15")
		h.model.Answer("{}", draft)
		id := h.run(`,"budget":` + budget)
		status := h.settle(id)
		status.Want("run.status=budget_exceeded", "budgetStop.stopped=true", "budgetStop.budget="+budget, "run.budgetStatus.nearLimit=true")
		if n := len(status.Get(`events.#(type=="run.budget.exceeded")#`).Array()); n != 1 {
			t.Errorf("the event came %d times", n)
		}
		h.read("get_run_handoff", id).Want("usage.totalTokens=240", "budgetStop.stopped=true", "budgetStatus.costMicrosUsed=1200")
		if sent := h.model.Requests(); len(sent) != 2 || fmt.Sprint([]int64{sent[0].MaxTokens, sent[1].MaxTokens}) != caps {
			t.Errorf("with %s, sent %+v", budget, sent)
		}
	}
}

func TestACostBudgetNeedsAPrice(t *testing.T) {
	h := start(t, "openai")
	const input = `{"budget":{"maxCostMicros":900}}`
	testkit.Contains(t, h.Do(t, "run_workflow", `{"id":"essay","idempotencyKey":"only-one","input":`+input+`}`).Raw, "budget_invalid", "STEPWELL_MODEL_PRICE")

	// A schedule's run has no preflight.
	schedule := h.Do(t, "create_schedule", `{"name":"n","workflow":"essay","cron":"@hourly","input":`+input+`}`)
	schedule.Want("schedule.state=enabled")
	h.Clock.Advance(time.Hour)
	h.Tick(t)
	status := h.settle(h.Do(t, "list_runs", nil).Get("runs.0.id").Str)
	status.Want("run.status=failed")
	testkit.Contains(t, status.Raw, "STEPWELL_MODEL_PRICE")
}

func TestUsageIsSummedByDay(t *testing.T) {
	const together = 24
	h := start(t, "anthropic", "STEPWELL_MODEL_PRICE=1,5")
	h.model.Respond(func(modeltest.Request) modeltest.Turn { return modeltest.Turn{Text: draft} })
	first := h.run(`,"budget":{"maxTokens":1000}`)
	h.settle(first)
	h.read("get_run_usage", first).Want("usage.totalTokens=240", "usage.byProvider.anthropic.costMicros=400",
		"budgetStatus.tokensRemaining=760", "budgetStatus.percentUsed=24", "budgetStatus.nearLimit=false", "budgetStop=")

	h.Clock.Advance(48 * time.Hour)
	var ids []string
	for range together {
		ids = append(ids, h.run(""))
	}
	for _, id := range ids {
		h.settle(id).Want("run.status=succeeded")
	}
	h.Do(t, "get_usage_summary", nil).Want("days=30", "usage.calls=50", "usage.costMicros=10000", "byWorkflow.essay.totalTokens=6000", "byDay.#.calls=[2,48]")
	h.Do(t, "get_usage_summary", `{"days":2}`).Want("usage.byModel.test-model.calls=48")
	h.Do(t, "get_dashboard", nil).Want("stats.usage.calls=50")
}

func TestAModelThatDeclinesIsAskedOnce(t *testing.T) {
	declines := func(t *testing.T, h *hub, turn modeltest.Turn) {
		h.model.Script(turn)
		status := h.settle(h.run(""))
		status.Want("run.status=failed", "run.usage.calls=1")
		testkit.Contains(t, status.Raw, "declined", "Not this.")
	}
	each(t, func(t *testing.T, h *hub) { declines(t, h, modeltest.Turn{Text: "Not this.", Declined: true}) })
	h := start(t, "openai")
	declines(t, h, modeltest.Turn{Message: `"content":null,"refusal":"Not this."`})
	declines(t, h, modeltest.Turn{Message: `"content":[{"type":"refusal","refusal":"Not this."}]`})
}

func TestContentInParts(t *testing.T) {
	h := start(t, "openai")
	h.model.Script(modeltest.Turn{Message: `"content":[{"type":"thinking","text":"Hm."},{"type":"text","text":"{\"text\":"},{"type":"text","text":"\"Bees dance.\"}"}]`})
	h.model.Answer(stars)
	h.settle(h.run("")).Want("run.output.draft="+draft, "run.usage.calls=2")
}
