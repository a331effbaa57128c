package control

import (
	"cmp"
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// steer gives an open run one command.
func (s *Service) steer(ctx context.Context, call *ops.Call, runID string, command func(*run.Run) error) (*run.Reply, error) {
	r, err := s.runs.Open(ctx, call, runID)
	if err != nil {
		return nil, err
	}
	r.Tick()
	if err := command(r); err != nil {
		return nil, hubFault(err)
	}
	if err := r.Save(ctx); err != nil {
		return nil, err
	}
	reply, err := r.Reply()
	return &reply, err
}

type cancelIn struct {
	RunID  string `json:"runId" required:"true"`
	Reason string `json:"reason" max:"2000"`
}

func (s *Service) cancel(ctx context.Context, call *ops.Call, in *cancelIn) (*run.Reply, error) {
	if !call.Caller.Has(ops.Writers...) {
		err := s.RequireClaim(ctx, call, in.RunID)
		if known := fault.As(err); known != nil && known.Status == http.StatusConflict {
			return nil, fault.Forbidden("A runner may cancel a run only while it holds one of its tasks. Use a token with the api scope.")
		} else if err != nil {
			return nil, err
		}
	}
	return s.steer(ctx, call, in.RunID, func(r *run.Run) error {
		r.Cancel(cmp.Or(in.Reason, "Cancelled by "+call.Caller.Name+"."))
		return nil
	})
}

type pauseIn struct {
	RunID   string `json:"runId" required:"true"`
	Reason  string `json:"reason" enum:"manual,credits_exhausted,quota_exhausted,provider_limited,resume_failed,unknown"`
	Message string `json:"message" max:"2000"`
}

func (s *Service) pause(ctx context.Context, call *ops.Call, in *pauseIn) (*run.Reply, error) {
	return s.steer(ctx, call, in.RunID, func(r *run.Run) error { return r.Pause(cmp.Or(in.Reason, "manual"), in.Message) })
}

type resumeIn struct {
	RunID    string `json:"runId" required:"true"`
	Strategy string `json:"strategy" enum:"continue,smithers_resume,rerun_from_scratch" doc:"rerun_from_scratch cancels the run and returns a new one"`
}

func (s *Service) resume(ctx context.Context, call *ops.Call, in *resumeIn) (*run.Reply, error) {
	if in.Strategy != "rerun_from_scratch" {
		return s.steer(ctx, call, in.RunID, func(r *run.Run) error { return r.Resume() })
	}
	old, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	if old.State.Pause == nil || old.State.End != nil {
		return nil, hubFault(old.Resume())
	}
	req, err := s.afresh(ctx, call, old, &rerunIn{})
	if err != nil {
		return nil, err
	}
	old.Cancel("Started again from scratch by " + call.Caller.Name + ".")
	if err := old.KeepPlace(ctx); err != nil {
		return nil, err
	}
	r, err := s.succeed(ctx, call, old, req)
	if err != nil {
		return nil, err
	}
	reply, err := r.Reply()
	return &reply, err
}
