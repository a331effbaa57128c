package dispatch

import (
	"context"
	"maps"
	"slices"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

const (
	degraded  = "degraded"
	unhealthy = "unhealthy"
)

func (r *record) view(now stamp.Time) protocol.View {
	v := protocol.View{Registration: r.Registration, Status: "offline", Online: r.online(now), LastHeartbeatAt: r.LastHeartbeatAt, CreatedAt: r.CreatedAt}
	if v.Online {
		v.Status, v.ActiveRuns = "online", len(r.Held)
	}
	if v.ActiveRuns > 0 {
		v.CurrentRunID = r.Held[0].RunID
	}
	switch {
	case !v.Online && len(r.Held) > 0:
		v.Health = protocol.Health{Score: 0, State: unhealthy, Issues: []string{"It fell silent while it held tasks."}}
	case !v.Online:
		v.Health = protocol.Health{State: "offline"}
	case r.Leaving:
		v.Health = protocol.Health{Score: 50, State: degraded, Issues: []string{"It is stopping, and takes no new task."}}
	default:
		v.Health, v.AvailableSlots = protocol.Health{Score: 100, State: "healthy"}, max(0, r.Capacity-len(r.Held))
	}
	return v
}

// Pool counts the runners and their slots.
type Pool struct {
	TotalCapacity    int `json:"totalCapacity"`
	TotalActive      int `json:"totalActive"`
	AvailableSlots   int `json:"availableSlots"`
	OnlineRunners    int `json:"onlineRunners"`
	Runners          int `json:"runners"`
	UnhealthyRunners int `json:"unhealthyRunners"`
	DegradedRunners  int `json:"degradedRunners"`
}

func (p *Pool) add(v protocol.View) {
	p.Runners++
	p.TotalActive += v.ActiveRuns
	p.AvailableSlots += v.AvailableSlots
	if v.Online {
		p.OnlineRunners++
		p.TotalCapacity += v.Capacity
	}
	switch v.Health.State {
	case unhealthy:
		p.UnhealthyRunners++
	case degraded:
		p.DegradedRunners++
	}
}

// ReadPool costs one query.
func ReadPool(ctx context.Context, call *ops.Call) (Pool, error) {
	out, err := list(ctx, call, nil)
	return out.Pool, err
}

type listOut struct {
	Runners []protocol.View `json:"runners"`
	Pool    Pool            `json:"pool"`
}

func list(ctx context.Context, call *ops.Call, _ *struct{}) (*listOut, error) {
	all, err := readFleet(ctx, call)
	out := &listOut{}
	for _, r := range all {
		v := r.view(call.Now)
		out.Runners = append(out.Runners, v)
		out.Pool.add(v)
	}
	return out, err
}

type repoOption struct {
	Value    string `json:"value"`
	Label    string `json:"label"`
	Selector string `json:"selector"`
	Default  bool   `json:"default"`
	// Online says that a runner that has it is.
	Online bool `json:"online"`
}

type repoOptionsOut struct {
	Options []repoOption `json:"options"`
	// Default is the option to suggest: the only one, if there is only one.
	Default *repoOption `json:"default"`
	RepoDir string      `json:"repoDir"`
}

func repoOptions(ctx context.Context, call *ops.Call, _ *struct{}) (*repoOptionsOut, error) {
	all, err := readFleet(ctx, call)
	online := map[string]bool{}
	for _, r := range all {
		for _, repo := range r.Repos {
			online[repo.Name] = online[repo.Name] || r.online(call.Now)
		}
	}
	out := &repoOptionsOut{RepoDir: "input.repoDir may name one of these by its absolute path on a runner. No other folder can be chosen."}
	for _, name := range slices.Sorted(maps.Keys(online)) {
		out.Options = append(out.Options, repoOption{name, name, "repo", len(online) == 1, online[name]})
	}
	if len(online) == 1 {
		out.Default = &out.Options[0]
	}
	return out, err
}
