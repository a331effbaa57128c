package schedules

import (
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// View is a schedule as the tools show it.
type View struct {
	Definition
	// Kind is cron or once, and State is enabled, disabled or broken.
	Kind    string `json:"kind"`
	Enabled bool   `json:"enabled"`
	State   string `json:"state"`
	Progress
	Preview Preview `json:"preview"`
}

func (s *Service) view(ctx context.Context, call *ops.Call, sc *schedule) (*View, error) {
	views, err := s.views(ctx, call, []*schedule{sc})
	if err != nil {
		return nil, err
	}
	return views[0], nil
}

// views shows a schedule as broken as soon as it could not fire, before any firing has found that out.
func (s *Service) views(ctx context.Context, call *ops.Call, all []*schedule) ([]*View, error) {
	var runIDs []string
	for _, sc := range all {
		if sc.LastRunID != "" && sc.LastStatus == "" {
			runIDs = append(runIDs, sc.LastRunID)
		}
	}
	lastRuns, err := run.Summaries.GetMany(ctx, call.Tx, runIDs)
	if err != nil {
		return nil, err
	}
	views := make([]*View, len(all))
	for i, sc := range all {
		v := &View{Definition: sc.Definition, Progress: sc.Progress, Kind: "cron", State: "disabled"}
		if at := slices.IndexFunc(lastRuns, func(r *run.Summary) bool { return r.ID == sc.LastRunID }); at >= 0 {
			v.LastStatus = string(lastRuns[at].Status)
		}
		if sc.enabled() || sc.noDefinition || sc.noProgress {
			_, broken, err := s.examine(ctx, call, sc)
			if err != nil {
				return nil, err
			}
			if broken != nil {
				v.breakWith(broken)
			}
		}
		if v.Enabled = v.enabled(); v.Enabled {
			v.State = "enabled"
		} else if v.BrokenReason != "" {
			v.State = "broken"
		}
		if sc.RunAt != 0 {
			v.Kind, v.Preview.Description = "once", "Once, at "+sc.RunAt.String()
			if sc.RunAt > call.Now {
				v.Preview.NextRuns = []stamp.Time{sc.RunAt}
			}
		} else if r, _ := sc.recurrence(call.Now); r != nil {
			v.Preview = r.preview(call.Now, 3)
		}
		views[i] = v
	}
	return views, nil
}
