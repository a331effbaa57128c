// Package usage reports what models used: for a run from its journal, and for the hub from daily sums.
package usage

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const usualDays = 30

// Service declares the operations.
type Service struct{ Runs *run.Service }

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[runIn, runOut]{Spec: ops.Spec{
		Name: "get_run_usage", Description: "Read the tokens and cost that models used for a run, and what is left of its budget.",
		Method: http.MethodGet, Path: "/runs/{runId}/usage", Toolset: "usage",
	}, Handle: s.ofRun})
	ops.Add(reg, ops.Op[summaryIn, Summary]{Spec: ops.Spec{
		Name: "get_usage_summary", Description: "Sum the tokens and cost that models used, by model, workflow and day.",
		Method: http.MethodGet, Path: "/usage/summary", Toolset: "usage",
	}, Handle: func(ctx context.Context, call *ops.Call, in *summaryIn) (*Summary, error) {
		return Summarize(ctx, call, cmp.Or(in.Days, usualDays))
	}})
}

type runIn struct {
	RunID string `json:"runId" required:"true"`
}

type runOut struct {
	RunID        string            `json:"runId"`
	Status       run.Status        `json:"status"`
	Usage        run.UsageView     `json:"usage"`
	Budget       engine.Budget     `json:"budget,omitzero"`
	BudgetStatus *run.BudgetStatus `json:"budgetStatus"`
	BudgetStop   *run.BudgetStop   `json:"budgetStop"`
}

func (s *Service) ofRun(ctx context.Context, call *ops.Call, in *runIn) (*runOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	return &runOut{r.State.ID, r.Summary().Status, run.ShowUsage(r.State.Usage), r.State.Start.Budget, r.BudgetStatus(), r.BudgetStop()}, r.Err()
}

type summaryIn struct {
	Days int `json:"days" min:"1" max:"365" doc:"Days in UTC, today included; 30 by default"`
}

// Summary is what models used from the start of the day Since until now.
type Summary struct {
	Days       int                     `json:"days"`
	Since      string                  `json:"since"`
	Usage      run.UsageView           `json:"usage"`
	ByWorkflow map[string]engine.Usage `json:"byWorkflow"`
	// ByDay is oldest first, and leaves out days without usage.
	ByDay []Day `json:"byDay"`
}

// Day is what models used on one date.
type Day struct {
	Date string `json:"date"`
	engine.Usage
}

// Summarize sums the last days, today included. It reads at most 16 rows for each, and the receipts since the last sweep.
func Summarize(ctx context.Context, call *ops.Call, days int) (*Summary, error) {
	s := &Summary{Days: days, Since: date(call.Now.Add(-time.Duration(days-1) * day)), ByWorkflow: map[string]engine.Usage{}}
	var lines []engine.Usage
	rows, err := read(ctx, call.Tx.DB(), s.Since, days)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(rows, func(a, b *rollup) int { return cmp.Compare(a.Date, b.Date) })
	for _, row := range rows {
		lines = append(lines, row.ByModel...)
		for workflow, used := range row.ByWorkflow {
			addTo(s.ByWorkflow, workflow, used)
		}
		if n := len(s.ByDay); n == 0 || s.ByDay[n-1].Date != row.Date {
			s.ByDay = append(s.ByDay, Day{Date: row.Date})
		}
		s.ByDay[len(s.ByDay)-1].Add(engine.TotalUsage(row.ByModel))
	}
	s.Usage = run.ShowUsage(lines)
	return s, nil
}
