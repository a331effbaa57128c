package dispatch

import (
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// offer is a run that has tasks for runners. It holds enough to pass over the run without reading it.
type offer struct {
	// ID sorts the oldest run first.
	ID    string               `json:"id"`
	RunID string               `json:"runId"`
	Place placement            `json:"place"`
	Needs []engine.Requirement `json:"needs"`
}

var offers = store.Collection[offer]{Name: "offers", ID: func(o *offer) string { return o.ID }}

func offered(s *engine.State, def *definition.Definition) (needs []engine.Requirement) {
	for _, o := range s.Offers(def) {
		if !slices.Contains(needs, o.Requirement) {
			needs = append(needs, o.Requirement)
		}
	}
	return needs
}

// Observe implements run.Observer. The entry's condition covers the run's row among the offers.
func (s *Service) Observe(ctx context.Context, call *ops.Call, c run.Change) error {
	r := c.Run
	var before []engine.Requirement
	if c.Was.ID != "" {
		before = offered(c.Before, r.Def)
	} else if err := inherit(ctx, call, r); err != nil {
		return err
	}
	needs := offered(r.State, r.Def)
	if slices.Equal(before, needs) {
		return nil
	}
	if len(needs) == 0 {
		offers.Delete(call.Tx, c.Now.SortKey())
		return nil
	}
	b, err := r.Bundle(ctx)
	if err != nil {
		return err
	}
	offers.Overwrite(call.Tx, &offer{c.Now.SortKey(), r.State.ID, place(b, r.State.Start.Execution, r.Params()), needs})
	return r.Err()
}
