package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// List prices in us-east-1, in dollars a million, with no free tier.
const (
	gatewayPrice  = 1.0
	invokePrice   = 0.20
	gbSecondPrice = 13.33
	writePrice    = 0.625
	readPrice     = 0.125
	queuePrice    = 0.40
	schedulePrice = 1.0
	logKBPrice    = 0.50
	// alarmPrice is for one alarm and one month.
	alarmPrice = 0.10
)

// What cannot be counted off AWS is assumed, on the dear side.
const (
	apiGBSeconds       = 0.050 * 0.5
	workerGBSeconds    = 0.500 * 0.5
	schedulerGBSeconds = 0.200 * 0.25
	logKBPerInvocation = 1
	// Lambda keeps five long polls of 20 s open on an idle queue.
	pollsPerMinute  = 5 * 3
	minutesPerMonth = 43_800
)

// bill is what one job asks of AWS. The built functions make the requests. The
// emulator reports no capacity, so units come from the same job on a metered hub.
type bill struct {
	calls, wakeUps, ticks int
	requests              map[string]int
	units                 storetest.Usage
}

// perMillion is the price of a million such jobs.
func (b bill) perMillion(t *testing.T) float64 {
	t.Helper()
	for operation := range b.requests {
		if !strings.Contains(" GetItem BatchGetItem Query PutItem TransactWriteItems SendMessage ", " "+operation+" ") {
			t.Errorf("%s has no price here", operation)
		}
	}
	calls, wakeUps, ticks := float64(b.calls), float64(b.wakeUps), float64(b.ticks)
	invocations := calls + wakeUps + ticks
	triggers := calls*gatewayPrice + ticks*schedulePrice
	lambda := invocations*invokePrice + (calls*apiGBSeconds+wakeUps*workerGBSeconds+ticks*schedulerGBSeconds)*gbSecondPrice
	table := float64(b.units.WriteUnits)*writePrice + b.units.ReadUnits*readPrice
	queue := 3 * float64(b.requests["SendMessage"]) * queuePrice // Each message is sent, received and deleted.
	logs := invocations * logKBPerInvocation * logKBPrice
	total := triggers + lambda + table + queue + logs
	t.Logf("%+v", b)
	t.Logf("a million: gateway or schedule $%.2f, Lambda $%.2f, DynamoDB $%.2f, SQS $%.2f, logs $%.2f, in all $%.2f", triggers, lambda, table, queue, logs, total)
	return total
}

// warmRequests counts the functions' AWS requests in the second of two jobs.
func warmRequests(hub *rig.LambdaHub, job func()) map[string]int {
	requests := map[string]int{}
	for _, sign := range []int{-1, 1} {
		job()
		for _, function := range []string{"api", "worker", "scheduler"} {
			for _, call := range hub.Stack.Calls(function) {
				if requests[call.Operation] += sign; requests[call.Operation] == 0 {
					delete(requests, call.Operation)
				}
			}
		}
	}
	return requests
}

// warmUnits meters the second of two jobs.
func warmUnits(meter *storetest.Meter, job func()) storetest.Usage {
	job()
	meter.Take()
	job()
	return meter.Take()
}

func TestCostOfTheReferenceRun(t *testing.T) {
	t.Parallel()
	local, agent, meter := metered(t)
	local.RegisterPath(t, referenceDir)
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	hub.Register(t, referenceDir)

	var b bill
	// Agent.Complete would add a verify_run to the bill.
	play := func(hub rig.Caller) {
		b.calls = 0
		agent := rig.Agent{Hub: hub, Answer: referenceAnswer, After: func(gjson.Result) { b.calls++ }}
		reply, err := agent.Start(t.Context(), reference, referenceParams)
		must(t, err)
		_, err = agent.Follow(t.Context(), reply)
		must(t, err)
	}
	b.units = warmUnits(meter, func() { play(agent.Hub) })
	b.requests = warmRequests(hub, func() { play(hub) })
	if price := b.perMillion(t); price > 28 {
		t.Errorf("a million runs cost $%.2f, want at most $28", price)
	}
}

func TestCostOfARunWithTwoHTTPSteps(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, referenceAnswer)
	}))
	defer service.Close()
	dir := t.TempDir()
	rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf("adapters: {api: {use: http, config: {base_url: %q}}}", service.URL))
	rig.Write(t, dir, "workflow.yaml", `
id: relay
name: Relay
version: 1
services: {api: {adapter: api}}
steps:
  read: {description: Read it., execution: auto, uses_service: api, service_method: fetch, operation: notes}
  send: {description: Send it., execution: auto, uses_service: api, service_method: create, operation: notes, depends_on: [read]}
`)
	// The caller starts the run, and reads its state once it has ended.
	relay := func(hub rig.Caller, wake func(run string)) {
		started, err := hub.Try(t.Context(), "run_workflow", fmt.Sprintf(`{"id":"relay","idempotencyKey":%q}`, rand.Text()))
		must(t, err)
		run := started.Get("run.id").Str
		wake(run)
		state, err := hub.Try(t.Context(), "get_run_state", fmt.Sprintf(`{"run_id":%q}`, run))
		must(t, err)
		expect(t, state, "run_phase", "completed")
	}
	local, agent, meter := metered(t)
	local.RegisterPath(t, dir)
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	hub.Register(t, dir)

	b := bill{calls: 2, wakeUps: 1}
	b.units = warmUnits(meter, func() {
		relay(agent.Hub, func(string) { must(t, workers.Finish(t.Context(), local.App)) })
	})
	b.requests = warmRequests(hub, func() {
		relay(hub, func(run string) {
			_, err := hub.Worker.Invoke(events.SQSEvent{Records: []events.SQSMessage{{MessageId: "1", Body: fmt.Sprintf(`{"runId":%q}`, run)}}})
			must(t, err)
		})
	})
	if sent := b.requests["SendMessage"]; sent != b.wakeUps {
		t.Errorf("the run sent %d wake-ups, want %d", sent, b.wakeUps)
	}
	if b.units.WriteUnits > 25 {
		t.Errorf("the run took %d write units, want at most 25", b.units.WriteUnits)
	}
	if price := b.perMillion(t); price > 27 {
		t.Errorf("a million runs cost $%.2f, want at most $27", price)
	}
}

func TestCostOfAnIdleMonth(t *testing.T) {
	t.Parallel()
	local, meter := spreadAndMetered(t)
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	tick := bill{ticks: 1, units: warmUnits(meter, func() { local.Tick(t) }), requests: warmRequests(hub, func() { hub.Tick(t) })}
	template, err := os.ReadFile("../../template.yaml")
	must(t, err)

	ticks := tick.perMillion(t) * minutesPerMonth / 1e6
	polls := pollsPerMinute * queuePrice * minutesPerMonth / 1e6
	alarms := float64(strings.Count(string(template), "Type: AWS::CloudWatch::Alarm\n")) * alarmPrice
	month := ticks + polls + alarms
	t.Logf("a month: ticks $%.2f, polls $%.2f, alarms $%.2f, in all $%.2f", ticks, polls, alarms, month)
	if month >= 1 {
		t.Errorf("an idle month costs $%.2f, want under $1", month)
	}
}
