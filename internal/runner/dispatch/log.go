package dispatch

import (
	"context"
	"fmt"
	"iter"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// A run's log takes maxLogBytes. Each line also counts lineOverhead, for the time and name that it is shown with.
	maxLogBytes  = 1 << 20
	lineOverhead = 48
)

// Batch is lines that arrived together. Batches are outside the journal: they are no evidence, and there are many.
type Batch struct {
	// RunID keeps a batch that the store spills from sharing its blob with another run's.
	RunID string `json:"runId"`
	// Seq counts a run's batches from 1.
	Seq   int        `json:"seq"`
	At    stamp.Time `json:"at"`
	Task  string     `json:"task"`
	Lines []string   `json:"lines"`
	// Size is that of the run's log up to here.
	Size int `json:"size"`
}

func batchID(seq int) string { return fmt.Sprintf("%08d", seq) }

func logOf(runID string) store.Collection[Batch] {
	return store.Collection[Batch]{Name: "log#" + runID, ID: func(b *Batch) string { return batchID(b.Seq) }}
}

// Log yields a run's batches that follow the one numbered after.
func Log(ctx context.Context, call *ops.Call, runID string, after int) iter.Seq2[*Batch, error] {
	return logOf(runID).All(ctx, call.Tx, store.Query{After: batchID(after)})
}

func (s *Service) log(ctx context.Context, call *ops.Call, in *protocol.LogLines) (*protocol.Receipt, error) {
	r, task, err := s.claimed(ctx, call, in.Ref)
	if task == nil || len(in.Lines) == 0 {
		return &protocol.Receipt{Accepted: task != nil}, err
	}
	batch := &Batch{RunID: in.RunID, Seq: 1, At: max(call.Now, r.State.UpdatedAt), Task: turnOf(*task).Under(task.Name)}
	for last, err := range logOf(in.RunID).All(ctx, call.Tx, store.Query{Descending: true, Limit: 1}) {
		if err != nil || last.Size > maxLogBytes {
			return &protocol.Receipt{Accepted: true}, err
		}
		batch.Seq, batch.At, batch.Size = last.Seq+1, max(batch.At, last.At), last.Size
		break
	}
	for _, line := range in.Lines {
		if batch.Size += len(line) + len(batch.Task) + lineOverhead; batch.Size > maxLogBytes {
			batch.Lines = append(batch.Lines, "(The run's log is full at 1 MiB, and later lines are dropped. Write long output to an artifact.)")
			break
		}
		batch.Lines = append(batch.Lines, line)
	}
	logOf(in.RunID).Create(call.Tx, batch)
	return &protocol.Receipt{Accepted: true}, nil
}
