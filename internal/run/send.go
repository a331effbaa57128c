package run

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Sending is the arguments of send_event, as a tool and as an adapter's operation.
type Sending struct {
	Event   string    `json:"event" required:"true" doc:"The name that a wait step lists"`
	Payload jsonx.Raw `json:"payload" type:"any" usually:"object" doc:"Up to 64 KiB"`
	RunID   string    `json:"runId" doc:"The run to send it to"`
	Key     jsonx.Raw `json:"key" type:"any" usually:"string" doc:"In place of runId: text or a number, to reach every run that waits with this key"`
}

// Sent says what became of an event.
type Sent struct {
	// Status is delivered or kept for an event to one run, and sent for one with a key.
	Status string `json:"status"`
	RunID  string `json:"runId,omitzero"`
	// Step is the wait that it settled.
	Step      string     `json:"step,omitzero"`
	KeptUntil stamp.Time `json:"keptUntil,omitzero"`
	Note      string     `json:"note,omitzero"`
}

func (s *Service) declareSend(reg *ops.Registry) {
	ops.Add(reg, ops.Op[Sending, Sent]{Spec: ops.Spec{
		Name: "send_event", Description: "Send an event to a run's wait steps, or to every run that waits with a key. One that comes early is kept. It never answers a gate.",
		Method: http.MethodPost, Path: "/events", Toolset: "runs", Scopes: ops.Writers,
	}, Handle: s.Send})
}

// Send stages an event, whose payload holds no secret. Runs that wait with its key are told once it has committed.
func (s *Service) Send(ctx context.Context, call *ops.Call, in *Sending) (*Sent, error) {
	payload, err := jsonx.Marshal(Object(in.Payload))
	key, isKey := definition.EventKey.Read(in.Key)
	switch {
	case err != nil:
		return nil, fault.Invalid("The payload is not well-formed JSON: it may repeat a key.")
	case !definition.IsEventName(in.Event):
		return nil, fault.Invalid("event must be a name of 1 to 200 bytes on one line.")
	case len(payload) > engine.MaxPayloadBytes:
		return nil, fault.TooLarge("The payload has %d bytes, and the limit is %d. Send a link or an id in its place.", len(payload), engine.MaxPayloadBytes)
	case (in.RunID == "") == (in.Key == nil):
		return nil, fault.Invalid("Give either runId, for one run, or key, for every run that waits with it.")
	case in.RunID == "" && !isKey:
		return nil, fault.Invalid("key must be %s.", definition.EventKey.Wanted)
	}
	m := engine.Mail{Position: newPosition(), Event: in.Event, By: call.Caller.Name, Payload: engine.Value{JSON: payload}}
	if in.RunID != "" {
		return s.sendToRun(ctx, call, in.RunID, m)
	}
	return &Sent{Status: "sent", KeptUntil: call.Now.Add(eventLife)}, s.post(ctx, call, topicOf(key), m)
}

func (s *Service) sendToRun(ctx context.Context, call *ops.Call, runID string, m engine.Mail) (*Sent, error) {
	r, err := s.Open(ctx, call, runID)
	if err != nil {
		return nil, err
	}
	r.By.Name = "" // The mail names its sender, who is told nothing of the steps that follow.
	step, err := r.Receive(m)
	if err != nil {
		return nil, err
	}
	sent := &Sent{Status: "kept", RunID: runID}
	if step != nil {
		sent.Status, sent.Step = "delivered", step.Name
	} else {
		sent.Note = r.whyKept(m)
	}
	return sent, r.Save(ctx)
}

func (r *Run) whyKept(m engine.Mail) string {
	if !r.Def.MayWaitFor(m.Event) {
		return "No step of the run's workflow waits for an event of this name."
	}
	for _, step := range r.Def.Waits {
		if violations := step.Wait.Payload.Validate(m.Payload.JSON); len(violations) > 0 && slices.Contains(step.Wait.Events, m.Event) {
			return "Step " + step.Name + " passes it over, as the payload does not fit its input_schema: " + engine.Explain(violations) + "."
		}
	}
	return "No wait is open for it yet. The next one takes it."
}

// round is the look that an event owes each listener of its topic.
type round struct {
	Topic    topic `json:"topic"`
	Position int64 `json:"position"`
	// After is the last listener that has had its look.
	After string     `json:"after,omitzero"`
	Due   stamp.Time `json:"due"`
}

func (rd *round) id() string { return string(rd.Topic) + sortable(rd.Position) }

const (
	dueRounds  = "event-rounds"
	roundPage  = 256
	roundWidth = 16
	// senderTime is how long a sender works on its own round, before it leaves the rest to the sweep.
	senderTime = 2 * time.Second
)

var rounds = store.Collection[round]{
	Name: "topic-round", Spread: true, ID: (*round).id,
	Indexes: func(rd *round) store.IndexKeys {
		return store.IndexKeys{{PK: dueRounds, SK: rd.Due.String() + rd.id()}}
	},
}

func (s *Service) post(ctx context.Context, call *ops.Call, t topic, m engine.Mail) error {
	head, err := topicHeads.Get(ctx, call.Tx, string(t))
	if err != nil {
		return err
	}
	if head != nil {
		m.Position = max(m.Position, head.Last+1)
	}
	rd := &round{Topic: t, Position: m.Position, Due: call.Now.Add(senderTime)}
	t.events().Create(call.Tx, &topicEvent{m, call.Now})
	topicHeads.Put(call.Tx, &topicHead{t, m.Position, call.Now})
	rounds.Create(call.Tx, rd)
	call.Tx.After(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, senderTime)
		defer cancel()
		if err := s.goRound(ctx, *rd); err != nil && ctx.Err() == nil {
			ops.Logger(ctx).WarnContext(ctx, "an event has not reached every run; the sweep will deliver it", "error", err)
		}
	})
	return nil
}

// SweepEvents finishes the rounds that their senders did not.
func (s *Service) SweepEvents(ctx context.Context) error {
	due := rounds.All(ctx, s.DB.Begin(), store.Due(store.Index1, dueRounds, s.Clock()))
	return store.Sweep(ctx, due, 4, func(rd *round) error { return s.goRound(ctx, *rd) })
}

// goRound is safe to do twice at once. A run that cannot be told keeps the round owed, and holds up no other.
func (s *Service) goRound(ctx context.Context, rd round) (failed error) {
	for next := (store.Listing[listener]{Query: store.Query{After: rd.After, Limit: roundPage}}); ; {
		page, err := rd.Topic.listeners().List(ctx, s.DB.Begin(), next)
		if err != nil {
			return errors.Join(failed, err)
		}
		each := func(yield func(*listener, error) bool) {
			for i := 0; i < len(page.Items) && yield(page.Items[i], nil); i++ {
			}
		}
		failed = cmp.Or(failed, store.Sweep(ctx, each, roundWidth, func(l *listener) error { return s.tell(ctx, rd.Topic, l) }))
		next.Cursor = page.NextCursor
		if failed == nil {
			tx := s.DB.Begin()
			if next.Cursor == "" {
				rounds.Delete(tx, rd.id())
			} else {
				rd.After = page.Items[len(page.Items)-1].id()
				rounds.Overwrite(tx, &rd)
			}
			if err := tx.Commit(ctx); !errors.Is(err, store.ErrConflict) {
				failed = err
			}
		}
		if next.Cursor == "" {
			return failed
		}
	}
}

// tell has a listener's run look at the topic.
func (s *Service) tell(ctx context.Context, t topic, l *listener) error {
	return s.DB.Update(ctx, func(tx *store.Tx) error {
		r, err := s.Find(ctx, &ops.Call{Origin: ops.Origin{Channel: holder}, Now: s.Clock(), Tx: tx}, l.RunID)
		if err != nil {
			return err
		}
		// Once its run has ended, nothing can make a listener anew.
		if r == nil || r.State.End != nil {
			t.listeners().Delete(tx, l.id())
			return nil
		}
		r.news = t
		return r.Save(ctx)
	})
}

// Awaited says what the run's open waits are for, or is empty.
func (r *Run) Awaited() string {
	const most = 5
	var lines []string
	for _, step := range r.Def.Waits {
		if w := r.State.Of(step).OpenWait(); w != nil && len(lines) < most {
			lines = append(lines, "Step "+step.Name+" waits "+w.String()+".")
			if w.Events != nil {
				lines[len(lines)-1] += " Whoever knows that it has happened calls send_event."
			}
		}
	}
	return strings.Join(lines, " ")
}
