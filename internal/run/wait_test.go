package run_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

// waits is a flow whose service echoes what it is sent.
func waits(t *testing.T, steps string, opts ...testkit.Option) *flow {
	return newFlow(t, steps, nil, opts...)
}

func (f *flow) launch(params string) string {
	f.t.Helper()
	f.id = f.Do(f.t, "run_workflow", `"id":"w","input":%s`, params).OK().Get("run.id").Str
	return f.id
}

func (f *flow) send(event, to, payload string) testkit.Reply {
	f.t.Helper()
	if to == "" {
		to = fmt.Sprintf(`"runId":%q`, f.id)
	}
	return f.Do(f.t, "send_event", `"event":%q,%s,"payload":%s`, event, to, payload)
}

const (
	agentFirst = `
  first: {description: d, execution: agent}`
	paidByKey = `
  paid: {description: d, execution: wait, depends_on: [first], wait: {event: paid, key: run.params.order, timeout_seconds: 60}}`
	onlyPaid = `
  paid: {description: d, execution: wait, wait: {event: paid, key: run.params.order, timeout_seconds: 60}}`
	keyOne = `"key":"o-1"`
)

func TestATimerHoldsNoWorkerAndEndsOnTime(t *testing.T) {
	f := waits(t, `
  soak: {description: d, execution: wait, wait: {seconds: 3600}}
  past: {description: d, execution: wait, depends_on: [soak], wait: {until: '2001-01-01T00:00:00+02:00'}}`)
	f.start(`{}`).Want("run_phase=running", "next_actions.0.instruction.tool=advance_run")
	f.Advance(t, time.Hour-time.Second)
	f.status("run.waitingFor=timer")
	f.Advance(t, time.Second)
	f.status("run.status=succeeded", "run.output.soak={}", "run.output.past={}")
}

func TestAWaitFailsOnAValueThatItCannotUse(t *testing.T) {
	for wait, want := range map[string]string{
		`{until: run.params.text}`:           "RFC 3339",
		`{seconds: run.params.text}`:         "number of seconds",
		`{until: '2999-01-01T00:00:00Z'}`:    "a year at most",
		`{event: e, key: run.params.absent}`: "has no value",
		`{event: e, key: run.params.list}`:   "a number, or text",
	} {
		f := waits(t, "\n  w: {description: d, execution: wait, wait: "+wait+"}")
		f.start(`{"text":"2030-01-01 09:00","list":[]}`)
		testkit.Contains(t, f.status("run.status=failed").Get("run.error").Str, want)
	}
}

func TestAKeyedEventIsKeptOnlyForRunsThatHadStarted(t *testing.T) {
	f := waits(t, agentFirst+paidByKey)
	f.send("paid", keyOne, `{"n":0}`).OK()
	f.start(`{"order":"o-1"}`)
	f.send("paid", keyOne, `{"n":1}`).OK()
	f.send("paid", keyOne, `{"n":2}`).OK()
	f.execute("first", `"params":{}`).Want("run_phase=completed")
	f.status(`run.output.paid={"event":"paid","payload":{"n":1},"timed_out":false}`)
}

func TestAKeyedEventIsKeptForADay(t *testing.T) {
	f := waits(t, agentFirst+paidByKey)
	f.start(`{"order":"o-1"}`)
	f.send("paid", keyOne, `{}`).OK()
	f.Clock.Advance(25 * time.Hour)
	f.execute("first", `"params":{}`).Want("run_phase=running")
	f.Advance(t, time.Minute)
	f.status("run.status=timed_out")
}

func TestAKeyReachesEveryRunAsNumberOrText(t *testing.T) {
	f := waits(t, onlyPaid)
	ids := []string{f.launch(`{"order":9007199254740993}`), f.launch(`{"order":"9007199254740993"}`)}
	f.launch(`{"order":9007199254740992}`)
	f.send("paid", `"key":9007199254740993`, `1.10`).OK()
	f.status("run.waitingFor=event")
	for _, f.id = range ids {
		testkit.Contains(t, f.status("run.status=succeeded").Get("run.output").Raw, `"payload":1.10`)
	}
}

func TestEachWaitAndEachPassTakesItsOwnEvent(t *testing.T) {
	for _, to := range []string{"", keyOne} {
		for _, early := range []bool{true, false} {
			f := waits(t, agentFirst+`
  a: {description: d, execution: wait, depends_on: [first], wait: {event: [x, item.created], key: o-1}}
  b: {description: d, execution: wait, depends_on: [first], wait: {event: x, key: o-1}}
  c: {description: d, execution: wait, depends_on: [a, b], wait: {event: x, key: o-1}, repeat: {when: 'c.payload < 14', max: 20, delay_seconds: 0}}`)
			if f.start(`{}`); !early {
				f.execute("first", `"params":{}`)
			}
			for n := range 15 {
				f.send("x", to, fmt.Sprint(n)).OK()
			}
			if early {
				f.execute("first", `"params":{}`)
			}
			f.status("run.output.a.payload=0", "run.output.b.payload=1", "run.output.c.payload=14")
		}
	}
}

func TestAPayloadThatDoesNotFitIsPassedOver(t *testing.T) {
	for _, to := range []string{"", keyOne} {
		f := waits(t, `
  w: {description: d, execution: wait, wait: {event: x, key: o-1}, input_schema: {type: object, required: [n]}}`)
		f.start(`{}`)
		f.send("x", to, `{}`).OK()
		f.send("y", to, `{"n":1}`).OK()
		f.status("run.waitingFor=event")
		f.send("x", to, `{"n":2}`).OK()
		f.status("run.output.w.payload.n=2")
	}
}

func TestAWaitGetsThroughManyEventsThatAreNotForIt(t *testing.T) {
	f := waits(t, agentFirst+paidByKey)
	f.start(`{"order":"o-1"}`)
	for range 130 {
		f.send("noise", keyOne, `{}`).OK()
	}
	f.send("paid", keyOne, `7`).OK()
	f.Do(t, "send_event", `"event":"paid","runId":%q,"payload":8`, f.id).Want("status=kept")
	f.execute("first", `"params":{}`)
	f.status("run.output.paid.payload=7")
}

func TestATimeoutCanContinue(t *testing.T) {
	f := waits(t, `
  w: {description: d, execution: wait, wait: {event: x, timeout_seconds: 5, on_timeout: continue}}`)
	f.start(`{}`)
	f.Advance(t, 5*time.Second)
	f.status(`run.output.w={"timed_out":true}`)
	f.send("x", "", `{}`).Refused("already ended")
}

func TestAnEventIsTakenWhilePausedAndNeverAnswersAGate(t *testing.T) {
	f := waits(t, `
  w: {description: d, execution: wait, wait: {event: approve}}
  after: {description: d, execution: auto, depends_on: [w], trust: human_confirmed}`)
	f.start(`{}`)
	f.Do(t, "pause_run", `"runId":%q`, f.id).OK()
	f.send("approve", "", `{"choice":"approve"}`).Want("status=delivered", "step=w")
	f.status("run.status=paused")
	f.Do(t, "resume_run", `"runId":%q`, f.id).OK()
	f.send("approve", "", `{"choice":"approve"}`).Want("status=kept")
	f.status("run.status=waiting_approval")
}

func TestEventsHaveLimitsAndHoldNoSecret(t *testing.T) {
	f := waits(t, onlyPaid)
	f.start(`{"order":"o-1"}`)
	f.Do(t, "set_secret", `"key":"TOKEN","value":"hunter2hunter2"`).OK()
	f.send("paid", keyOne, `{"t":"hunter2hunter2"}`).Refused("TOKEN")
	f.send("paid", "", `"`+strings.Repeat("x", 64<<10)+`"`).Refused("65536")
	f.send("paid", `"key":{}`, `{}`).Refused("key must be")
	f.Do(t, "send_event", `"event":"paid"`).Refused("either runId")
	for range 100 {
		f.send("other", "", `"`+strings.Repeat("x", 9<<10)+`"`).OK()
	}
	f.send("other", "", `{}`).Refused("100 events")
	f.send("paid", "", `{}`).Want("status=delivered")
	f.status("run.status=succeeded")
	f.Do(t, "purge_run", `"runId":%q`, f.id).OK()
	f.send("paid", keyOne, `{}`).OK()
}

func TestARetryKeepsTheEventsThatNoWaitHasTaken(t *testing.T) {
	f := waits(t, `
  a: {description: d, execution: wait, wait: {event: x, key: o-1}}
  first: {description: d, execution: agent, depends_on: [a]}
  b: {description: d, execution: wait, depends_on: [first], wait: {event: x, key: o-1}}
  c: {description: d, execution: wait, depends_on: [b], wait: {event: y}}`)
	f.start(`{}`)
	f.send("x", keyOne, `1`)
	f.send("y", "", `"`+strings.Repeat("y", 9<<10)+`"`)
	f.Do(t, "cancel_run", `"runId":%q`, f.id).OK()
	f.send("x", keyOne, `2`)
	f.retry("")
	f.execute("first", `"params":{}`)
	f.status("run.status=succeeded", "run.output.a.payload=1", "run.output.b.payload=2")
}

func TestASenderAndAWaiterThatRaceNeverMissEachOther(t *testing.T) {
	f := waits(t, agentFirst+paidByKey)
	for n := range 30 {
		f.start(fmt.Sprintf(`{"order":%d}`, n))
		var both sync.WaitGroup
		both.Go(func() { _, _ = f.Try(t, "send_event", `"event":"paid","key":%d`, n) })
		both.Go(func() { _, _ = f.Try(t, "execute_step", `"run_id":%q,"command":"first","params":{}`, f.id) })
		both.Wait()
		f.Do(t, "get_run_status", `"runId":%q`, f.id).Want("run.status=succeeded")
	}
}

func TestAStepSendsAnEventAndLeavesAFileOnce(t *testing.T) {
	f := waits(t, onlyPaid+`
  again: {description: d, execution: wait, depends_on: [paid], wait: {event: paid, key: o-1}}`)
	waiter := f.launch(`{"order":"o-1"}`)
	f.Register(t, testkit.Workflow("w", `services: {hub: {adapter: stepwell}}
steps:
  send_event: {description: d, execution: auto, uses_service: hub, service_method: create, input_map: {event: {$literal: paid}, key: run.params.order, payload: run.params}}
  put_artifact: {description: d, execution: auto, uses_service: hub, depends_on: [send_event], input_map: {name: {$literal: r.json}, content: run.params}}`))
	f.launch(`{"order":"o-1"}`)
	id := f.status("run.status=succeeded").Get("run.output.put_artifact.artifact.id").Str
	f.Do(t, "download_artifact", `"artifactId":%q`, id).Want("mimeType=application/json", `content={"order":"o-1"}`)
	f.retry(`,"fromStep":"send_event"`)
	f.status("run.status=succeeded")
	f.id = waiter
	f.status("run.currentStep=again", "run.waitingFor=event")
}

// deaf fails the reads of a topic's listeners while it is on, as if their sender had been killed.
type deaf struct {
	store.Backend
	on atomic.Bool
}

func (d *deaf) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if d.on.Load() && strings.HasPrefix(q.PK, "topic-listeners") {
		return nil, errors.New("killed")
	}
	return d.Backend.Query(ctx, q)
}

func TestAnEventOutlivesItsSender(t *testing.T) {
	backend := &deaf{}
	f := waits(t, onlyPaid, testkit.WithBackend(func(b store.Backend) store.Backend { backend.Backend = b; return backend }))
	for _, late := range []time.Duration{3 * time.Second, time.Hour} {
		f.launch(`{"order":"o-1"}`)
		backend.on.Store(true)
		f.send("paid", keyOne, `1`).OK()
		backend.on.Store(false)
		f.Do(t, "get_run_status", `"runId":%q`, f.id).Want("run.waitingFor=event", `~waits for the event paid with the key`)
		if f.Clock.Advance(late); late == time.Hour {
			f.Do(t, "advance_run", `"run_id":%q`, f.id).Want("run_phase=completed") // It was sent before the timeout.
		}
		f.status("run.status=succeeded")
	}
}
