package dispatch

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

var needsPromoter = engine.Requirement{Kind: engine.NeedsErrand, Name: run.PromoteErrand}

// maxErrands bounds what repeated promotions add to a run's state.
const maxErrands = 200

type promoteIn struct {
	RunID string `json:"runId" required:"true"`
	Note  string `json:"note" max:"2000" doc:"Goes into the merge commit's message"`
}

type promoteOut struct {
	Run        run.View       `json:"run"`
	Promotion  *run.Promotion `json:"promotion"`
	NextAction string         `json:"nextAction,omitzero"`
}

// RESTStatus is 202 while the outcome is not known.
func (o *promoteOut) RESTStatus() int {
	if o.Promotion.Status == run.PromotionPending {
		return http.StatusAccepted
	}
	return 0
}

func notPromotable(r *run.Run, reason string) error {
	type candidate struct {
		Available bool           `json:"available"`
		Reason    string         `json:"reason"`
		Promotion *run.Promotion `json:"promotion,omitzero"`
	}
	return fault.Conflict("%s", reason).Coded("not_promotable").With(struct {
		Candidate candidate `json:"candidate"`
	}{candidate{Reason: reason, Promotion: r.Promotion()}})
}

func (s *Service) promote(ctx context.Context, call *ops.Call, in *promoteIn) (*promoteOut, error) {
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	revision, err := latest(ctx, call, in.RunID)
	switch last := r.Promotion(); {
	case err != nil:
		return nil, err
	case r.Summary().Status != run.Succeeded:
		return nil, notPromotable(r, "Only a run that has succeeded can be promoted. See get_run_status.")
	case revision == nil:
		return nil, notPromotable(r, "The run changed no repository. To work on one, start a run with a value from list_repo_options as input.repo.")
	case last != nil && last.Status == run.Promoted:
		return nil, notPromotable(r, "The run is already promoted.")
	case last != nil && last.Status == run.PromotionPending:
	case len(r.State.Errands) >= maxErrands:
		return nil, notPromotable(r, "The run has been tried too often. Merge its branch by hand, or start a new run.")
	default:
		task := r.Owe(engine.Errand{Kind: run.PromoteErrand, Config: jsonx.Must(protocol.PromoteConfig{By: call.Caller.Name, Note: in.Note})})
		r.Block(r.State.Task(task), &engine.Block{Requirement: needsPromoter, Code: "WAITING_FOR_RUNNER", Message: "The promotion waits for a runner that has the repository.", Expected: true})
	}
	// Then makes the whole reply, so a replay's record need not hold the run.
	return &promoteOut{Promotion: r.Promotion()}, r.Save(ctx)
}

func (s *Service) awaitPromotion(ctx context.Context, call *ops.Call, in *promoteIn, _ *promoteOut) (*promoteOut, error) {
	all, err := readFleet(ctx, call)
	if err != nil {
		return nil, err
	}
	attended := false
	for _, rn := range all {
		attended = attended || rn.online(call.Now) && rn.meets(needsPromoter)
	}
	r, err := s.runs.Await(ctx, call, in.RunID, run.MaxWait, func(r *run.Run) bool { return !attended || r.Promotion().Status != run.PromotionPending })
	if err != nil {
		return nil, err
	}
	out := &promoteOut{Run: r.View(), Promotion: r.Promotion()}
	switch out.Promotion.Status {
	case run.Promoted:
	case run.PromotionPending:
		out.NextAction = "A runner that has the repository has yet to finish this; list_runners shows whether one is online. Read output.promotion with get_run_status, or call promote_run again to wait."
	default:
		return nil, fault.Conflict("The run was not promoted: %s Call promote_run again once that is mended.", out.Promotion.Message).Coded("promotion_failed").With(struct {
			Promotion *run.Promotion `json:"promotion"`
		}{out.Promotion})
	}
	return out, r.Err()
}
