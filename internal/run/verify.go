package run

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

type verifyIn struct {
	RunID string `json:"runId" required:"true"`
	Head  string `json:"head" unlisted:"true" max:"64" doc:"A headHash kept from earlier, which the record must contain"`
}

// Verdict says whether a run's record is as it was written.
type Verdict struct {
	RunID string `json:"runId"`
	Valid bool   `json:"valid"`
	// HeadHash and Entries go as far as the record could be confirmed.
	HeadHash string `json:"headHash"`
	Entries  int64  `json:"entries"`
	Problem  string `json:"problem,omitzero"`
}

// reached returns the number of an entry that the run has had, or -1. It is read
// before the journal, so that a commit in between cannot make that look cut short.
func reached(ctx context.Context, call *ops.Call, id string) (int64, error) {
	call.RunID = id
	row, err := Summaries.Get(ctx, call.Tx, id)
	if row == nil {
		return -1, err
	}
	return row.Seq, nil
}

func (s *Service) verify(ctx context.Context, call *ops.Call, in *verifyIn) (*Verdict, error) {
	seq, err := reached(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	head, err := s.journal.Verify(ctx, call.Tx, in.RunID, in.Head)
	if err == nil {
		_, err = workflows.ReadBundle(ctx, call.Tx, head.State.Start.Bundle)
	}
	return judge(in.RunID, seq, head, err)
}

// VerifyExport is verify_run for an export. It needs no store.
func VerifyExport(r io.Reader, witness string) (*Verdict, error) {
	exported, err := journal.ReadExport(r)
	if err != nil {
		return nil, err
	}
	head, err := exported.Verify(witness, func(hash string, data []byte) (*definition.Definition, error) {
		b, err := workflows.DecodeBundle(hash, data)
		if err != nil {
			return nil, err
		}
		return b.Def, nil
	})
	return judge(exported.RunID, max(exported.Reached, 0), head, err)
}

func judge(id string, reached int64, head *journal.Head, err error) (*Verdict, error) {
	v := &Verdict{RunID: id}
	if head != nil && head.State.Seq >= 0 {
		v.HeadHash, v.Entries = head.Hash, head.State.Seq+1
	}
	_, broken := errors.AsType[*journal.Broken](err)
	switch {
	case broken, errors.Is(err, workflows.ErrBundleDamaged):
		v.Problem = err.Error()
	case err != nil && !errors.Is(err, journal.ErrNotFound):
		return nil, err
	case reached >= v.Entries:
		v.Problem = fmt.Sprintf("the run had reached entry %d, but only %d entries are left", reached, v.Entries)
	case err != nil:
		return nil, notFound(id)
	}
	v.Valid = v.Problem == ""
	return v, nil
}

type exportIn struct {
	RunID  string `json:"runId" required:"true"`
	Cursor string `json:"cursor"`
}

type exportOut struct {
	Text       string `json:"text"`
	NextCursor string `json:"nextCursor,omitzero"`
}

const exportCursor = "%d-%d-%d"

func export(ctx context.Context, call *ops.Call, in *exportIn) (*exportOut, error) {
	var from journal.Place
	if in.Cursor != "" {
		if _, err := fmt.Sscanf(in.Cursor, exportCursor, &from.Seq, &from.Line, &from.Offset); err != nil || min(from.Seq, int64(from.Line), int64(from.Offset)) < 0 {
			return nil, fault.Invalid("cursor is not one that export_run gave. Pass the last reply's nextCursor.")
		}
	}
	seq, err := reached(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	bundle := func(hash string) ([]byte, error) { return workflows.StoredBundle(ctx, call.Tx, hash) }
	text, next, err := journal.Export{RunID: in.RunID, Reached: seq, Bundle: bundle}.Page(ctx, call.Tx, from)
	if errors.Is(err, journal.ErrNotFound) {
		return nil, notFound(in.RunID)
	}
	out := &exportOut{Text: string(text)}
	if next != nil {
		out.NextCursor = fmt.Sprintf(exportCursor, next.Seq, next.Line, next.Offset)
	}
	return out, err
}
