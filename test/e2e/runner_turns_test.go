package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestARunnersItemsAndPassesKeepTheirCommitsLogsAndFilesThroughARetry(t *testing.T) {
	t.Parallel()
	y := newYard(t, rig.OverHTTP[0])
	y.define(t, `
id: turns
name: Turns
version: 1
steps:
  draft: {description: Write., execution: agent, answered_by: runner}
  review: {description: Read., execution: auto, depends_on: [draft], gate: {choices: [approve, request_changes]}, repeat: {from: draft, max: 3}}
  fix: {description: Fix., execution: agent, answered_by: runner, depends_on: [review], for_each: {in: run.params.list, tolerate: 0}}
`)
	// The last item fails once.
	y.runner(t, "one", "capacity: 4\nagent: {command: [sh, ./do.sh]}\nrepos: {ledger: {path: clone}}", fmt.Sprintf(`
asked=$(cat)
if [ "$STEPWELL_ITEM" = 2 ] && mkdir %q 2>/dev/null; then exit 1; fi
echo "$asked" | tee "$STEPWELL_ARTIFACTS_DIR/asked.txt" > "$STEPWELL_STEP$STEPWELL_PASS$STEPWELL_ITEM.txt"
echo "{\"turn\":$STEPWELL_PASS$STEPWELL_ITEM}"`, filepath.Join(t.TempDir(), "failed")))
	ref, _ := y.launch(t, "turns", `{"repo":"ledger","list":["ant","bee","cat"]}`)
	for _, tool := range []string{"request_changes_run", "approve_run"} {
		gate := y.until(t, "get_run_status", ref, "run.status", "waiting_approval").Get("next_actions.0.instruction.params.gate_id").Raw
		y.Call(t, tool, fmt.Sprintf(`{"approvalId":%s,"comment":"shorter","idempotencyKey":%q}`, gate, tool))
	}
	y.until(t, "get_run_status", ref, "run.status", "failed")
	contains(t, y.Call(t, "get_run_logs", ref).Get("text").Str, `fix/item-1: {"turn":1}`)
	expect(t, y.Call(t, "get_run_artifacts", ref), "artifacts.#.name", `["draft/pass-1/asked.txt","draft/pass-2/asked.txt","fix/item-0/asked.txt","fix/item-1/asked.txt"]`)

	id := y.Call(t, "retry_run", ref).Get("run.id").Str
	expect(t, y.until(t, "get_run_status", fmt.Sprintf(`{"runId":%q}`, id), "run.status", "succeeded"), "run.output.fix.results.#.turn", "[0,1,2]")
	for file, want := range map[string]string{"draft2": "shorter", "fix0": "\n\"ant\"", "fix1": "\n\"bee\"", "fix2": "\n\"cat\""} {
		contains(t, git(t, y.remote, "show", "stepwell/"+id+":"+file+".txt"), want)
	}
}
