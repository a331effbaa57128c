package views

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/usage"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	defaultStatsDays = 30
	// statsWindow is the most summaries that one call reads.
	statsWindow = 5000
	oneDay      = 24 * time.Hour
)

type statsIn struct {
	Workflow string `json:"workflow" required:"true" max:"200"`
	Days     int    `json:"days" min:"1" max:"365" doc:"Days in UTC, today included; 30 by default"`
}

// spread sums up lengths of time. Its percentiles are by nearest rank, so each is a time that was seen.
type spread struct {
	Count    int   `json:"count"`
	MedianMs int64 `json:"medianMs"`
	P95Ms    int64 `json:"p95Ms"`
	MaxMs    int64 `json:"maxMs"`
	TotalMs  int64 `json:"totalMs"`
}

// spreadOf sorts ms. It returns nil if there are none.
func spreadOf(ms []int64) *spread {
	if len(ms) == 0 {
		return nil
	}
	slices.Sort(ms)
	rank := func(percent int) int64 { return ms[(len(ms)*percent+99)/100-1] }
	s := &spread{Count: len(ms), MedianMs: rank(50), P95Ms: rank(95), MaxMs: rank(100)}
	for _, n := range ms {
		s.TotalMs += n
	}
	return s
}

// outcomes counts runs by how they stand.
type outcomes struct {
	Runs      int `json:"runs"`
	Succeeded int `json:"succeeded,omitzero"`
	Failed    int `json:"failed,omitzero"`
	Cancelled int `json:"cancelled,omitzero"`
	Open      int `json:"open,omitzero"`
	// SuccessRate and Duration are of the runs that succeeded or failed, and absent without any.
	SuccessRate *float64 `json:"successRate,omitzero"`
	Duration    *spread  `json:"duration,omitzero"`
}

func outcomesOf(runs []*run.Summary) outcomes {
	o := outcomes{Runs: len(runs)}
	var took []int64
	for _, s := range runs {
		switch {
		case !s.Status.Ended():
			o.Open++
			continue
		case s.Status == run.Cancelled:
			o.Cancelled++
			continue
		case s.Status == run.Succeeded:
			o.Succeeded++
		default:
			o.Failed++
		}
		took = append(took, int64(s.EndedAt-s.CreatedAt))
	}
	if o.Duration = spreadOf(took); o.Duration != nil {
		// Rounding down keeps one failure in thousands from reading as none.
		o.SuccessRate = new(math.Floor(float64(o.Succeeded)*1e4/float64(len(took))) / 1e4)
	}
	return o
}

type dayStats struct {
	Date string `json:"date"`
	outcomes
	WaitingForPeople *spread `json:"waitingForPeople,omitzero"`
	CostMicros       int64   `json:"costMicros,omitzero"`
}

type statsOut struct {
	Workflow string `json:"workflow"`
	Days     int    `json:"days"`
	// Since and Until bound the creation of the runs that are counted. Truncated says that Since is later than Days asked for.
	Since     stamp.Time `json:"since"`
	Until     stamp.Time `json:"until"`
	Truncated bool       `json:"truncated"`
	outcomes
	ByStatus map[run.Status]int `json:"byStatus"`
	// Usage is from the daily sums, from the day of Since.
	Usage engine.Usage `json:"usage"`
	sampled
	// ByDay is oldest first, and leaves out days with neither runs nor cost.
	ByDay []dayStats `json:"byDay"`
	Note  string     `json:"note"`
}

func dateOf(t stamp.Time) string { return t.Std().Format(time.DateOnly) }

func (s *Service) workflowStats(ctx context.Context, call *ops.Call, in *statsIn) (*statsOut, error) {
	out := &statsOut{Workflow: in.Workflow, Days: cmp.Or(in.Days, defaultStatsDays), Until: call.Now, ByStatus: map[run.Status]int{}}
	out.Since = stamp.Of(call.Now.Std().Truncate(oneDay)).Add(-time.Duration(out.Days-1) * oneDay)
	q := run.OfWorkflow(in.Workflow)
	q.After, q.Limit = out.Since.String(), statsWindow
	page, err := run.Summaries.List(ctx, call.Tx, store.Listing[run.Summary]{Query: q})
	if err != nil {
		return nil, err
	}
	runs := page.Items
	if len(runs) == 0 {
		// A misspelt name must not read as a quiet month.
		if _, _, err := s.Runs.Workflows.Current(ctx, call.Tx, in.Workflow); err != nil {
			return nil, err
		}
	}
	if out.Truncated = page.NextCursor != ""; out.Truncated {
		out.Since = runs[len(runs)-1].CreatedAt
	}
	byDate := map[string][]*run.Summary{}
	for _, r := range runs {
		date := dateOf(r.CreatedAt)
		byDate[date] = append(byDate[date], r)
		out.ByStatus[r.Status]++
	}
	seen, err := s.sample(ctx, call, runs)
	if err != nil {
		return nil, err
	}
	used, exact, err := usage.OfWorkflow(ctx, call, in.Workflow, out.Since)
	if err != nil {
		return nil, err
	}
	out.outcomes, out.sampled = outcomesOf(runs), seen.sum()
	for t := out.Since; dateOf(t) <= dateOf(call.Now); t = t.Add(oneDay) {
		date := dateOf(t)
		if out.Usage.Add(used[date]); byDate[date] != nil || used[date].CostMicros > 0 {
			out.ByDay = append(out.ByDay, dayStats{date, outcomesOf(byDate[date]), spreadOf(seen.waits[date]), used[date].CostMicros})
		}
	}
	out.Note = out.coverage(exact)
	return out, nil
}

// coverage says what the figures rest on.
func (o *statsOut) coverage(exactUsage bool) string {
	note := fmt.Sprintf("Counts and durations cover every run created since %s (UTC), child runs aside.", dateOf(o.Since))
	if o.Truncated {
		note = fmt.Sprintf("Counts and durations cover only the newest %d runs, created since %s, child runs aside.", statsWindow, o.Since)
	}
	if o.Sample.Runs < o.Runs {
		note += fmt.Sprintf(" Waiting, steps and the cost of a run are from a sample of %d of the %d.", o.Sample.Runs, o.Runs)
	} else if o.Runs > 0 {
		note += " Waiting, steps and the cost of a run are from all of them."
	}
	if o.Sample.MoreFailed > 0 {
		note += fmt.Sprintf(" Failures of steps are also from %d more of the failed runs.", o.Sample.MoreFailed)
	}
	if o.Sample.Cut > 0 {
		note += fmt.Sprintf(" Only the start of the journal was read for %d of them.", o.Sample.Cut)
	}
	if !exactUsage {
		note += " The total cost may be too low: on some days too many workflows used models for each to be summed apart."
	}
	return note
}
