package items

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Move is a change of status that boards may forbid.
type Move struct {
	From, To Status
	// Projects holds the item's project before the change and after it, so that
	// leaving or entering a project in the same call gets round neither's boards.
	Projects []string
	By       Actor
	// New says that the item is being created, with the status From.
	New bool
	// Follows says that the move is part of a run's commit.
	Follows bool
}

// Role is the kind of an Actor.
type Role string

// Manual is another name for Human.
const (
	Manual   Role = "manual"
	Human    Role = "human"
	Agent    Role = "agent"
	Runner   Role = "runner"
	Schedule Role = "schedule"
	Workflow Role = "workflow"
)

// Actor is who makes a move: a caller, or a run.
type Actor struct {
	// Name is a token's; a run has none.
	Name      string `json:"name,omitzero"`
	Role      Role   `json:"role"`
	Workflow  string `json:"workflowSlug,omitzero"`
	RunOrigin string `json:"runOrigin,omitzero"`
}

// Is reports whether the actor has the role. A schedule's run is a workflow's too.
func (a Actor) Is(role Role) bool {
	switch a.Role {
	case Manual, Human:
		return role == Manual || role == Human
	case Schedule:
		return role == Schedule || role == Workflow
	default:
		return role == a.Role
	}
}

func runActor(run *run.Summary) Actor {
	a := Actor{Role: Workflow, Workflow: run.Workflow, RunOrigin: run.Origin.Type}
	if run.Origin.ScheduleID != "" {
		a.Role = Schedule
	}
	return a
}

// Claim is who a caller says is moving an item.
type Claim struct {
	ActorRole    Role   `json:"actorRole" enum:"manual,human,agent,runner,schedule,workflow,system" doc:"This and the next three count only from runner and admin tokens"`
	WorkflowSlug string `json:"workflowSlug" max:"200"`
	RunOrigin    string `json:"runOrigin" max:"80"`
	RunID        string `json:"runId" doc:"Move as this run would"`
}

// Actor returns who the caller is to boards, with a warning if its claim does not count.
func (s *Service) Actor(ctx context.Context, call *ops.Call, c Claim) (a Actor, warnings []string, err error) {
	// Caller.Has would take an admin for a runner.
	switch {
	case slices.Contains(call.Caller.Scopes, ops.Runner):
		a.Role = Runner
	case call.Caller.IsPerson():
		a.Role = Human
	default:
		a.Role = Agent
	}
	if c != (Claim{}) && !call.Caller.Has(ops.Runner) {
		c, warnings = Claim{}, []string{"actorRole, workflowSlug, runOrigin and runId were ignored: only a runner or admin token may give them."}
	}
	if (Actor{Role: c.ActorRole}).Is(Human) && !call.Caller.IsPerson() {
		c.ActorRole, warnings = "", []string{"actorRole was ignored: only a token with the approvals scope counts as a person."}
	}
	if c.RunID != "" {
		r, err := s.Runs.Open(ctx, call, c.RunID)
		if err != nil {
			return a, nil, err
		}
		a = runActor(new(r.Summary()))
	} else if !call.Caller.Agent {
		// The owner's agent has the owner's name, and is not who a board means by it.
		a.Name = call.Caller.Name
	}
	a.Role, a.Workflow, a.RunOrigin = cmp.Or(c.ActorRole, a.Role), cmp.Or(c.WorkflowSlug, a.Workflow), cmp.Or(c.RunOrigin, a.RunOrigin)
	return a, warnings, nil
}

// moveTo makes a move that was permitted. runID names the run that caused it, if one did.
func (it *Item) moveTo(call *ops.Call, to Status, blockedReason, runID string) {
	from := it.Status
	it.Status, it.BlockedReason = to, blockedReason
	it.record(call, "status_changed", fmt.Sprintf("Moved from %s to %s", from, to), EventData{From: from, To: to, RunID: runID})
}
