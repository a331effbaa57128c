package run

import (
	"math"

	"github.com/stepwell/stepwell/internal/core/engine"
)

// nearLimit is the percentage of a budget from which a run is near it.
const nearLimit = 80

// UsageView is what models used: in all, and by their names.
type UsageView struct {
	engine.Usage
	ByModel    map[string]engine.Usage `json:"byModel"`
	ByProvider map[string]engine.Usage `json:"byProvider"`
}

// ShowUsage sums lines of usage.
func ShowUsage(lines []engine.Usage) UsageView {
	v := UsageView{engine.TotalUsage(lines), map[string]engine.Usage{}, map[string]engine.Usage{}}
	add := func(sums map[string]engine.Usage, name string, line engine.Usage) {
		sum := sums[name]
		sum.Add(line)
		sums[name] = sum
	}
	for _, line := range lines {
		add(v.ByModel, line.Model, line)
		add(v.ByProvider, line.Provider, line)
	}
	return v
}

// Usage returns what models used for the run, or nil when none was called.
func (r *Run) Usage() *UsageView {
	if len(r.State.Usage) == 0 {
		return nil
	}
	return new(ShowUsage(r.State.Usage))
}

// BudgetStatus is how much of its budget a run has used. What concerns a limit that is not set is left out.
type BudgetStatus struct {
	engine.Budget
	TokensUsed          int64    `json:"tokensUsed"`
	TokensRemaining     *int64   `json:"tokensRemaining,omitzero"`
	TokensPercentUsed   *float64 `json:"tokensPercentUsed,omitzero"`
	CostMicrosUsed      int64    `json:"costMicrosUsed"`
	CostMicrosRemaining *int64   `json:"costMicrosRemaining,omitzero"`
	CostPercentUsed     *float64 `json:"costPercentUsed,omitzero"`
	PercentUsed         float64  `json:"percentUsed"`
	NearLimit           bool     `json:"nearLimit"`
}

// BudgetStatus is nil for a run without a budget.
func (r *Run) BudgetStatus() *BudgetStatus {
	if r.State.Start.Budget == (engine.Budget{}) {
		return nil
	}
	used := engine.TotalUsage(r.State.Usage)
	s := &BudgetStatus{Budget: r.State.Start.Budget, TokensUsed: used.TotalTokens, CostMicrosUsed: used.CostMicros}
	s.TokensRemaining, s.TokensPercentUsed = s.measure(used.TotalTokens, s.MaxTokens)
	s.CostMicrosRemaining, s.CostPercentUsed = s.measure(used.CostMicros, s.MaxCostMicros)
	s.NearLimit = s.PercentUsed >= nearLimit
	return s
}

func (s *BudgetStatus) measure(used, limit int64) (remaining *int64, percent *float64) {
	if limit == 0 {
		return nil, nil
	}
	percent = new(math.Floor(float64(used)*1000/float64(limit)) / 10)
	s.PercentUsed = max(s.PercentUsed, *percent)
	return new(max(0, limit-used)), percent
}

// BudgetStop says that its budget ended a run.
type BudgetStop struct {
	Stopped bool          `json:"stopped"`
	Reason  string        `json:"reason"`
	Budget  engine.Budget `json:"budget"`
}

// BudgetStop is nil for any other run.
func (r *Run) BudgetStop() *BudgetStop {
	if end := r.State.End; end != nil && end.Arm == engine.ArmBudget {
		return &BudgetStop{true, end.Reason, r.State.Start.Budget}
	}
	return nil
}
