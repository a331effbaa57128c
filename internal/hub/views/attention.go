package views

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	defaultAttention = 10
	recentFailure    = 24 * time.Hour
	// failureWindow is how many runs of each failure status are examined.
	failureWindow = 50
	needFailed    = "failed"
)

// needs are the reasons for attention, most pressing first.
var needs = []string{string(engine.ForPerson), string(engine.ForOperator), string(engine.ForAgent), needFailed}

type attentionIn struct {
	Limit int `json:"limit" min:"1" max:"100" doc:"The most runs for each reason"`
}

type attentionRow struct {
	run.Row
	Reason     string `json:"reason"`
	NextAction string `json:"nextAction"`
}

type attentionOut struct {
	Runs []attentionRow `json:"runs"`
	// Counts has the runs found for each reason, listed or not.
	Counts    map[string]int `json:"counts"`
	Truncated bool           `json:"truncated"`
	Note      string         `json:"note,omitzero"`
}

func attention(ctx context.Context, call *ops.Call, in *attentionIn) (*attentionOut, error) {
	out, found := &attentionOut{Counts: map[string]int{}}, map[string][]*run.Summary{}
	for _, status := range slices.Concat(run.OpenStatuses, run.EndedStatuses) {
		q := run.WithStatus(status)
		switch {
		case status.Failure():
			q.Limit = failureWindow
		case status.Ended():
			continue
		default:
			q.Limit = countWindow
		}
		page, err := run.Summaries.List(ctx, call.Tx, store.Listing[run.Summary]{Query: q})
		if err != nil {
			return nil, err
		}
		stale := false
		for _, s := range page.Items {
			if stale = s.EndedAt != 0 && call.Now.Sub(s.EndedAt) > recentFailure; !stale {
				need := cmp.Or(string(s.WaitingFor), needFailed)
				if s.WaitingFor == engine.ForPool {
					need = string(engine.ForAgent)
				}
				found[need] = append(found[need], s)
			}
		}
		out.Truncated = out.Truncated || page.NextCursor != "" && !stale
	}
	for _, need := range needs {
		list := found[need]
		slices.SortFunc(list, func(a, b *run.Summary) int {
			return cmp.Or(cmp.Compare(b.UpdatedAt, a.UpdatedAt), cmp.Compare(b.ID, a.ID))
		})
		listed := min(len(list), cmp.Or(in.Limit, defaultAttention))
		for _, s := range list[:listed] {
			out.Runs = append(out.Runs, attentionRow{s.Row(call), need, advice(s)})
		}
		out.Counts[need], out.Truncated = len(list), out.Truncated || listed < len(list)
	}
	if out.Truncated {
		out.Note = "Only the newest runs of each status were examined and listed. Call list_runs with a status to page through the rest."
	}
	return out, nil
}

// advice says in a sentence what to do about a run.
func advice(s *run.Summary) string {
	switch {
	case s.Status == run.Succeeded:
		return "None: the run succeeded. get_step_output reads a whole output, and download_artifact a file."
	case s.Status == run.Cancelled:
		return "None: the run was cancelled. rerun_workflow_run starts it afresh."
	case s.Status.Ended():
		return "Fix the cause that the run's diagnostics name, then call retry_run."
	case s.Status == run.WaitingApproval:
		return "Show a person the run's pending approval, and let them decide it."
	case s.Status == run.Paused:
		return "Have a person decide the run's pending approval if it has one; otherwise call resume_run."
	case s.WaitingFor == engine.ForPerson:
		return "A child run waits for a person. get_run_status has its question in next_actions."
	case s.WaitingFor == engine.ForAgent:
		return "Answer the agent step with execute_step. get_run_status has its prompt and schema in next_actions."
	case s.WaitingFor == engine.ForPool:
		return "Have an agent call next_task, unless one has claimed the step already."
	case s.WaitingFor == engine.ForOperator:
		return "Remove the obstacle that the run's diagnostics name, or call cancel_run."
	default:
		return "Call wait_for_run."
	}
}
