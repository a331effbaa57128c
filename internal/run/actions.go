package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/prompt"
)

// Action is one call that moves a run on.
type Action struct {
	Instruction   Instruction `json:"instruction"`
	HumanReadable string      `json:"human_readable"`
	Orientation   string      `json:"orientation"`
	InputSchema   jsonx.Raw   `json:"input_schema,omitzero"`
	OutputSchema  jsonx.Raw   `json:"output_schema,omitzero"`
	Prompt        string      `json:"prompt,omitzero"`
	Instructions  string      `json:"instructions,omitzero"`
	Profile       string      `json:"agent_profile_instructions,omitzero"`
	// Item is the one of a list that the action is about, when no prompt tells of it.
	Item jsonx.Raw `json:"item,omitzero"`
	// Feedback says what sent the run back, as the prompt does too.
	Feedback *engine.Rework `json:"feedback,omitzero"`
}

// Instruction names a tool. Params are its fixed arguments; CallWith adds placeholders for the rest.
type Instruction struct {
	Tool     string    `json:"tool"`
	Params   Arguments `json:"params"`
	CallWith Arguments `json:"call_with"`
}

// Arguments are those of execute_step, submit_human_response, advance_run or next_task.
type Arguments struct {
	RunID   string `json:"run_id,omitzero"`
	Command string `json:"command,omitzero"`
	// Pass counts from 1, and is set in a loop. Item is an index.
	Pass        int       `json:"pass,omitzero"`
	Item        *int      `json:"item,omitzero"`
	GateID      string    `json:"gate_id,omitzero"`
	ClaimToken  string    `json:"claim_token,omitzero"`
	Params      jsonx.Raw `json:"params,omitzero"`
	Choice      string    `json:"choice,omitzero"`
	Values      jsonx.Raw `json:"values,omitzero"`
	Claim       Claim     `json:"claim,omitzero"`
	Workflows   []string  `json:"workflows,omitempty"`
	WaitSeconds int       `json:"waitSeconds,omitzero"`
}

const (
	// promptBudget keeps a reply with many large prompts inside Lambda's limit.
	promptBudget = 1 << 20
	// itemsBudget is smaller, because every answer to an item lists the others again.
	itemsBudget = 12 << 10
	actionBytes = 500
)

// ownActions is NextActions without the run's children and its parent.
func (r *Run) ownActions(since int64) []Action {
	if r.State.End != nil {
		return nil
	}
	if r.State.Blocker() != nil {
		return r.questionActions(since)
	}
	if r.WaitingFor() == engine.ForPlace {
		return []Action{r.advanceAction("The run is queued behind others with the same concurrency key.")}
	}
	// A step whose precondition is false comes last, so that taking the first action always makes progress if any does.
	var ready, unmet []engine.Task
	for task := range r.State.Tasks(r.Def) {
		switch {
		case !r.AwaitsCaller(task):
		case task.Item != 0 || r.Unmet(task.Step) == "":
			ready = append(ready, task)
		default:
			unmet = append(unmet, task)
		}
	}
	var actions []Action
	size := 0
	for _, task := range slices.Concat(ready, unmet) {
		a, budget := r.StepAction(task), promptBudget
		if task.Item != 0 {
			budget = itemsBudget
		}
		if size += actionBytes + len(a.Prompt) + len(a.Profile) + len(a.InputSchema) + len(a.Item); size > budget && len(actions) > 0 {
			actions[len(actions)-1].Orientation += " More steps are ready; they are listed once these are answered."
			break
		}
		actions = append(actions, a)
	}
	actions = append(actions, r.questionActions(since)...)
	outlook := r.State.Outlook(r.Def)
	if outlook.Pooled && r.State.Pause == nil {
		actions = append(actions, r.poolActions(outlook)...)
	}
	if outlook.Busy && !slices.ContainsFunc(actions, func(a Action) bool { return a.Instruction.Tool == "advance_run" }) {
		actions = append(actions, r.advanceAction("Automatic steps are under way."))
	} else if awaited := r.Awaited(); awaited != "" {
		actions = append(actions, r.advanceAction(awaited))
	}
	return actions
}

// StepAction is what whoever answers an agent step is given.
func (r *Run) StepAction(task engine.Task) Action {
	a := r.firstAction(task)
	if task.Item != 0 && a.Prompt == "" {
		a.Item = r.Scope(task).Value(definition.RootItem, "", "")
	}
	if a.Feedback = r.Rework(task); a.Feedback != nil {
		a.Prompt = strings.TrimSpace(a.Prompt + "\n\n" + prompt.Rework(a.Feedback))
	}
	return a
}

// firstAction is StepAction without a word of earlier passes.
func (r *Run) firstAction(task engine.Task) Action {
	schema := cmp.Or(task.InputSchema, task.OutputSchema)
	fixed := Arguments{RunID: r.State.ID, Command: task.Name}
	if task.Loops != nil {
		fixed.Pass = task.Pass + 1
	}
	if task.Item != 0 {
		fixed.Item = new(task.Item - 1)
	}
	with := fixed
	with.Params = schema.Skeleton()
	a := Action{
		Instruction:   Instruction{Tool: "execute_step", Params: fixed, CallWith: with},
		HumanReadable: task.Description,
		Orientation:   "Do step " + task.Name + ", then call execute_step with your answer as params.",
		InputSchema:   schema.Raw(), Prompt: r.Prompt(task), Instructions: r.Instructions(task), Profile: r.briefed(r.Def.Profiles[task.Profile]),
	}
	if task.InputSchema != nil {
		a.OutputSchema = task.OutputSchema.Raw()
	}
	return a
}

func (r *Run) advanceAction(orientation string) Action {
	fixed := Arguments{RunID: r.State.ID}
	return Action{
		Instruction:   Instruction{Tool: "advance_run", Params: fixed, CallWith: fixed},
		HumanReadable: "Call advance_run to wait for the run to move.", Orientation: orientation,
	}
}
