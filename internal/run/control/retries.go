package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// CodeAlreadyRetried is the code of the refusal for a retry that may repeat the work of another.
const CodeAlreadyRetried = "already_retried"

// retriesShown is how many of a run's retries its status lists.
const retriesShown = 20

// after returns the retries made since the run with this id.
func (l *line) after(id string) []string { return l.Retries[slices.Index(l.Retries, id)+1:] }

// Retries returns the latest runs that have tried r's work since r did, oldest first.
func Retries(ctx context.Context, call *ops.Call, r *run.Run) (rows []run.Row, err error) {
	if r.State.End == nil {
		return nil, nil
	}
	l, err := lines.Get(ctx, call.Tx, cmp.Or(r.State.Start.Lineage, r.State.ID))
	if l == nil {
		return nil, err
	}
	ids := l.after(r.State.ID)
	summaries, err := run.Summaries.GetMany(ctx, call.Tx, ids[max(0, len(ids)-retriesShown):])
	for _, s := range summaries {
		rows = append(rows, s.Row(call))
	}
	return rows, err
}

// refuseRepeat refuses to retry old where a later run of its line has done the work, or may yet.
func (l *line) refuseRepeat(ctx context.Context, call *ops.Call, old *run.Run) error {
	ids := l.after(old.State.ID)
	if len(ids) == 0 {
		return nil
	}
	summaries, err := run.Summaries.GetMany(ctx, call.Tx, ids)
	if err != nil {
		return err
	}
	for i, id := range ids {
		switch {
		case i == len(summaries) || summaries[i].ID != id:
			return alreadyRetried(id, "has been purged")
		case summaries[i].Status == run.Succeeded:
			return alreadyRetried(id, "succeeded")
		case !summaries[i].Status.Ended():
			return alreadyRetried(id, "is still open")
		}
	}
	if slices.ContainsFunc(l.Performed, func(name string) bool { return old.Def.Step(name) == nil || !old.EverPerformed(old.Def.Step(name)) }) {
		return alreadyRetried(ids[len(ids)-1], "got further: retry that one")
	}
	return nil
}

func alreadyRetried(retryID, how string) error {
	return fault.Conflict("The run was already retried as %s, which %s. To perform the same steps again, pass confirm (--confirm on the command line).", retryID, how).
		Coded(CodeAlreadyRetried).With(jsonx.Set(nil, "retryId", jsonx.Must(retryID)))
}

// ForgetRetry takes a run that is being purged out of its line, unless it succeeded and so stands in the way of another retry.
func ForgetRetry(ctx context.Context, call *ops.Call, r *run.Run) error {
	if r.State.Start.Lineage == "" || r.State.End.Succeeded() {
		return nil
	}
	l, err := lines.Get(ctx, call.Tx, r.State.Start.Lineage)
	if l != nil {
		l.Retries = slices.DeleteFunc(l.Retries, func(id string) bool { return id == r.State.ID })
		lines.Put(call.Tx, l)
	}
	return err
}

func retryIntent(runID, fromStep string) jsonx.Raw { return jsonx.Must([]string{runID, fromStep}) }

// recoverRetries finds the retries in old's line by their successors, which is all that format 1 kept of them.
func recoverRetries(ctx context.Context, call *ops.Call, first string, old *run.Run) ([]string, error) {
	found := slices.Compact([]string{first, old.State.ID})
	for i := 0; i < len(found); i++ {
		intents := []string{definition.EvidenceHash(retryIntent(found[i], ""))}
		for _, step := range old.Def.Steps {
			intents = append(intents, definition.EvidenceHash(retryIntent(found[i], step.Name)))
		}
		made, err := successors.GetMany(ctx, call.Tx, intents)
		if err != nil {
			return nil, err
		}
		for _, s := range made {
			if !slices.Contains(found, s.RunID) {
				found = append(found, s.RunID)
			}
		}
	}
	slices.Sort(found[1:]) // A run's id begins with its time.
	return found[1:], nil
}
