// Package simulation runs whole hubs against a store, a queue and services that
// go wrong in every way that the design allows, and then checks what must hold.
//
// A seed decides the workflow, the faults and who moves next. Goroutines stop
// before each request to the outside and go on one at a time, on a fake clock.
//
// The generator makes a plan, which says what the workflow means. Each actor_
// file is a party outside the hub, and keeps a record of what it sent and saw.
// Each invariant_ file holds the plan against those records, and shares no code
// with the engine. Only process, store and client name the hub's packages.
package simulation

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
)

const usualSeeds = 600

var (
	firstSeed = flag.Uint64("first", 0, "the first seed")
	seeds     = flag.Uint64("seeds", usualSeeds, "how many seeds to run; with 1, a failure shows the workflow and every run's events")
	until     = flag.String("until", "", "go on after a failure, until one that holds this text")
)

// A simulation that stopped reaching one of these would pass for nothing.
var mustReach = []string{
	"acknowledged answers", "acknowledged decisions", "calls on a go-ahead", "calls on an earlier run's go-ahead", "calls by runners",
	"cancellations checked", "crash after an effect", "decisions by a quorum", "decisions by expiry", "decisions that are no go-ahead",
	"deliveries: hook", "deliveries: notice", "deliveries: response", "escalations", "outages with over 100 calls under way",
	"refused for want of authority", "runs past a checkpoint", "runs succeeded", "runs that ran over 100 steps", "scheduled runs",
	"stored beside a secret",
}

func TestInvariantsHoldUnderFaults(t *testing.T) {
	seen := map[string]int{}
	for seed, stop := *firstSeed, false; seed < *firstSeed+*seeds && !stop; seed++ {
		cryptotest.SetGlobalRandom(t, seed)
		var findings []string
		synctest.Test(t, func(t *testing.T) { findings = simulate(t, seed, seen) })
		for _, finding := range findings {
			t.Errorf("seed %d: %s", seed, finding)
			stop = stop || strings.Contains(finding, *until)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[what], what)
	}
	for _, what := range mustReach {
		if *seeds >= usualSeeds && !t.Failed() && seen[what] == 0 {
			t.Errorf("no seed had %s", what)
		}
	}
}

// simulate returns the first finding of each invariant that the seed breaks.
func simulate(t *testing.T, seed uint64, seen map[string]int) []string {
	w := newWorld(t, seed, seen)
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
		w.checkOnce(h)
		w.checkDecisions(h)
		w.checkOutcome(h)
		w.checkFinalizers(h)
		w.checkDeliveries(h)
	}
	w.checkGoAheads(histories)
	if len(w.findings) > 0 && *seeds == 1 {
		t.Log(w.plan.source())
		for _, h := range histories {
			t.Log(h)
		}
	}
	return w.findings
}
