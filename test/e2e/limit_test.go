package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// What one partition of DynamoDB takes in a second.
const partitionWrites, partitionReads = 1000, 3000

// spreadAndMetered starts a hub whose meter sees the keys and the requests that DynamoDB would.
func spreadAndMetered(t *testing.T) (hub *testkit.Hub, meter *storetest.Meter) {
	hub = testkit.New(t, testkit.WithBackend(func(b store.Backend) store.Backend {
		meter = storetest.NewMeter(b)
		return dynamo.Spread(meter)
	}))
	return hub, meter
}

// holdFirstLimit adds up the units of many runs on each partition, and finds the rate at which the first is full.
// The parts of one key fill together, so they are taken at their mean, and none may be far above it.
func holdFirstLimit(t *testing.T, meter *storetest.Meter, play func(runs int)) {
	t.Helper()
	const runs, target = 250, 2500 // So many that they reach every part.
	play(1)
	meter.TakeLoads()
	play(runs)
	type use struct {
		storetest.Partition
		kind     string
		capacity float64
	}
	parts := map[use][]float64{}
	for p, load := range meter.TakeLoads() {
		p.PK = dynamo.PortKey(p.PK)
		for u, units := range map[use]float64{{p, "write", partitionWrites}: load.Write, {p, "read", partitionReads}: load.Read} {
			if units > 0 {
				parts[u] = append(parts[u], units/runs)
			}
		}
	}
	perRun := func(u use) (sum float64) {
		for _, units := range parts[u] {
			sum += units
		}
		return sum
	}
	mean := func(u use) float64 { return perRun(u) / float64(len(parts[u])) }
	rate := func(u use) float64 { return u.capacity / mean(u) }
	for _, u := range slices.SortedFunc(maps.Keys(parts), func(a, b use) int { return cmp.Compare(rate(a), rate(b)) }) {
		if perRun(u) < 0.25 {
			continue // It is one run's own.
		}
		line := fmt.Sprintf("%q in index %d: %.1f %s units a run on %d partitions, full at %.0f runs a second", u.PK, u.Index, perRun(u), u.kind, len(parts[u]), rate(u))
		if t.Log(line); rate(u) < target || slices.Max(parts[u]) > 3*mean(u) {
			t.Errorf("%s; want at least %d, evenly spread. See layouts in store/dynamo", line, target)
		}
	}
}

// minted returns a client with a minted token, on a hub that holds a secret.
func minted(t *testing.T, hub *testkit.Hub) *rig.Client {
	owner := rig.Dial(hub.URL, testkit.OwnerToken)
	owner.Call(t, "set_secret", `{"key":"API_KEY","value":"a-very-private-wombat"}`)
	return owner.As(owner.Call(t, "create_token", `{"name":"agent","scopes":["admin"]}`).Get("token.token").Str)
}

func TestFirstLimitOfTheReferenceRun(t *testing.T) {
	t.Parallel()
	hub, meter := spreadAndMetered(t)
	hub.RegisterPath(t, referenceDir)
	agent := rig.Agent{Hub: minted(t, hub), Answer: referenceAnswer}
	holdFirstLimit(t, meter, func(runs int) {
		for range runs {
			reply, err := agent.Start(t.Context(), reference, referenceParams)
			must(t, err)
			_, err = agent.Follow(t.Context(), reply)
			must(t, err)
		}
	})
}

func TestFirstLimitOfARunWithTwoHTTPSteps(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, referenceAnswer)
	}))
	defer service.Close()
	dir := t.TempDir()
	rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf(`adapters: {api: {use: http, config: {base_url: %q, auth: {type: bearer, token: "${secret:API_KEY}"}}}}`, service.URL))
	rig.Write(t, dir, "workflow.yaml", `
id: relay
name: Relay
version: 1
services: {api: {adapter: api}}
steps:
  read: {description: Read it., execution: auto, uses_service: api, service_method: fetch, operation: notes}
  send: {description: Send it., execution: auto, uses_service: api, service_method: create, operation: notes, depends_on: [read]}
`)
	hub, meter := spreadAndMetered(t)
	client := minted(t, hub)
	hub.RegisterPath(t, dir)
	holdFirstLimit(t, meter, func(runs int) {
		ids := make([]string, runs)
		for i := range ids {
			ids[i] = client.Call(t, "run_workflow", fmt.Sprintf(`{"id":"relay","idempotencyKey":%q}`, rand.Text())).Get("run.id").Str
		}
		must(t, workers.Finish(t.Context(), hub.App))
		for _, id := range ids {
			expect(t, client.Call(t, "get_run_state", fmt.Sprintf(`{"run_id":%q}`, id)), "run_phase", "completed")
		}
	})
}
