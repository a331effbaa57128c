package views

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

type node struct {
	ID          string          `json:"id"`
	Description string          `json:"description,omitzero"`
	Kind        definition.Kind `json:"kind"`
	Gate        bool            `json:"gate,omitzero"`
	Status      engine.Status   `json:"status"`
	Attempts    int             `json:"attempts,omitzero"`
	Choice      string          `json:"choice,omitzero"`
	run.Progress
	// Reason is why the step failed, was skipped or is held back.
	Reason    string     `json:"reason,omitzero"`
	UpdatedAt stamp.Time `json:"updatedAt,omitzero"`
}

type edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// loop is the edge from a repeating step back to where its next pass starts. It is apart from the others, which have no cycle.
type loop struct {
	edge
	Max int `json:"max"`
	// Taken counts how often the step has gone back since an outer loop last did.
	Taken int `json:"taken"`
}

type flowOut struct {
	RunID       string                `json:"runId"`
	Status      run.Status            `json:"status"`
	WaitingFor  engine.Party          `json:"waitingFor,omitzero"`
	CurrentStep string                `json:"currentStep,omitzero"`
	Counts      map[engine.Status]int `json:"counts"`
	Nodes       []node                `json:"nodes"`
	Edges       []edge                `json:"edges"`
	Loops       []loop                `json:"loops,omitempty"`
}

// stepStatus tells apart the steps that could start from those that must wait.
func stepStatus(r *run.Run, step *definition.Step) engine.Status {
	if r.Eligible(step) {
		return "ready"
	}
	return run.ShownStatus(r.State.Of(step).Status)
}

func (s *Service) flow(ctx context.Context, call *ops.Call, in *runRef) (*flowOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	summary := r.Summary()
	out := &flowOut{RunID: summary.ID, Status: summary.Status, WaitingFor: summary.WaitingFor, CurrentStep: r.CurrentStep(), Counts: map[engine.Status]int{}}
	held := map[string]string{}
	for _, o := range r.Obstacles() {
		held[o.Step] = o.Reason
	}
	for _, step := range r.Def.Steps {
		st, reason := r.State.Of(step), held[step.Name]
		if st.Skip != nil {
			reason = st.Skip.Kind
		} else if st.Error != nil {
			reason = st.Error.Message
		}
		n := node{
			ID: step.Name, Description: shorten.InJSON(step.Description, nameBytes), Kind: step.Kind, Gate: step.Gate != nil, Status: stepStatus(r, step),
			Attempts: len(st.Attempts), Choice: st.Choice, Reason: shorten.InJSON(reason, detailBytes), UpdatedAt: st.At, Progress: r.Progress(step),
		}
		out.Nodes = append(out.Nodes, n)
		out.Counts[n.Status]++
		if repeat := step.Repeat; repeat != nil {
			out.Loops = append(out.Loops, loop{edge{step.Name, repeat.From}, repeat.Max, st.Rounds})
		}
		for _, i := range step.Needs {
			out.Edges = append(out.Edges, edge{r.Def.Steps[i].Name, step.Name})
		}
	}
	return out, r.Err()
}
