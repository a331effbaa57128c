package journal

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// firstFold is fold 1, frozen: it must not follow the engine. Its checkpoints are outside the chain, so only making
// them again tells a forged one. Nothing but Verify uses it, on entries that engine.Apply has accepted.
type firstFold struct {
	pending []*engine.Entry
	// over says that a later fold has written to the run, after which fold 1 never does.
	over  bool
	def   *definition.Definition
	state firstState
}

type firstState struct {
	ID        string           `json:"id"`
	Seq       int64            `json:"seq"`
	Facts     int64            `json:"facts,omitzero"`
	Called    int64            `json:"called,omitzero"`
	CreatedAt stamp.Time       `json:"created_at"`
	UpdatedAt stamp.Time       `json:"updated_at"`
	CreatedBy string           `json:"created_by,omitzero"`
	Start     *engine.Started  `json:"start"`
	Item      string           `json:"item,omitzero"`
	Steps     []*firstStep     `json:"steps"`
	Errands   []*engine.Errand `json:"errands,omitempty"`
	Usage     []engine.Usage   `json:"usage,omitempty"`
	Open      []*firstQuestion `json:"open,omitempty"`
	Closed    []*firstQuestion `json:"closed,omitempty"`
	Pause     *engine.Pause    `json:"pause,omitzero"`
	End       *engine.Ended    `json:"end,omitzero"`
	EndedAt   stamp.Time       `json:"ended_at,omitzero"`
	Settled   int              `json:"settled,omitzero"`
	Evidence  int              `json:"evidence,omitzero"`
	Inline    int              `json:"inline,omitzero"`
}

type firstStep struct {
	Status    string         `json:"status,omitzero"`
	Seq       int64          `json:"seq"`
	At        stamp.Time     `json:"at"`
	Order     int            `json:"order,omitzero"`
	Input     engine.Value   `json:"input,omitzero"`
	Output    engine.Value   `json:"output,omitzero"`
	Source    string         `json:"source,omitzero"`
	Choice    string         `json:"choice,omitzero"`
	Warning   string         `json:"warning,omitzero"`
	Defaulted bool           `json:"defaulted,omitzero"`
	Error     *fault.Error   `json:"error,omitzero"`
	Skip      *engine.Skip   `json:"skip,omitzero"`
	Refusals  int            `json:"refusals,omitzero"`
	Offered   bool           `json:"offered,omitzero"`
	Feedback  engine.Value   `json:"feedback,omitzero"`
	Traced    bool           `json:"traced,omitzero"`
	NotesAt   int64          `json:"notes_at,omitzero"`
	Attempts  []firstAttempt `json:"attempts,omitempty"`
	Claim     *engine.Claim  `json:"claim,omitzero"`
	Block     *engine.Block  `json:"block,omitzero"`
	RetryAt   stamp.Time     `json:"retry_at,omitzero"`
	SpentMs   int64          `json:"spent_ms,omitzero"`
}

type firstAttempt struct {
	Status string       `json:"status"`
	By     engine.Actor `json:"by,omitzero"`
}

type firstQuestion struct {
	engine.Asked
	Step       string           `json:"step,omitzero"`
	Seq        int64            `json:"seq"`
	OpenedAt   stamp.Time       `json:"opened_at"`
	OpenedBy   engine.Actor     `json:"opened_by,omitzero"`
	Votes      []*engine.Ballot `json:"votes,omitempty"`
	Decision   *engine.Decision `json:"decision,omitzero"`
	DecidedAt  stamp.Time       `json:"decided_at,omitzero"`
	Reminders  int              `json:"reminders,omitzero"`
	RemindedAt stamp.Time       `json:"reminded_at,omitzero"`
}

// add only keeps the entry, so that a run with no checkpoint of fold 1 costs nothing.
func (f *firstFold) add(r *Record) {
	if f.over = f.over || r.seal != (seal{}); !f.over {
		f.pending = append(f.pending, r.Entry)
	}
}

// gives reports whether checkpoint is the state after the entries so far.
func (f *firstFold) gives(checkpoint []byte, runID string, def *definition.Definition) bool {
	if f.def == nil {
		f.def, f.state = def, firstState{ID: runID, Steps: make([]*firstStep, len(def.Steps))}
	}
	for _, entry := range f.pending {
		for i := range entry.Events {
			f.apply(entry, &entry.Events[i])
		}
	}
	f.pending = nil
	return !f.over && bytes.Equal(checkpoint, jsonx.Must(&f.state))
}

func (f *firstFold) apply(entry *engine.Entry, e *engine.Event) {
	s := &f.state
	s.Seq, s.UpdatedAt = entry.Seq, entry.At
	s.Facts++
	if entry.By.Name != "" && e.Noted == nil && e.Linked == nil {
		s.Called = entry.Seq
	}
	switch {
	case e.Started != nil:
		s.Start, s.CreatedAt, s.CreatedBy, s.Item = e.Started, entry.At, entry.By.Name, e.Started.Item
	case e.Linked != nil:
		s.Item = *e.Linked
	case e.Ended != nil:
		s.End, s.EndedAt, s.Pause = e.Ended, entry.At, nil
		for _, d := range f.def.Steps {
			if d.Kind == definition.Finalizer {
				continue
			}
			if step := f.step(d.Name); !slices.Contains([]string{"completed", "failed", "skipped", "running"}, step.Status) {
				step.Skip = &engine.Skip{Kind: "run_ended"}
				f.settle(step, entry, "skipped")
			}
		}
	case e.Paused != nil:
		s.Pause = &engine.Pause{Reason: e.Paused.Reason, Message: e.Paused.Message, At: entry.At, By: entry.By.Name}
	case e.Resumed != nil:
		s.Pause = nil
	case e.Noted != nil:
	case e.Owed != nil:
		s.Errands = append(s.Errands, e.Owed)
		s.Steps = append(s.Steps, &firstStep{Status: "waiting", Seq: entry.Seq, At: entry.At})
		if e.Owed.Reminder != 0 {
			q := f.question(e.Owed.Question)
			q.Reminders, q.RemindedAt = e.Owed.Reminder, entry.At
		}
	case e.Used != nil:
		s.Usage = engine.AddUsage(s.Usage, *e.Used)
	case e.Asked != nil:
		s.Open = append(s.Open, &firstQuestion{Asked: *e.Asked, Step: e.Step, Seq: entry.Seq, OpenedAt: entry.At, OpenedBy: entry.By})
	case e.Voted != nil:
		q := f.question(e.Voted.Question)
		q.Votes = append(slices.DeleteFunc(q.Votes, func(v *engine.Ballot) bool { return v.By == e.Voted.By }), e.Voted)
	case e.Decided != nil:
		q := f.question(e.Decided.Question)
		q.Decision, q.DecidedAt = e.Decided, entry.At
		s.Open, s.Closed = slices.DeleteFunc(s.Open, func(open *firstQuestion) bool { return open == q }), append(s.Closed, q)
		s.Evidence++
		if d := f.def.Step(q.Step); q.Kind == "gate" && d != nil && d.Gate != nil && slices.Contains(d.Gate.Choices, e.Decided.Choice) {
			step := f.step(q.Step)
			step.Choice = e.Decided.Choice
			f.settle(step, entry, "completed")
		}
	default:
		f.applyToStep(entry, e)
	}
}

func (f *firstFold) applyToStep(entry *engine.Entry, e *engine.Event) {
	step, between := f.step(e.Step), "waiting"
	if d := f.def.Step(e.Step); d != nil && d.Kind == definition.Agent {
		between = ""
	}
	before := step.At
	step.Seq, step.At = entry.Seq, entry.At
	endAttempt := func(status string) {
		f.state.Evidence++
		step.Attempts, step.Claim = append(step.Attempts, firstAttempt{status, entry.By}), nil
	}
	switch {
	case e.Offered != nil:
		step.Offered = true
	case e.Renewed != 0 && step.Claim != nil:
		claim := *step.Claim
		claim.Until = e.Renewed
		step.Claim, step.At = &claim, before
	case e.Released != nil:
		step.Status, step.Claim, step.RetryAt = between, nil, e.Released.RetryAt
	case e.Queued != nil:
		step.Status, step.Block = between, nil
		if !e.Queued.Input.IsZero() {
			step.Input = e.Queued.Input
		}
	case e.Blocked != nil:
		step.Block = e.Blocked
	case e.Claimed != nil:
		step.Status, step.Claim, step.Block, step.RetryAt = "running", e.Claimed, nil, 0
	case e.Lapsed != nil:
		endAttempt("lost")
		step.Status = "lost"
	case e.Traced != nil:
		step.Traced = true
	case e.Refused != nil:
		step.Refusals++
		step.Status, step.Claim, step.Feedback = "", nil, e.Refused.Feedback
	case e.Produced != nil:
		endAttempt("success")
		f.applyOutput(step, entry, e.Produced)
	case e.Failed != nil:
		endAttempt("error")
		step.Error = e.Failed.Error
		if e.Failed.RetryAt == 0 {
			f.settle(step, entry, "failed")
			break
		}
		step.Status, step.RetryAt = between, e.Failed.RetryAt
		step.SpentMs += int64(e.Failed.RetryAt-before) - e.Failed.SleptMs
	case e.Skipped != nil:
		if step.Claim != nil {
			endAttempt("skipped")
		}
		step.Skip = e.Skipped
		f.settle(step, entry, "skipped")
	}
}

func (f *firstFold) applyOutput(step *firstStep, entry *engine.Entry, p *engine.Produced) {
	step.Output, step.Source, step.Error, step.Warning, step.Defaulted = p.Output, p.From, nil, p.Warning, p.Defaulted
	f.state.Inline += len(p.Output.JSON)
	if !p.Trace.IsZero() || !p.Debug.IsZero() {
		step.NotesAt = entry.Seq
	}
	if d := f.def.Step(p.From); d != nil && f.state.Steps[d.Index] != nil {
		from := f.state.Steps[d.Index]
		step.Source, step.Choice = cmp.Or(from.Source, p.From), from.Choice
	}
	if p.Gated {
		step.Status, step.Block = "gated", nil
	} else {
		f.settle(step, entry, "completed")
	}
}

func (f *firstFold) settle(step *firstStep, entry *engine.Entry, status string) {
	f.state.Settled++
	step.Status, step.Order, step.Seq, step.At = status, f.state.Settled, entry.Seq, entry.At
	step.Block, step.RetryAt, step.Feedback = nil, 0, engine.Value{}
}

// step returns the state of a step or an errand, to change. A name that fold 1 never had gets one that is kept nowhere.
func (f *firstFold) step(name string) *firstStep {
	i := -1
	if d := f.def.Step(name); d != nil {
		i = d.Index
	} else if n, err := strconv.Atoi(strings.TrimPrefix(name, "$errand/")); err == nil {
		i = len(f.def.Steps) + n - 1
	}
	if i < 0 || i >= len(f.state.Steps) {
		return new(firstStep)
	}
	if f.state.Steps[i] == nil {
		f.state.Steps[i] = new(firstStep)
	}
	return f.state.Steps[i]
}

// question is as step, for an open question.
func (f *firstFold) question(id string) *firstQuestion {
	if i := slices.IndexFunc(f.state.Open, func(q *firstQuestion) bool { return q.ID == id }); i >= 0 {
		return f.state.Open[i]
	}
	return new(firstQuestion)
}
