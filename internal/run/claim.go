package run

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
)

// Claim is a pool's claim as its agent holds it: the id, then the workflows that the agent asked for.
// So every reply can offer next_task as it was called, also once the run has forgotten the claim.
type Claim string

// NewClaim makes a Claim.
func NewClaim(id string, workflows []string) Claim {
	if len(workflows) > 0 {
		id += "?" + url.Values{"w": workflows}.Encode()
	}
	return Claim(id)
}

// ID returns the engine's id for the claim.
func (c Claim) ID() string {
	id, _, _ := strings.Cut(string(c), "?")
	return id
}

// Workflows returns those that the agent asked for; none means all.
func (c Claim) Workflows() []string {
	_, query, _ := strings.Cut(string(c), "?")
	values, _ := url.ParseQuery(query) // They only fill in a suggestion.
	return values["w"]
}

// ClaimEnded is the refusal of a claim that is not held.
func ClaimEnded() *fault.Error {
	return fault.Conflict("The claim has ended: its task was answered or given back, its time ran out, or the run is over. " +
		"This call changed nothing. Leave the task, and call next_task.").Coded("STATE_CLAIM_ENDED")
}

// NextTaskAction offers next_task.
func NextTaskAction(workflows []string, orientation string) Action {
	fixed := Arguments{Workflows: workflows, WaitSeconds: int(MaxWait / time.Second)}
	return Action{
		Instruction:   Instruction{Tool: "next_task", Params: fixed, CallWith: fixed},
		HumanReadable: "Call next_task to claim a task.", Orientation: orientation,
	}
}

// ClaimedAction is StepAction for the agent that holds the task.
func (r *Run) ClaimedAction(task engine.Task, claim Claim) Action {
	a := r.StepAction(task)
	a.Instruction.Params.Claim, a.Instruction.CallWith.Claim = claim, claim
	a.Orientation += fmt.Sprintf(" The claim lasts %.0f minutes; append_trace with it renews it. If you cannot do the step, call release_task with run_id and claim.", engine.ClaimTerm.Minutes())
	return a
}

// poolActions are for whoever drives a run with tasks that are the pool's.
func (r *Run) poolActions(o engine.Outlook) (actions []Action) {
	if task, since := r.State.NextInPool(r.Def); since != 0 && r.State.For(task).NeedsClaim() {
		actions = append(actions, NextTaskAction([]string{r.Def.ID}, "Step "+task.Name+" is for the pool. If you are one of its agents, claim a task, and come back to this run with advance_run."))
	}
	if !o.Busy {
		actions = append(actions, r.advanceAction("The run waits for the pool's agents."))
	}
	return actions
}
