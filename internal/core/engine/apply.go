package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
)

// New returns the state of a run before its first entry.
func New(id string, def *definition.Definition) *State {
	return &State{ID: id, Seq: -1, Steps: make([]*Step, len(def.Steps))}
}

// Apply returns the state after the entries, leaving s as it was.
func Apply(def *definition.Definition, s *State, entries ...*Entry) (*State, error) {
	s = s.clone()
	for _, entry := range entries {
		if entry.Seq != s.Seq+1 {
			return nil, fmt.Errorf("entry %d follows entry %d", entry.Seq, s.Seq)
		}
		for i := range entry.Events {
			if err := s.apply(def, entry, &entry.Events[i]); err != nil {
				return nil, fmt.Errorf("entry %d: %w", entry.Seq, err)
			}
		}
	}
	return s, nil
}

var errUnknownEvent = errors.New("an event is of a kind that this release does not know")

func (s *State) apply(def *definition.Definition, entry *Entry, e *Event) error {
	s.Seq, s.UpdatedAt = entry.Seq, entry.At
	s.Facts++
	if entry.By.Name != "" && e.Noted == nil && e.Linked == nil {
		s.Called = entry.Seq
	}
	if e.Step != "" && s.Step(def, e.Step) == nil {
		return fmt.Errorf("the workflow has no step %q", e.Step)
	}
	switch {
	case e.Started != nil:
		s.Start, s.CreatedAt, s.CreatedBy = e.Started, entry.At, entry.By.Name
		s.Item = e.Started.Item
		for _, m := range e.Started.Inbox {
			s.applyMail(m)
		}
	case e.Received != nil:
		s.applyMail(*e.Received)
	case e.Linked != nil:
		s.Item = *e.Linked
	case e.Placed != nil:
		s.Place = e.Placed
	case e.Ended != nil:
		s.applyEnd(def, entry, e.Ended)
	case e.Paused != nil:
		s.Pause = &Pause{Reason: e.Paused.Reason, Message: e.Paused.Message, At: entry.At, By: entry.By.Name}
	case e.Resumed != nil:
		s.Pause = nil
	case e.Noted != nil:
		s.applyCard(e.Noted.Card)
	case e.Unfinished != nil:
		s.Unfinished = *e.Unfinished
	case e.Owed != nil:
		return s.applyErrand(entry, e.Owed)
	case e.Used != nil:
		s.Usage = AddUsage(s.Usage, *e.Used)
	case e.Asked != nil:
		s.Open = append(s.Open, &Question{Asked: *e.Asked, Step: e.Step, Pass: e.Pass, Seq: entry.Seq, OpenedAt: entry.At, OpenedBy: entry.By})
		if e.Asked.Before {
			s.edit(def.Step(e.Step).Index, entry).Status = Gated
		}
	case e.Voted != nil:
		return s.applyVote(e.Voted)
	case e.Decided != nil:
		return s.applyDecision(def, entry, e.Decided)
	case e.Step != "":
		return s.applyToStep(def, entry, e)
	default:
		return errUnknownEvent
	}
	return nil
}

// edit replaces a step's state with a copy that may be changed.
func (s *State) edit(i int, entry *Entry) *Step {
	s.Steps[i] = s.at(i).edited(entry)
	return s.Steps[i]
}

func (s *Step) edited(entry *Entry) *Step {
	step := *s
	step.Seq, step.At = entry.Seq, entry.At
	step.Attempts = slices.Clip(step.Attempts)
	return &step
}

func (s *State) settle(step *Step, status Status) {
	s.Settled++
	step.Status, step.Order = status, s.Settled
	step.Block, step.RetryAt, step.Feedback = nil, 0, Value{}
	step.Posting, step.Taken = nil, nil
}

func (s *State) endAttempt(step *Step, entry *Entry, status string) {
	s.Evidence++
	step.Attempts = append(step.Attempts, Attempt{Status: status, By: entry.By})
	step.Claim, step.Taken = nil, nil
}

func (s *State) applyToStep(def *definition.Definition, entry *Entry, e *Event) error {
	task := s.Step(def, e.Step)
	if e.Repeated != nil && task.Repeat != nil {
		if s.applyRepeat(def, entry, task, e.Repeated); s.End != nil {
			s.skipRest(def, entry)
		}
		return nil
	}
	before := s.For(Task{task, s.Of(task).Pass, e.Item})
	step := s.edit(task.Index, entry)
	switch {
	case e.Spread != nil, e.Opened > 0, e.Paged != nil:
		return s.applyToFan(step, entry, e)
	case e.Item != 0:
		return s.applyToItem(step, e.Item, entry, func(item *Step) error { return s.applyToTask(def, entry, e, before, item) })
	default:
		return s.applyToTask(def, entry, e, before, step)
	}
}

// applyToTask changes step, which is a copy of before.
func (s *State) applyToTask(def *definition.Definition, entry *Entry, e *Event, before, step *Step) error {
	// Between attempts an agent step is pending again, so that a caller may answer it.
	between := Waiting
	if task := def.Step(e.Step); task != nil && task.Kind == definition.Agent {
		between = Pending
	}
	switch {
	case e.Offered != nil:
		step.Offered = true
	case e.Posted != nil:
		step.Posting, step.Offered = e.Posted, e.Posted.To.Unasked()
	case e.Taken != nil:
		step.Taken = e.Taken
	case e.Renewed != 0 && before.Taken != nil:
		claim := *before.Taken
		claim.Until = e.Renewed
		step.Taken = &claim
	case e.Renewed != 0 && before.Claim != nil:
		claim := *before.Claim
		claim.Until = e.Renewed
		step.Claim, step.At = &claim, before.At
	case e.Released != nil:
		step.Status, step.Claim, step.Taken, step.RetryAt = between, nil, nil, e.Released.RetryAt
	case e.Queued != nil:
		step.Status, step.Block = between, nil
		if !e.Queued.Input.IsZero() {
			step.Input = e.Queued.Input
		}
		if e.Queued.Pins != nil {
			step.Pins = e.Queued.Pins
		}
	case e.Waiting != nil, e.Listening != nil, e.Took != nil:
		return s.applyToWait(step, entry, e)
	case e.Woke != nil:
		step.WakeAt, step.Since = 0, entry.At
	case e.aboutChild():
		return s.applyToChild(e, before, step)
	case e.Carried != nil:
		e.Carried.applyTo(step)
	case e.Withheld != nil:
		step.Status, step.Withheld, step.RetryAt, step.Fan = Pending, true, 0, nil
	case e.Cleared != nil:
		step.Status, step.Cleared, step.Choice, step.Verdict = Pending, e.Cleared, e.Cleared.Choice, e.Cleared.Verdict
	case e.Corrected != nil:
		s.applyCorrection(step, e.Corrected)
	case e.Blocked != nil:
		step.Block = e.Blocked
	case e.Claimed != nil:
		step.Status, step.Claim, step.Block, step.RetryAt = Running, e.Claimed, nil, 0
	case e.Lapsed != nil:
		s.endAttempt(step, entry, AttemptLost)
		step.Status = Lost
	case e.Traced != nil:
		step.Traced = true
	case e.Refused != nil:
		step.Refusals++
		step.Status, step.Claim, step.Feedback = Pending, nil, e.Refused.Feedback
	case e.Produced != nil:
		s.endAttempt(step, entry, AttemptSuccess)
		return s.applyOutput(def, step, e.Produced)
	case e.Failed != nil:
		s.endAttempt(step, entry, AttemptError)
		step.Error = e.Failed.Error
		if e.Failed.RetryAt == 0 {
			s.settle(step, Failed)
			break
		}
		step.Status, step.RetryAt = between, e.Failed.RetryAt
		step.SpentMs += int64(e.Failed.RetryAt-before.At) - e.Failed.SleptMs
	case e.Skipped != nil:
		if step.Claim != nil {
			s.endAttempt(step, entry, AttemptSkipped)
		}
		step.Skip = e.Skipped
		s.settle(step, Skipped)
	default:
		return errUnknownEvent
	}
	return nil
}

func (s *State) applyOutput(def *definition.Definition, step *Step, p *Produced) error {
	step.Output, step.Source, step.Error = p.Output, p.From, nil
	step.Warning, step.Defaulted = p.Warning, p.Defaulted
	if step.Item == 0 {
		s.Inline += len(p.Output.JSON)
	}
	if !p.Trace.IsZero() || !p.Debug.IsZero() {
		step.NotesAt = step.Seq
	}
	if p.From != "" && p.From != ParamsSource {
		dep := def.Step(p.From)
		if dep == nil {
			return fmt.Errorf("the workflow has no step %q", p.From)
		}
		// Pointing at the first owner keeps a long line of bare steps one hop from its value.
		from := s.Of(dep)
		if from.Source != "" {
			step.Source = from.Source
		}
		step.Choice = from.Choice
	}
	if p.Choice != "" {
		step.Choice, step.Verdict = p.Choice, p.Verdict
	}
	if p.Gated {
		step.Status, step.Block, step.Kept = Gated, nil, p.Kept
	} else {
		s.settle(step, Completed)
	}
	return nil
}

// editQuestion replaces an open question with a copy that may be changed.
func (s *State) editQuestion(id string) (*Question, error) {
	i := slices.IndexFunc(s.Open, func(q *Question) bool { return q.ID == id })
	if i < 0 {
		return nil, fmt.Errorf("question %s is not open", id)
	}
	q := *s.Open[i]
	s.Open[i] = &q
	return &q, nil
}

func (s *State) applyVote(b *Ballot) error {
	q, err := s.editQuestion(b.Question)
	if err != nil {
		return err
	}
	q.Votes = withBallot(q.Votes, b)
	return nil
}

func (s *State) applyDecision(def *definition.Definition, entry *Entry, d *Decision) error {
	q, err := s.editQuestion(d.Question)
	if err != nil {
		return err
	}
	q.Decision, q.DecidedAt = d, entry.At
	s.Open = slices.DeleteFunc(s.Open, func(open *Question) bool { return open == q })
	s.Closed = append(s.Closed, q)
	s.Evidence++
	if q.Kind == KindGate && !q.Before && slices.Contains(q.Terms(def).Choices, d.Choice) {
		step := s.edit(def.Step(q.Step).Index, entry)
		step.Choice = d.Choice
		s.settle(step, Completed)
	}
	return nil
}

// applyEnd skips what will now never run, without an event for each step.
func (s *State) applyEnd(def *definition.Definition, entry *Entry, end *Ended) {
	s.End, s.EndedAt, s.Pause = end, entry.At, nil
	s.skipRest(def, entry)
}

func (s *State) skipRest(def *definition.Definition, entry *Entry) {
	for i, d := range def.Steps {
		if st := s.at(i); d.Kind != definition.Finalizer && !st.Status.Settled() && !st.outlivesEnd() {
			step := s.edit(i, entry)
			step.Skip = &Skip{Kind: SkipRunEnded}
			s.settle(step, Skipped)
		}
	}
}
