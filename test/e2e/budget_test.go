package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// metered starts a hub in which only the test's own calls use the store.
func metered(t *testing.T, options ...testkit.Option) (hub *testkit.Hub, agent rig.Agent, meter *storetest.Meter) {
	hub = testkit.New(t, append(options,
		testkit.WithBackend(func(b store.Backend) store.Backend {
			meter = storetest.NewMeter(b)
			return meter
		}))...)
	return hub, rig.Agent{Hub: rig.Dial(hub.URL, testkit.OwnerToken), Answer: referenceAnswer}, meter
}

func TestBudgetOfTheReferenceRun(t *testing.T) {
	t.Parallel()
	hub, agent, meter := metered(t)
	hub.RegisterPath(t, referenceDir)
	agent.Complete(t, reference, referenceParams)
	meter.Take()

	var calls []storetest.Usage
	agent.After = func(gjson.Result) { calls = append(calls, meter.Take()) }
	transcript := agent.Complete(t, reference, referenceParams)
	if len(calls) != 4 {
		t.Fatalf("the run took %d calls, want 4", len(calls))
	}
	units := 0
	for i, usage := range calls {
		t.Logf("%-10s %+v", transcript[i].Get("command").Str, usage)
		units += usage.WriteUnits
	}
	if units > 30 {
		t.Errorf("the run took %d write units, want at most 30", units)
	}
	if u := calls[1]; u.Gets+u.Queries != 1 || u.Puts != 1 || u.Transactions != 0 {
		t.Errorf("an answer took %+v, want one read and one put", u)
	}
	if u := calls[2]; u.Gets+u.Queries != 1 || u.Puts != 0 || u.Transactions != 1 {
		t.Errorf("an answer that changes the status took %+v, want one read and one transaction", u)
	}
}

// The API function adds nothing to what the store's meter counts: no queue, no bucket.
func TestBudgetOfAWSRequests(t *testing.T) {
	t.Parallel()
	hub := rig.Lambda(t, rig.LambdaOptions{NoPump: true})
	hub.Register(t, referenceDir)
	agent := rig.Agent{Hub: hub, Answer: referenceAnswer}
	agent.Complete(t, reference, referenceParams)

	var requests []string
	seen := len(hub.Stack.Calls("api"))
	agent.After = func(gjson.Result) {
		var operations []string
		for _, call := range hub.Stack.Calls("api")[seen:] {
			operations = append(operations, call.Operation)
		}
		seen += len(operations)
		requests = append(requests, strings.Join(operations, " "))
	}
	agent.Complete(t, reference, referenceParams)
	// start_run reads the workflow and the secret store's generation.
	want := "GetItem GetItem TransactWriteItems, Query PutItem, Query TransactWriteItems, Query TransactWriteItems"
	if got := strings.Join(requests, ", "); got != want {
		t.Errorf("the four calls asked AWS for\n%s, want\n%s", got, want)
	}
}

func TestBudgetOfAColdCallOnALongRun(t *testing.T) {
	t.Parallel()
	const steps, first = 240, 200
	source := "id: long\nname: Long\nversion: 1\nsteps:\n  s0: {description: Begin., execution: agent}\n"
	for i := 1; i < steps; i++ {
		source += fmt.Sprintf("  s%d: {description: Go on., execution: agent, depends_on: [s%d]}\n", i, i-1)
	}
	home := testkit.WithHome(t.TempDir())
	hub, agent, _ := metered(t, home)
	hub.Register(t, source)
	reply := start(t, agent.Hub, "long", nil)
	for range first {
		reply = step(t, agent, reply)
	}

	// One lap from checkpoint to checkpoint, each call on a hub that has never seen the run.
	var worst storetest.Usage
	for range 32 {
		_, cold, meter := metered(t, home)
		start(t, cold.Hub, "long", nil) // The workflow is read once for all of its runs.
		meter.Take()
		reply = step(t, cold, reply)
		expect(t, reply, "status", "ok")
		if usage := meter.Take(); usage.ItemsRead > worst.ItemsRead {
			worst = usage
		}
	}
	t.Logf("the dearest call: %+v", worst)
	if worst.Queries != 1 || worst.Gets > 1 || worst.ItemsRead-worst.Gets > 32 {
		t.Errorf("a call took %+v, want one query of at most 32 entries, and at most one checkpoint", worst)
	}
	agent.Finish(t, reply)
}
