package engine

import (
	"fmt"
	"slices"
)

// Usage is what calls to one model used. Cost is in millionths of a dollar.
type Usage struct {
	Provider         string `json:"provider,omitzero"`
	Model            string `json:"model,omitzero"`
	PromptTokens     int64  `json:"promptTokens"`
	CompletionTokens int64  `json:"completionTokens"`
	TotalTokens      int64  `json:"totalTokens"`
	CostMicros       int64  `json:"costMicros"`
	Calls            int64  `json:"calls"`
	// Unpriced counts the calls whose cost is unknown, and so not in CostMicros.
	Unpriced int64 `json:"unpricedCalls,omitzero"`
}

// Add adds other's counts to u's.
func (u *Usage) Add(other Usage) {
	u.PromptTokens += other.PromptTokens
	u.CompletionTokens += other.CompletionTokens
	u.TotalTokens += other.TotalTokens
	u.CostMicros += other.CostMicros
	u.Calls += other.Calls
	u.Unpriced += other.Unpriced
}

// AddUsage returns a copy of byModel with u added to its model's line.
func AddUsage(byModel []Usage, u Usage) []Usage {
	i := slices.IndexFunc(byModel, func(line Usage) bool { return line.Provider == u.Provider && line.Model == u.Model })
	if byModel = slices.Clone(byModel); i < 0 {
		return append(byModel, u)
	}
	byModel[i].Add(u)
	return byModel
}

// TotalUsage sums usage over models.
func TotalUsage(byModel []Usage) (total Usage) {
	for _, line := range byModel {
		total.Add(line)
	}
	return total
}

// Use records usage, which ends the run if that reaches its budget. step may be empty.
func (t *Turn) Use(step string, u Usage) {
	t.emit(Event{Step: step, Used: &u})
	t.advance()
}

func (t *Turn) endIfOverBudget() {
	budget, used := t.State.Start.Budget, TotalUsage(t.State.Usage)
	var reason string
	switch {
	case t.State.End != nil:
		return
	case budget.MaxTokens > 0 && used.TotalTokens >= budget.MaxTokens:
		reason = fmt.Sprintf("The run has used %d tokens, and its budget is %d.", used.TotalTokens, budget.MaxTokens)
	case budget.MaxCostMicros > 0 && used.CostMicros >= budget.MaxCostMicros:
		reason = fmt.Sprintf("The run has cost %d millionths of a dollar, and its budget is %d.", used.CostMicros, budget.MaxCostMicros)
	default:
		return
	}
	t.emit(Event{Noted: &Note{Type: "run.budget.exceeded", Message: reason}})
	t.end(&Ended{Phase: PhaseFailed, Arm: ArmBudget, Reason: reason})
}
