package children_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit"
)

func TestAnAgentThatKnowsOnlyTheRepliesDrivesAWholeFamily(t *testing.T) {
	f := newFamily(t, testkit.Live())
	f.define("leaf", "steps: {ask: {ASK}, make: {CALL, depends_on: [ask], gate: {}}}")
	f.define("kid", "steps: {a: {RUN leaf}, sum: {ASK, depends_on: [a]}}")
	f.define("top", "steps: {a: {RUN kid, for_each: {in: run.params.list, concurrency: 12}}, last: {ASK, depends_on: [a]}}")
	reply := f.start(numbers(12))
	for calls := 0; reply.Get("next_actions.#").Int() > 0; calls++ {
		if calls == 100 || reply.Get("agent_action").Str == "stop" || reply.Get("next_actions.#").Int() > 11 {
			t.Fatalf("after %d calls: %s", calls, reply.Raw)
		}
		next := reply.Get("next_actions.0.instruction")
		args := jsonx.Raw(next.Get("params").Raw)
		switch next.Get("tool").Str {
		case "execute_step":
			args = jsonx.Set(args, "params", jsonx.Raw(`{"a":1}`))
		case "submit_human_response":
			reply.Want("gate.gate_id=" + next.Get("params.gate_id").Str)
			args = jsonx.Set(args, "choice", jsonx.Raw(`"approve"`))
		}
		reply = f.Do(t, next.Get("tool").Str, "%s", args[1:len(args)-1]).OK()
	}
	reply.Want("run_id="+f.id, "run_phase=completed")
	f.api.Got(t, 12)
}
