package views

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
)

const (
	typeCreated  = "run.created"
	typeStarted  = "run.started"
	typeStep     = "workflow.step"
	typeArtifact = "artifact.created"

	messageBytes = 4000
	detailBytes  = 500
	dataBytes    = 2 << 10
)

// Event is one fact about a run, in the hub's words.
type Event struct {
	ID    string `json:"id"`
	RunID string `json:"runId"`
	// Seq starts at 1 and rises by one, but for the events that a count of items stands for.
	Seq       int64      `json:"seq"`
	Type      string     `json:"type"`
	Message   string     `json:"message"`
	Data      jsonx.Raw  `json:"data"`
	By        string     `json:"by,omitzero"`
	CreatedAt stamp.Time `json:"createdAt"`

	// transition is set on the events that begin, start and end the run.
	transition *transition
	// trouble marks the events that help to explain a failure.
	trouble bool
	// tally is set on the events that a page counts together.
	tally *tally
}

type transition struct {
	Transition string     `json:"transition"`
	Status     run.Status `json:"status"`
	Error      string     `json:"error,omitzero"`
}

// detail is all that an event's data may hold. Having no place for a claim
// token, an input or an output, it cannot leak one.
type detail struct {
	Workflow   string     `json:"workflow,omitzero"`
	Version    int        `json:"version,omitzero"`
	RunID      string     `json:"runId,omitzero"`
	WorkItemID string     `json:"workItemId,omitzero"`
	ApprovalID string     `json:"approvalId,omitzero"`
	Step       string     `json:"step,omitzero"`
	Pass       int        `json:"pass,omitzero"`
	Item       *int       `json:"item,omitzero"`
	Status     string     `json:"status,omitzero"`
	Choice     string     `json:"choice,omitzero"`
	DecidedBy  string     `json:"decidedBy,omitzero"`
	Comment    string     `json:"comment,omitzero"`
	Code       string     `json:"code,omitzero"`
	Reason     string     `json:"reason,omitzero"`
	Keys       []string   `json:"keys,omitempty"`
	RetryAt    stamp.Time `json:"retryAt,omitzero"`
	TimeoutAt  stamp.Time `json:"timeoutAt,omitzero"`
}

func event(typ, message string, data any) Event {
	return Event{Type: typ, Message: shorten.InJSON(message, messageBytes), Data: jsonx.Must(data)}
}

// narrator words one run's journal as events. Each of the engine's events
// becomes exactly one, apart from the opening and the start after a hold, which
// the run's state tells of. So any entry can be numbered by itself.
type narrator struct {
	run     *run.Run
	call    *ops.Call
	opening []Event
	cards   func() []approvals.Approval
	byID    func() map[string]*approvals.Approval
	itemEvents
	// released is when the run's hold was approved, or zero.
	released stamp.Time
}

func narrate(call *ops.Call, r *run.Run) *narrator {
	start, hold := r.State.Start, r.State.Hold()
	created := event(typeCreated, "Run of "+shorten.InJSON(r.Def.Name, detailBytes)+" created", detail{Workflow: start.Workflow, Version: start.Version})
	created.transition = &transition{Transition: "created", Status: run.Queued}
	if hold != nil {
		created.transition.Status = run.WaitingApproval
	}
	n := &narrator{run: r, call: call, opening: []Event{created}}
	n.cards = sync.OnceValue(func() []approvals.Approval { return approvals.OfRun(call, r) })
	n.byID = sync.OnceValue(func() map[string]*approvals.Approval {
		cards, byID := n.cards(), map[string]*approvals.Approval{}
		for i := range cards {
			byID[cards[i].ID] = &cards[i]
		}
		return byID
	})
	if start.Origin.ScheduleID != "" {
		n.opening = append(n.opening, event("run.scheduled", "Started by schedule "+start.Origin.ScheduleName, start.Origin))
	}
	if start.RerunOf != "" {
		n.opening = append(n.opening, event("run.rerun_of", "Does run "+start.RerunOf+" again", detail{RunID: start.RerunOf}))
	}
	switch {
	case start.Concurrency != nil: // It starts when it takes its place.
	case hold == nil:
		n.opening = append(n.opening, started())
	case hold.Decision != nil && hold.Decision.Choice == engine.ChoiceApprove:
		n.released = hold.DecidedAt
	}
	return n
}

func started() Event {
	e := event(typeStarted, "Run started", detail{})
	e.transition = &transition{Transition: "started", Status: run.Running}
	return e
}

// count returns how many events tell of the engine's first facts, which end with the entry made at the given time.
func (n *narrator) count(facts int64, at stamp.Time) int64 {
	if facts == 0 {
		return 0
	}
	if n.released != 0 && n.released <= at {
		facts++
	}
	return facts + int64(len(n.opening)) - 1
}

// total returns the seq of the run's last event.
func (n *narrator) total() int64 { return n.count(n.run.State.Facts, n.run.State.UpdatedAt) }

// events words those of one entry's events that follow the one numbered after.
func (n *narrator) events(entry *engine.Entry, after int64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		seq := n.count(entry.Prior, entry.At-1)
		next := func(word func() Event) bool {
			if seq++; seq <= after {
				return true
			}
			e := word()
			e.Seq, e.RunID, e.By, e.CreatedAt = seq, n.run.State.ID, entry.By.Name, entry.At
			if e.ID = e.RunID + ":" + strconv.FormatInt(seq, 10); e.tally != nil {
				e.tally.FirstSeq = seq
			}
			return yield(e)
		}
		for i := range entry.Events {
			e := &entry.Events[i]
			if e.Started != nil {
				for i := range n.opening {
					if !next(func() Event { return n.opening[i] }) {
						return
					}
				}
				continue
			}
			releases := entry.At == n.released && e.Decided != nil && e.Decided.Question == n.run.State.Hold().ID
			if !next(func() Event { return n.tallied(e) }) || releases && !next(started) {
				return
			}
		}
	}
}

func (n *narrator) tallied(e *engine.Event) Event {
	worded := n.word(e)
	if !n.EveryItem {
		worded.tally = tallyOf(e, &worded, n.pass(e))
	}
	return worded
}

func (n *narrator) word(e *engine.Event) Event {
	switch {
	case e.Ended != nil:
		return n.ending(e.Ended)
	case e.Paused != nil:
		return event("run.paused", cmp.Or(e.Paused.Message, "Run paused"), detail{Reason: e.Paused.Reason})
	case e.Placed != nil:
		return placeEvent(e.Placed)
	case e.Received != nil:
		return event("run.event_kept", mailName(e.Received)+" is kept until a wait takes it", detail{Step: e.Received.Step, Reason: e.Received.Event})
	case e.Resumed != nil:
		return event("run.resumed", "Run resumed", detail{})
	case e.Linked != nil && *e.Linked == "":
		return event("run.unlinked", "Taken from its item", detail{})
	case e.Linked != nil:
		return event("run.linked", "Linked to item "+*e.Linked, detail{WorkItemID: *e.Linked})
	case e.Unfinished != nil && *e.Unfinished:
		return event("run.yielded", "More is due than one entry holds", detail{})
	case e.Unfinished != nil:
		return event("run.continued", "Going on with what was due", detail{})
	case e.Noted != nil:
		data := e.Noted.Data
		if len(data) > dataBytes {
			data = jsonx.Set(nil, "omittedBytes", jsonx.Must(len(data)))
		}
		return event(e.Noted.Type, e.Noted.Message, run.Object(data))
	case e.Used != nil:
		return event("run.usage", fmt.Sprintf("%s used %d tokens", cmp.Or(e.Used.Model, "A model"), e.Used.TotalTokens), e.Used)
	case e.Owed != nil:
		return event("delivery.owed", errandName(e.Owed)+" is owed", detail{ApprovalID: e.Owed.Question, Reason: e.Owed.Kind})
	case e.Asked != nil:
		return event("approval.requested", "A person must decide "+subject(e.Step),
			detail{ApprovalID: e.Asked.ID, Step: e.Step, Pass: n.pass(e), Reason: string(e.Asked.Kind), TimeoutAt: e.Asked.ExpiresAt})
	case e.Voted != nil:
		return ballot("voted", e.Step, e.Voted)
	case e.Decided != nil:
		return ballot(n.outcome(e.Decided), e.Step, &e.Decided.Ballot)
	default:
		return n.taskEvent(e)
	}
}

func mailName(m *engine.Mail) string {
	if m.Event == "" {
		return "The callback of step " + m.Step
	}
	return "The event " + m.Event + " from " + m.By
}

func errandName(e *engine.Errand) string { return strings.TrimSpace(e.Kind + " " + e.Name) }

func (n *narrator) taskEvent(e *engine.Event) Event {
	state := n.run.State
	if errand := state.Errand(state.Step(n.run.Def, e.Step)); errand != nil {
		named := *e
		named.Step = errandName(errand)
		worded := stepEvent(&named, 0)
		worded.Type, worded.trouble = "delivery", false
		return worded
	}
	return stepEvent(e, n.pass(e))
}

// pass returns the pass, from 1, that an event is about, or 0 outside a loop.
func (n *narrator) pass(e *engine.Event) int {
	if step := n.run.Def.Step(e.Step); step == nil || step.Loops == nil {
		return 0
	}
	return e.Pass + 1
}

func taskName(step string, pass int, item *int) string {
	if item != nil {
		step = fmt.Sprintf("%s[%d]", step, *item)
	}
	if pass > 1 {
		step = fmt.Sprintf("%s (pass %d)", step, pass)
	}
	return step
}

func (n *narrator) ending(end *engine.Ended) Event {
	status := n.run.Summary().Status
	e := event("run."+string(status), cmp.Or(end.Reason, "Run "+string(status)), detail{Status: string(status), Step: end.Cause(), Code: string(end.Arm)})
	e.transition, e.trouble = &transition{Transition: "completed", Status: status}, status != run.Succeeded
	if e.trouble {
		e.transition.Error = shorten.InJSON(end.Reason, detailBytes)
	}
	return e
}

func subject(step string) string {
	if step == "" {
		return "the run's start"
	}
	return "step " + step
}

// outcome takes the card's word for what a choice amounts to, so that the two never disagree.
func (n *narrator) outcome(d *engine.Decision) string {
	if d.Via == engine.ViaExpiry {
		return "timer_elapsed"
	}
	return n.card(d.Question).Resolution
}

// card returns the card of one of the run's questions, or nil. Check the run's Err after it.
func (n *narrator) card(id string) *approvals.Approval { return n.byID()[id] }

func ballot(outcome, step string, b *engine.Ballot) Event {
	message := "The question on " + subject(step) + " closed unanswered"
	if b.Choice != "" {
		message = fmt.Sprintf("%s chose %s for %s", cmp.Or(b.By, "The timeout"), b.Choice, subject(step))
	}
	if !b.Output.IsZero() && b.Choice == "" {
		message = fmt.Sprintf("%s corrected %s, so it is asked afresh", b.By, subject(step))
	} else if !b.Output.IsZero() {
		message += ", with a correction"
	}
	if b.Relayed {
		message += ", as relayed by an agent"
	}
	return event("approval."+outcome, message,
		detail{ApprovalID: b.Question, Step: step, Choice: shorten.InJSON(b.Choice, detailBytes), DecidedBy: b.By, Comment: shorten.InJSON(b.Comment, detailBytes)})
}

func stepEvent(e *engine.Event, pass int) Event {
	d := detail{Step: e.Step, Pass: pass}
	if e.Item != 0 {
		d.Item = new(e.Item - 1)
	}
	switch {
	case e.Repeated != nil:
		d.Status, d.Reason, d.DecidedBy, d.RetryAt = "went back", e.Repeated.Comment, e.Repeated.By, e.Repeated.WakeAt
	case e.Woke != nil:
		d.Status = "due"
	case e.Carried != nil:
		d.Status, d.Pass = "taken up", e.Carried.Pass+1
	case e.Spread != nil:
		d.Status, d.Reason = "listed", fmt.Sprintf("%d of %d items to do", e.Spread.Total-e.Spread.Done-e.Spread.Failed, e.Spread.Total)
	case e.Opened > 0:
		d.Status, d.Reason = "opened", fmt.Sprintf("%d more of its items", e.Opened)
	case e.Paged != nil:
		d.Status, d.Reason = "stored", "a page of results"
	case e.Queued != nil:
		d.Status = "queued"
	case e.Waiting != nil:
		d.Status, d.Reason, d.TimeoutAt = "waiting", e.Waiting.String(), e.Waiting.Until
	case e.Listening != nil && *e.Listening:
		d.Status = "listening"
	case e.Listening != nil:
		d.Status, d.Reason = "waiting", "more events under its key are to be looked at"
	case e.Took != nil:
		d.Status, d.Reason = "received", mailName(e.Took)
	case e.Withheld != nil:
		d.Status, d.Reason = "gated", "its adapter says that it writes"
	case e.Corrected != nil:
		d.Status = "corrected"
	case e.Cleared != nil:
		d.Status = "cleared"
	case e.Offered != nil:
		d.Status = "offered"
	case e.Posted != nil:
		d.Status, d.Reason, d.TimeoutAt = "offered", string(e.Posted.To), e.Posted.Deadline
	case e.Taken != nil:
		d.Status, d.Reason, d.TimeoutAt = "claimed", e.Taken.Holder, e.Taken.Until
	case e.Released != nil && e.Released.RetryAt == 0:
		d.Status = "given back"
	case e.Renewed != 0:
		d.Status = "still running"
	case e.Released != nil:
		d.Status, d.RetryAt = "put off", e.Released.RetryAt
	case e.Claimed != nil:
		d.Status = "started"
	case e.Traced != nil:
		d.Status = "traced"
	case e.Produced != nil && e.Produced.Kept:
		d.Status = "kept"
	case e.Produced != nil && e.Produced.Gated:
		d.Status = "gated"
	case e.Produced != nil:
		d.Status, d.Reason = "completed", e.Produced.Warning
	case e.Skipped != nil:
		d.Status, d.Reason = "skipped", e.Skipped.Kind
	case e.Blocked != nil && e.Blocked.Expected:
		d.Status = "queued for a runner"
	case e.Blocked != nil:
		d.Status, d.Code, d.Reason = "blocked", e.Blocked.Code, e.Blocked.Message
	case e.Lapsed != nil:
		d.Status, d.Code, d.Reason = "lost", "LEASE_EXPIRED", "nobody reported how the attempt ended"
	case e.Refused != nil:
		d.Status, d.Code, d.Reason = "refused", e.Refused.Code, "the answer broke the step's schema"
		d.Keys = e.Refused.Keys
	case e.Failed != nil:
		d.Status, d.Code, d.Reason, d.RetryAt = "failed", e.Failed.Error.Code, e.Failed.Error.Message, e.Failed.RetryAt
		if d.RetryAt != 0 {
			d.Status = "retrying"
		}
	}
	d.wordChild(e)
	d.Reason = shorten.InJSON(d.Reason, detailBytes)
	worded := event(typeStep, strings.TrimSuffix(taskName(e.Step, d.Pass, d.Item)+" "+d.Status+": "+d.Reason, ": "), d)
	worded.trouble = d.Code != ""
	return worded
}
