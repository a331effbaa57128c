package e2e

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

// waitOutLeases has kills cut off calls. Each such kill costs over 30 s, as the processes read the system's clock.
var waitOutLeases = os.Getenv("STEPWELL_TEST_LEASES") != ""

func TestAChildsWriteThatAKillCutsOffIsLeftToAPerson(t *testing.T) {
	if !waitOutLeases {
		t.Skip("set STEPWELL_TEST_LEASES=1")
	}
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		w, arrived := newWorld(t, way), make(chan struct{}, 2)
		w.routes.HandleFunc("POST /systems/wiki/accounts", func(_ http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			<-r.Context().Done()
		})
		w.install(t, "onboarding")
		w.install(t, "open-account", "    uses_service:", "    timeout_seconds: 5\n    uses_service:")
		w.model.Answer(`{"role":"reader"}`)

		parent := w.launch(t, "onboarding", `{"email":"new@example.com","job":"Support","systems":["wiki"]}`)
		await(t, arrived, "the write")
		w.Crash(t)
		w.reach(t, parent, "run.waitingFor", "person")
		cards := w.Call(t, "list_pending_approvals", nil)
		expect(t, cards, "approvals.#.step", `["open"]`)
		w.wrote(t, `POST /systems/wiki/accounts {"email":"new@example.com","role":"reader"}`)

		w.Call(t, "submit_human_response", fmt.Sprintf(`{"run_id":%s,"gate_id":%s,"choice":"fail"}`,
			cards.Get("approvals.0.runId").Raw, cards.Get("approvals.0.id").Raw))
		w.ends(t, parent, "failed")
		w.wrote(t)
	})
}
