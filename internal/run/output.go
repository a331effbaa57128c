package run

import (
	"cmp"
	"context"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

const (
	// resultsBytes is how much of a step's results one reply holds.
	resultsBytes   = 512 << 10
	defaultResults = 100
)

type outputIn struct {
	RunID  string `json:"runId" required:"true"`
	Step   string `json:"step" required:"true"`
	Pass   int    `json:"pass" min:"1"`
	Item   *int   `json:"item" min:"0"`
	Failed bool   `json:"failed" unlisted:"true" doc:"List only the items that failed"`
	ops.Paging
}

type outputOut struct {
	RunID  string        `json:"runId"`
	Step   string        `json:"step"`
	Status engine.Status `json:"status"`
	Progress
	Item   *int      `json:"item,omitzero"`
	Output jsonx.Raw `json:"output,omitzero"`
	// EvidenceHash is the SHA-256 of Output as JavaScript would write it.
	EvidenceHash string       `json:"evidenceHash,omitzero"`
	Display      string       `json:"display,omitzero"`
	Warning      string       `json:"warning,omitzero"`
	Error        *fault.Error `json:"stepError,omitzero"`
	Skip         *engine.Skip `json:"skip,omitzero"`
	Trace        jsonx.Raw    `json:"trace,omitzero"`
	Debug        jsonx.Raw    `json:"debug,omitzero"`
	// SentBack is what led to the pass that was asked for.
	SentBack *engine.Return `json:"sentBack,omitzero"`
	// Results are a page of the items, in place of Output.
	Results    []itemResult `json:"results,omitzero"`
	NextCursor string       `json:"nextCursor,omitzero"`
}

type itemResult struct {
	Index  int           `json:"index"`
	Status engine.Status `json:"status"`
	Output jsonx.Raw     `json:"output,omitzero"`
	// OmittedBytes is the size of an output that no page has room for.
	OmittedBytes int          `json:"omittedBytes,omitzero"`
	Error        *fault.Error `json:"error,omitzero"`
}

func (s *Service) stepOutput(ctx context.Context, call *ops.Call, in *outputIn) (*outputOut, error) {
	r, err := s.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	step := r.Def.Step(in.Step)
	if step == nil {
		return nil, fault.NotFound("The run has no step %.100q. get_run_state lists its steps.", in.Step).Coded("step_not_found")
	}
	if in.Pass != 0 {
		if r, err = r.atPass(ctx, step, in.Pass-1); err != nil {
			return nil, err
		}
	}
	st := r.State.Of(step)
	out := &outputOut{RunID: in.RunID, Step: in.Step, Status: ShownStatus(st.Status), Progress: r.Progress(step), Warning: st.Warning, Error: st.Error, Skip: st.Skip}
	if in.Pass != 0 {
		if rework := r.Rework(r.State.Task(step)); rework != nil {
			out.SentBack = &rework.Return
		}
	}
	switch holder := r.Holder(step); {
	case in.Item != nil:
		err = r.showItem(ctx, out, holder, *in.Item)
	case r.State.Of(holder).Fan != nil && (in.Failed || in.Paging != ops.Paging{} || st.Status == engine.Spread || r.OutputSize(step) > resultsBytes):
		err = r.showResults(out, holder, in)
	default:
		if out.Output = r.Preview(step); out.Output != nil {
			out.Display = step.Display.Display(out.Output, call.Now)
			err = r.showNotes(ctx, out, r.State.Task(step), st.NotesAt)
		}
	}
	if out.Output != nil {
		out.EvidenceHash = definition.EvidenceHash(out.Output)
	}
	return out, cmp.Or(err, r.Err())
}

// atPass returns the run as it was at the end of one of a step's passes, counted from 0. It is only to be read.
func (r *Run) atPass(ctx context.Context, step *definition.Step, pass int) (*Run, error) {
	switch present := r.State.Of(step).Pass; {
	case pass == present:
		return r, nil
	case pass > present:
		return nil, fault.NotFound("Step %q has no pass %d: it has reached pass %d.", step.Name, pass+1, present+1).Coded("pass_not_found")
	}
	head, next, err := r.service.journal.Before(ctx, r.call.Tx, r.head, func(s *engine.State) bool { return s.Of(step).Pass > pass })
	switch {
	case err != nil:
		return nil, err
	case next.Repeated == nil:
		return nil, fault.NotFound("Pass %d of step %q was made before this retry. Ask run %s for it.", pass+1, step.Name, r.State.Start.RerunOf).Coded("pass_not_found")
	}
	return r.service.at(ctx, r.call, head), nil
}

func (r *Run) showItem(ctx context.Context, out *outputOut, step *definition.Step, index int) error {
	fan := r.State.Of(step).Fan
	switch {
	case fan == nil:
		return fault.NotFound("Step %q has no items, or none yet. Leave item out.", out.Step).Coded("item_not_found")
	case index >= fan.Total:
		return fault.NotFound("Step %q has %d items, counted from 0.", out.Step, fan.Total).Coded("item_not_found")
	}
	task := engine.Task{Step: step, Pass: r.State.Of(step).Pass, Item: index + 1}
	out.Item, out.Warning, out.Skip = &index, "", nil
	outcomes := r.Outcomes(fan, task.Item, 1)
	if len(outcomes) == 0 {
		out.Status, out.Error = r.unfinishedItem(task)
		return nil
	}
	o := outcomes[0]
	out.Status, out.Output, out.Error = o.Status(), r.Read(o.Output), o.Error
	return r.showNotes(ctx, out, task, o.NotesAt)
}

// unfinishedItem returns where an item without an outcome stands, and how its last attempt failed.
func (r *Run) unfinishedItem(task engine.Task) (engine.Status, *fault.Error) {
	if r.State.Of(task.Step).Status != engine.Spread {
		return engine.Skipped, nil
	}
	st := r.State.For(task)
	return ShownStatus(st.Status), st.Error
}

// showResults lists a page of items. Its cursor is the next item's index.
func (r *Run) showResults(out *outputOut, step *definition.Step, page *outputIn) error {
	st := r.State.Of(step)
	first, err := strconv.Atoi(cmp.Or(page.Cursor, "0"))
	if err != nil || first < 0 || first > st.Fan.Total {
		return fault.Invalid("The cursor does not belong to this list. Pass the last page's nextCursor, or leave it out to start again.")
	}
	limit := min(cmp.Or(page.Limit, defaultResults), ops.MaxPage)
	if out.Results = []itemResult{}; page.Failed {
		out.listFailures(r.FailuresFrom(st.Fan, first+1), limit)
		return nil
	}
	n := min(limit, st.Fan.Total-first, st.Fan.AboutAsMany(resultsBytes))
	outcomes, size := r.Outcomes(st.Fan, first+1, n), 0
	for index := first; index < first+n; index++ {
		result, output := itemResult{Index: index}, engine.Value{}
		if len(outcomes) > 0 && outcomes[0].Item == index+1 {
			result.Status, result.Error, output, outcomes = outcomes[0].Status(), outcomes[0].Error, outcomes[0].Output, outcomes[1:]
		} else {
			result.Status, result.Error = r.unfinishedItem(engine.Task{Step: step, Pass: st.Pass, Item: index + 1})
		}
		if output.Len() > resultsBytes {
			result.OmittedBytes, output = output.Len(), engine.Value{}
		}
		if size += output.Len() + len(jsonx.Must(&result)); size > resultsBytes && index > first {
			break
		}
		result.Output = r.Read(output)
		out.Results = append(out.Results, result)
	}
	if next := first + len(out.Results); next < st.Fan.Total {
		out.NextCursor = strconv.Itoa(next)
	}
	return nil
}

func (out *outputOut) listFailures(failures []engine.Outcome, limit int) {
	size := 0
	for i, o := range failures {
		result := itemResult{Index: o.Item - 1, Status: o.Status(), Error: o.Error}
		if size += len(jsonx.Must(&result)); i == limit || i > 0 && size > resultsBytes {
			out.NextCursor = strconv.Itoa(result.Index)
			return
		}
		out.Results = append(out.Results, result)
	}
}

// showNotes adds a task's trace, debug output and warning, which only the entry numbered at holds.
func (r *Run) showNotes(ctx context.Context, out *outputOut, task engine.Task, at int64) error {
	if at == 0 {
		return nil
	}
	for record, err := range journal.Records(ctx, r.call.Tx, r.State.ID, at, 1) {
		if err != nil {
			return err
		}
		for _, e := range record.Entry.Events {
			if e.Produced != nil && e.TaskID() == task.ID() {
				out.Trace, out.Debug, out.Warning = r.Read(e.Produced.Trace), r.Read(e.Produced.Debug), cmp.Or(out.Warning, e.Produced.Warning)
			}
		}
		break
	}
	return nil
}
