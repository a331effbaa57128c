// Package simulation runs whole hubs against a store, a queue and services that
// go wrong in every way that the design allows, and then checks what must hold.
//
// A seed decides the workflow, the faults and who moves next. Goroutines stop
// before each request to the outside and go on one at a time, on a fake clock.
//
// The generator makes a plan, which says what the workflow means. Each actor_
// file is a party outside the hub, and keeps a record of what it sent and saw.
// There are two families of plans, graphs and flows; the flow_ files make and read the second.
// Each invariant_ file holds the plan against those records, and shares no code
// with the engine. Only process, store and client name the hub's packages.
package simulation

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	_ "unsafe" // For go:linkname.
)

// lastUUID keeps ids rising within a process. Left alone, it would make a seed's ids, and so its course, depend on the seeds before it.
//
//go:linkname lastUUID github.com/google/uuid.lastV7time
var lastUUID int64

var (
	firstSeed = flag.Uint64("first", 0, "the first seed")
	seeds     = flag.Uint64("seeds", 0, "how many seeds to run, if not the usual number; with 1, a failure shows the workflow and every run's events")
	until     = flag.String("until", "", "go on after a failure, until one that holds this text")
)

// A simulation that stopped reaching one of these would pass for nothing.
var graphsReach = []string{
	"acknowledged answers", "acknowledged decisions", "calls on a go-ahead", "calls on an earlier run's go-ahead", "calls by runners",
	"cancellations checked", "crash after an effect", "decisions by a quorum", "decisions by expiry", "decisions that are no go-ahead",
	"deliveries: hook", "deliveries: notice", "deliveries: response", "escalations", "outages with over 100 calls under way",
	"refused for want of authority", "runs past a checkpoint", "runs succeeded", "runs that ran over 100 steps", "scheduled runs",
	"stored beside a secret",
}

var flowsReach = []string{
	"calls on a parent's go-ahead", "calls with a form's values", "child runs cancelled", "child runs failed", "child runs succeeded",
	"claims from the pool", "crash after an effect", "escalations", "letters taken as the wait opened", "loops taken up by a retry",
	"passes around a loop", "passes that a person asked for", "results of items", "retries under the current version",
	"runs queued for a place", "runs timed_out", "waits ended by callback", "waits ended by event by key",
	"waits ended by event to the run", "waits ended by time",
}

// A graph is one workflow whose steps each take one turn, under any trigger rule.
func TestInvariantsHoldForGraphs(t *testing.T) { search(t, randomPlan, 400, graphsReach) }

// A flow has loops, lists, child runs and waits.
func TestInvariantsHoldForFlows(t *testing.T) { search(t, randomFlow, 200, flowsReach) }

func search(t *testing.T, generate func(*rand.Rand) *plan, usualSeeds uint64, mustReach []string) {
	seen, count := map[string]int{}, cmp.Or(*seeds, usualSeeds)
	for seed, stop := *firstSeed, false; seed < *firstSeed+count && !stop; seed++ {
		cryptotest.SetGlobalRandom(t, seed)
		lastUUID = 0
		var findings []string
		synctest.Test(t, func(t *testing.T) { findings = simulate(newWorld(t, seed, generate, seen)) })
		for _, finding := range findings {
			t.Errorf("seed %d: %s", seed, finding)
			stop = stop || strings.Contains(finding, *until)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[what], what)
	}
	for _, what := range mustReach {
		if count >= usualSeeds && !t.Failed() && seen[what] == 0 {
			t.Errorf("no seed had %s", what)
		}
	}
}

// simulate returns the first finding of each invariant that the seed breaks.
func simulate(w *world) []string {
	if *seeds == 1 {
		w.t.Log(strings.Join(w.plan.sources(), "---\n"))
	}
	w.setUp()
	w.storm()
	w.calm()
	w.checkCancelling()
	w.rest()
	w.checkRest()
	w.checkEnding()
	w.retrySome()

	histories := w.histories()
	w.checkStarts(histories)
	w.checkAcknowledged(histories)
	for _, h := range histories {
		w.checkChain(h)
		w.checkDecisions(h)
		w.checkFinalizers(h)
		w.checkDeliveries(h)
	}
	if w.plan.isFlow() {
		w.checkFlow(histories)
	} else {
		w.checkGraph(histories)
	}
	if len(w.findings) > 0 && *seeds == 1 {
		for _, h := range histories {
			w.t.Log(h)
		}
	}
	return w.findings
}

func (w *world) checkGraph(histories []*history) {
	for _, h := range histories {
		w.checkOnce(h)
		w.checkOutcome(h)
	}
	w.checkGoAheads(histories)
}
