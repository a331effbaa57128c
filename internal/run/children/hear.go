package children

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/run"
)

// reasonRunes bounds a child's reason, which each run above it repeats.
const reasonRunes = 2000

// hear looks at those of the children that the parent still waits for.
func (v *visit) hear(ctx context.Context, ids []string) (err error) {
	v.parent.Together(func() {
		for _, task := range v.parent.State.OpenChildren(v.parent.Def) {
			heard := v.parent.State.For(task).OpenChild()
			if err != nil || heard == nil || !slices.Contains(ids, heard.RunID) {
				continue
			}
			var child *run.Run
			if child, err = v.runs.Find(ctx, v.call, heard.RunID); child != nil {
				err = v.take(task, child)
			} else if err == nil {
				gone := fault.Conflict("The child run %s of step %q no longer exists.", heard.RunID, task.Name).Coded(engine.CodeChildFailed)
				v.parent.Return(task, engine.Returned{RunID: heard.RunID, Status: "purged"}, engine.Result{Err: gone.With(failure{RunID: heard.RunID})})
			}
		}
	})
	return err
}

// take brings a task up to date with its child.
func (v *visit) take(task engine.Task, child *run.Run) error {
	if standing := child.Standing(); !standing.Over() {
		v.parent.Hear(task, standing)
		return child.Err()
	}
	status := child.Summary().Status
	var result engine.Result
	if status == run.Succeeded {
		result = resultOf(child)
	} else {
		result.Err = v.failureOf(child, status)
	}
	repeats := result.Err != nil && (status == run.Succeeded || child.RetryRepeats())
	v.parent.Return(task, engine.Returned{RunID: child.State.ID, Status: string(status), Usage: child.State.Usage, Repeats: repeats}, result)
	return child.Err()
}

func resultOf(child *run.Run) engine.Result {
	if output, err := child.Result(); output != nil || err != nil {
		return engine.Result{Output: output, Err: err}
	}
	output, omitted := child.Outputs(engine.MaxGathered)
	if omitted != nil {
		return engine.Result{Err: fault.TooLarge("The child run %s succeeded, but with %s its outputs pass %d MiB. Give workflow %q a top-level output that picks what is needed.",
			child.State.ID, strings.Join(omitted, ", "), engine.MaxGathered>>20, child.Def.ID).Coded("RESULTS_TOO_LARGE").With(failure{RunID: child.State.ID})}
	}
	return engine.Result{Output: output}
}

// failure is the details of a step's error.
type failure struct {
	RunID    string     `json:"runId"`
	Workflow string     `json:"workflow,omitzero"`
	Status   run.Status `json:"status,omitzero"`
	URL      string     `json:"url,omitzero"`
	// Step and Error are the child's own, if one of its steps failed it.
	Step  string       `json:"step,omitzero"`
	Error *fault.Error `json:"error,omitzero"`
}

func (v *visit) failureOf(child *run.Run, status run.Status) *fault.Error {
	end := child.State.End
	details := failure{RunID: child.State.ID, Workflow: child.Def.ID, Status: status, URL: run.ConsoleURL(v.asStarter(), "runs", child.State.ID), Step: end.Cause()}
	if step := child.Def.Step(details.Step); step != nil {
		details.Error = child.State.Of(step).Error
	}
	message := fmt.Sprintf("The child run %s of workflow %q ended as %s. %s", child.State.ID, child.Def.ID, status, shorten.Marked(end.Reason, reasonRunes))
	err := fault.Conflict("%s", strings.TrimSpace(message)).Coded(engine.CodeChildFailed).With(details)
	// What a person, a guard or a budget has stopped is not tried again unasked.
	err.Retryable = status.Failure() && status != run.BlockedByGate && status != run.BudgetExceeded
	return err
}
