package run

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
)

// Status is a run's status in the hub's words.
type Status string

// The first four are open, the rest ended.
const (
	Queued          Status = "queued"
	Running         Status = "running"
	Paused          Status = "paused"
	WaitingApproval Status = "waiting_approval"

	Succeeded        Status = "succeeded"
	Cancelled        Status = "cancelled"
	Failed           Status = "failed"
	BlockedByGate    Status = "blocked_by_gate"
	ProviderLimited  Status = "provider_limited"
	TimedOut         Status = "timed_out"
	InvalidOutput    Status = "invalid_output"
	InfraUnavailable Status = "infra_unavailable"
	BudgetExceeded   Status = "budget_exceeded"
)

// OpenStatuses and EndedStatuses are, together, every Status.
var (
	OpenStatuses  = []Status{Queued, Running, Paused, WaitingApproval}
	EndedStatuses = []Status{Succeeded, Cancelled, Failed, BlockedByGate, ProviderLimited, TimedOut, InvalidOutput, InfraUnavailable, BudgetExceeded}
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return !slices.Contains(OpenStatuses, s) }

// Failure reports whether the run ended badly without anyone's deciding so.
func (s Status) Failure() bool { return s.Ended() && s != Succeeded && s != Cancelled }

func statusOf(t *engine.Turn, outlook engine.Outlook, waitingFor engine.Party) Status {
	s := t.State
	switch {
	case s.End != nil:
		return Status(t.EndStatus())
	case slices.ContainsFunc(s.Open, func(q *engine.Question) bool { return q.Kind != engine.KindEscalation && !q.Branch }):
		return WaitingApproval
	case waitingFor == engine.ForPlace:
		return Queued
	case s.Halted():
		return Paused
	case len(s.Open) > 0:
		return WaitingApproval
	case waitingFor == engine.ForRunner && outlook.Queued && !outlook.Leased:
		return Queued
	default:
		return Running
	}
}
