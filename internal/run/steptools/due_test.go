package steptools_test

import (
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/testkit"
)

func TestAClaimLeavesTheRowDueUntilASweepMeetsIt(t *testing.T) {
	h := newHub(t, calling("operation: ok, service_method: create"))
	row := func() *run.Summary {
		row, err := run.Summaries.Get(t.Context(), h.Backends.DB.Begin(), h.run)
		testkit.Must(t, err)
		return row
	}
	h.start(`{}`)
	want := *row()
	h.stick()
	if got := *row(); got != want {
		t.Errorf("after the claim the row is %+v, want %+v", got, want)
	}
	h.Advance(t, time.Second)
	if got := row(); got.Due.Sub(want.Due).Round(time.Second) != engine.DefaultTimeout+engine.LeaseGrace || h.swept(time.Second) {
		t.Errorf("after a sweep the row is %+v, want it due when the lease ends", got)
	}
	h.Advance(t, lease)
	h.state().Want("pending_gate.kind=escalation")
}
