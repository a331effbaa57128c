package views

import (
	"cmp"
	"context"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
)

type waitIn struct {
	runRef
	Since          stamp.Time `json:"since" doc:"The last reply's nextSince"`
	TimeoutSeconds *float64   `json:"timeoutSeconds" min:"0" doc:"20 at most"`
}

type waitOut struct {
	// Reason is ended, needs_agent, needs_person, needs_operator, changed or timeout.
	Reason   string `json:"reason"`
	TimedOut bool   `json:"timedOut"`
	// Answers are the caller's cards with forms that have closed since.
	Answers []approvals.Approval `json:"answers,omitempty"`
	run.Reply
	Stretch
}

// news says why a caller who has seen the run up to since need wait no longer, if there is a reason.
func news(r *run.Run, since stamp.Time) string {
	unseen := r.State.UpdatedAt > since
	switch party := r.WaitingFor(); {
	case r.State.End != nil:
		return "ended"
	// A caller who already knows that someone else is needed is waiting for them to act.
	case party == engine.ForAgent, unseen && (party == engine.ForPerson || party == engine.ForOperator):
		return "needs_" + string(party)
	case unseen && since != 0:
		return "changed"
	default:
		return ""
	}
}

// asked reports whether a caller has a card with a form that is pending, and one that closed after since.
func asked(r *run.Run, caller string, since stamp.Time) (pending, closed bool) {
	for _, card := range r.State.Cards {
		if card.By == caller {
			pending, closed = pending || card.ClosedAt == 0, closed || card.ClosedAt > since
		}
	}
	return pending, closed
}

func (s *Service) wait(ctx context.Context, call *ops.Call, in *waitIn) (*waitOut, error) {
	limit := run.MaxWait
	if in.TimeoutSeconds != nil && *in.TimeoutSeconds < limit.Seconds() {
		limit = time.Duration(*in.TimeoutSeconds * float64(time.Second))
	}
	var began stamp.Time
	reason := func(r *run.Run) string {
		began = cmp.Or(began, in.Since, r.State.UpdatedAt)
		// An agent that has asked in the middle of a step knows that the step is open, and waits for the answer.
		switch pending, closed := asked(r, call.Caller.Name, began); {
		case closed:
			return cmp.Or(news(r, in.Since), "changed")
		case pending && r.State.End == nil && r.State.UpdatedAt <= began:
			return ""
		default:
			return news(r, in.Since)
		}
	}
	r, err := s.Runs.Await(ctx, call, in.RunID, limit, func(r *run.Run) bool { return reason(r) != "" })
	if err != nil {
		return nil, err
	}
	out := &waitOut{Reason: reason(r), Stretch: Stretch{NextSince: r.State.UpdatedAt}}
	if out.Reason == "" {
		out.Reason, out.TimedOut = "timeout", true
	}
	if in.Since != 0 {
		if out.Stretch, err = narrate(call, r).stretch(ctx, in.Since, defaultEvents); err != nil {
			return nil, err
		}
	}
	if out.Answers, err = approvals.Answers(ctx, call, r, in.Since); err != nil {
		return nil, err
	}
	out.Reply, err = r.Reply()
	return out, err
}
