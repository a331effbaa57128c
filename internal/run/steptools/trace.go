package steptools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A writer has its own limits inside those of the step's whole buffer.
const (
	writerEntries = 200
	writerBytes   = 100 << 10
	bufferEntries = 400
	bufferBytes   = 200 << 10
	longestNonce  = 128
)

// buffer holds a step's trace entries until it is answered. It is outside the
// journal, which records only the trace that an answer adopts.
type buffer struct {
	ID      string     `json:"id"`
	Entries []buffered `json:"entries"`
}

type buffered struct {
	Writer string            `json:"writer,omitzero"`
	Entry  engine.TraceEntry `json:"entry"`
}

var buffers = store.Collection[buffer]{Name: "trace", Spread: true, ID: func(b *buffer) string { return b.ID }}

func bufferID(runID, taskID string) string { return runID + "/" + taskID }

// EraseTrace deletes what is buffered for a task of a purged run.
func EraseTrace(ctx context.Context, db *store.DB, runID, taskID string) error {
	return buffers.Erase(ctx, db, bufferID(runID, taskID))
}

// adoption counts what execute_step took from a buffer.
type adoption struct {
	Own       int `json:"adopted_own,omitzero"`
	Anonymous int `json:"adopted_anonymous,omitzero"`
	Foreign   int `json:"preserved_foreign,omitzero"`
}

// checkTrace returns the writer that a nonce names; it is "" for none.
func checkTrace(entries []engine.TraceEntry, nonce *string) (string, error) {
	if err := engine.CheckTrace(entries); err != nil || nonce == nil {
		return "", err
	}
	if *nonce == "" || *nonce != strings.TrimSpace(*nonce) || utf8.RuneCountInString(*nonce) > longestNonce {
		return "", fault.Invalid("writer_nonce must have 1 to %d characters and no space at either end.", longestNonce).Coded("VALIDATION_EMPTY_VALUE")
	}
	return *nonce, nil
}

func loadBuffer(ctx context.Context, call *ops.Call, r *run.Run, task engine.Task) (*buffer, error) {
	empty := &buffer{ID: bufferID(r.State.ID, task.ID())}
	if !r.State.For(task).Traced {
		return empty, nil
	}
	b, err := buffers.Get(ctx, call.Tx, empty.ID)
	if b == nil {
		b = empty
	}
	return b, err
}

func (b *buffer) adopt(writer string) (entries []engine.TraceEntry, a adoption) {
	for _, e := range b.Entries {
		if e.Writer == writer {
			entries = append(entries, e.Entry)
		}
	}
	a.Own, a.Foreign = len(entries), len(b.Entries)-len(entries)
	if writer == "" {
		a.Own, a.Anonymous = 0, len(entries)
	}
	return entries, a
}

// release drops the entries that were adopted, and keeps other writers'.
func (b *buffer) release(tx *store.Tx, writer string) {
	if b.Entries = slices.DeleteFunc(b.Entries, func(e buffered) bool { return e.Writer == writer }); len(b.Entries) > 0 {
		buffers.Put(tx, b)
	} else {
		buffers.Delete(tx, b.ID)
	}
}

type traceIn struct {
	RunID   string              `json:"run_id" required:"true"`
	StepID  string              `json:"step_id" required:"true"`
	Entries []engine.TraceEntry `json:"entries" required:"true"`
	Nonce   *string             `json:"writer_nonce" doc:"Keeps your entries apart from other agents'"`
	Turn
}

type traceOut struct {
	Status         string     `json:"status"`
	BufferCount    int        `json:"buffer_count"`
	BufferBytes    int        `json:"buffer_bytes"`
	LimitCount     int        `json:"limit_count"`
	LimitBytes     int        `json:"limit_bytes"`
	FinalEntries   int        `json:"final_limit_entries"`
	FinalBytes     int        `json:"final_limit_bytes"`
	FileCount      int        `json:"file_count"`
	FileBytes      int        `json:"file_bytes"`
	FileLimitCount int        `json:"file_limit_count"`
	FileLimitBytes int        `json:"file_limit_bytes"`
	ClaimExpiresAt stamp.Time `json:"claim_expires_at,omitzero"`
	Warnings       []string   `json:"warnings,omitempty"`
}

func (s *Service) appendTrace(ctx context.Context, call *ops.Call, in *traceIn) (*traceOut, error) {
	writer, err := checkTrace(in.Entries, in.Nonce)
	if err != nil {
		return nil, err
	}
	r, err := s.runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	task, err := tracedTask(r, in)
	if err != nil {
		return nil, err
	}
	b, err := loadBuffer(ctx, call, r, task)
	if err != nil {
		return nil, err
	}
	for _, e := range in.Entries {
		b.Entries = append(b.Entries, buffered{writer, e})
	}
	out := b.measure(writer)
	fullness := max(float64(out.BufferCount)/writerEntries, float64(out.BufferBytes)/writerBytes, float64(out.FileCount)/bufferEntries, float64(out.FileBytes)/bufferBytes)
	if taken := r.State.For(task).Taken; taken != nil {
		out.ClaimExpiresAt = taken.Until
	}
	if fullness > 1 {
		// An error commits nothing, and the claim is renewed all the same.
		if err := r.Save(ctx); err != nil {
			return nil, err
		}
		if err := call.Tx.Commit(ctx); err != nil {
			return nil, err
		}
		return nil, fault.TooLarge("The trace buffer takes %d entries and %d bytes from one writer, and these do not fit. Answer the step, or send fewer.", writerEntries, writerBytes).Coded("BUFFER_FULL")
	}
	if fullness >= 0.8 {
		out.Warnings = []string{fmt.Sprintf("The trace buffer is %.0f%% full.", fullness*100)}
	}
	if len(in.Entries) == 0 {
		return out, r.Save(ctx)
	}
	r.NoteTrace(task)
	if err := r.Save(ctx); err != nil {
		return nil, err
	}
	buffers.Put(call.Tx, b)
	return out, nil
}

func (b *buffer) measure(writer string) *traceOut {
	out := &traceOut{
		Status: statusOK, LimitCount: writerEntries, LimitBytes: writerBytes, FinalEntries: engine.TraceEntries, FinalBytes: engine.TraceBytes,
		FileCount: len(b.Entries), FileLimitCount: bufferEntries, FileLimitBytes: bufferBytes,
	}
	for _, e := range b.Entries {
		size := len(jsonx.Must(e.Entry))
		out.FileBytes += size
		if e.Writer == writer {
			out.BufferCount++
			out.BufferBytes += size
		}
	}
	return out
}

func traceable(r *run.Run, name string, turn Turn) (task engine.Task, err error) {
	step := r.Def.Step(name)
	if step == nil {
		return task, fault.NotFound("The workflow has no step %.100q. Use the name of the step that you are answering.", name).Coded("STEP_NOT_FOUND")
	}
	var details struct {
		State engine.Status   `json:"step_state,omitzero"`
		Type  definition.Kind `json:"step_type,omitzero"`
	}
	// A trace changes no outcome, so one without a pass is for the present one.
	turn.Pass = cmp.Or(turn.Pass, r.State.Of(step).Pass+1)
	task = turn.task(step)
	switch status := r.State.For(task).Status; {
	case r.State.End != nil:
		details.State = "run_terminal"
	case step.Kind != definition.Agent:
		details.Type = step.Kind
	case status.Settled():
		details.State = status
	case status != engine.Pending, task.Pass != r.State.Of(step).Pass, task.Item != 0 && !r.Answerable(task):
		details.State = "in_progress"
	default:
		return task, nil
	}
	return task, fault.Conflict("Step %q takes no trace: only an agent step that is not yet answered does.", name).Coded("STATE_STEP_NOT_ELIGIBLE").With(details)
}
