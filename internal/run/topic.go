package run

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// A topic holds what is known about one event key, and is read with strong consistency.
//
// A sender commits its event with the topic's head, and then owes each listener a look. A wait
// reads the head and the events, and commits as a listener on condition that the head has not
// moved. So whichever of them commits second sees the other.
type topic string

func topicOf(key string) topic { return topic(digest.Of([]byte(key))[:32]) }

const (
	// eventLife is how long an event waits for a wait to open. Its record outlives
	// that, for a wait that was open in time while no server was up to tell it.
	eventLife  = 24 * time.Hour
	recordLife = 2 * eventLife

	// One turn looks for so many waits, at so many events each, and only while its commit has room.
	turnLooks  = 8
	lookEvents = 128
	lookWrites = store.MaxWrites / 2
)

// newPosition orders events among themselves and against the starts of runs. It
// rises with each call in a process, even within a millisecond, as a version 7 UUID does.
func newPosition() int64 {
	id := uuid.Must(uuid.NewV7())
	head := binary.BigEndian.Uint64(id[:8])
	return int64(head>>16<<12 | head&0xfff)
}

func sortable(position int64) string { return fmt.Sprintf("%016x", position) }

type topicHead struct {
	Topic topic `json:"topic"`
	// Last only rises, so the order of a key's events is that of their commits, whatever the senders' clocks say.
	Last   int64      `json:"last"`
	SentAt stamp.Time `json:"sentAt"`
}

var topicHeads = store.Collection[topicHead]{
	Name: "topic", Spread: true, ID: func(h *topicHead) string { return string(h.Topic) },
	ExpiresAt: func(h *topicHead) stamp.Time { return h.SentAt.Add(recordLife) },
}

type topicEvent struct {
	engine.Mail
	SentAt stamp.Time `json:"sentAt"`
}

func (t topic) events() store.Collection[topicEvent] {
	return store.Collection[topicEvent]{
		Name: "topic-events#" + string(t), ID: func(e *topicEvent) string { return sortable(e.Position) },
		ExpiresAt: func(e *topicEvent) stamp.Time { return e.SentAt.Add(recordLife) },
	}
}

// listener is an open wait. One that has outlived its wait is harmless, and expires.
type listener struct {
	RunID string     `json:"runId"`
	Step  string     `json:"step"`
	Until stamp.Time `json:"until"`
}

func (l *listener) id() string { return l.RunID + "/" + l.Step }

func (t topic) listeners() store.Collection[listener] {
	return store.Collection[listener]{
		Name: "topic-listeners#" + string(t), ID: (*listener).id,
		ExpiresAt: func(l *listener) stamp.Time { return l.Until.Add(recordLife) },
	}
}

// reading is how far a run and its retries have got through a topic. It stays the same size however many events they take.
type reading struct {
	ID    string     `json:"id"`
	Marks []mark     `json:"marks"`
	At    stamp.Time `json:"at"`
}

// mark says that every event up to Position which the step accepts has been taken, by it or by another.
type mark struct {
	Step     string   `json:"step"`
	Events   []string `json:"events"`
	Position int64    `json:"position"`
}

var readings = store.Collection[reading]{
	Name: "topic-reading", Spread: true, ID: func(r *reading) string { return r.ID },
	ExpiresAt: func(r *reading) stamp.Time { return r.At.Add(recordLife) },
}

// markOf returns a wait's mark, which it may have to add.
func (rd *reading) markOf(step string, events []string) *mark {
	i := slices.IndexFunc(rd.Marks, func(m mark) bool { return m.Step == step && slices.Equal(m.Events, events) })
	if i < 0 {
		i, rd.Marks = len(rd.Marks), append(rd.Marks, mark{Step: step, Events: events})
	}
	return &rd.Marks[i]
}

func (rd *reading) taken(r *Run, e *topicEvent) bool {
	return slices.ContainsFunc(rd.Marks, func(m mark) bool {
		step := r.Def.Step(m.Step)
		return m.Position >= e.Position && step != nil && step.Wait != nil && r.Accepts(step, m.Events, e.Mail)
	})
}

// startListening completes the start of a run that has waits. A retry takes over the position and the mail of the run before it.
func (r *Run) startListening(ctx context.Context, started *engine.Started, kept []engine.Kept) error {
	if len(r.Def.Waits) > 0 && started.Lineage != "" {
		if err := r.takeOverCallbacks(ctx, started.Lineage); err != nil {
			return err
		}
		call := *r.call
		old, err := r.service.Find(ctx, &call, started.RerunOf)
		if err == nil && old != nil {
			old.HandOver(started, kept)
			err = old.Err()
		}
		if err != nil {
			return err
		}
		for i, m := range started.Inbox {
			started.Inbox[i].Payload = r.Keep(m.Payload.JSON)
		}
	}
	if slices.ContainsFunc(r.Def.Waits, func(s *definition.Step) bool { return s.Wait.Key != nil }) {
		started.Position = cmp.Or(started.Position, newPosition())
	}
	return nil
}

// listen is the last thing that a turn does. It brings the run's waits up to date with their topics, and the topics with the waits.
func (r *Run) listen(ctx context.Context) error {
	if len(r.Def.Waits) == 0 {
		return nil
	}
	looked := map[string]bool{}
	for len(looked) < turnLooks && r.call.Tx.Len() < lookWrites && r.Err() == nil {
		task, due := r.Unheard(func(task engine.Task) bool {
			return r.news != "" && r.news == topicOf(r.State.For(task).Wait.Key) && !looked[task.ID()]
		})
		if !due || looked[task.ID()] {
			break
		}
		looked[task.ID()] = true
		if err := r.look(ctx, task); err != nil {
			return err
		}
	}
	for _, step := range r.Def.Waits {
		task, was, now := r.State.Task(step), r.head.State.Of(step).OpenWait(), r.State.Of(step).OpenWait()
		if now != nil && now.Listening && r.news == topicOf(now.Key) && !looked[task.ID()] {
			r.Behind(task)
		}
		if was != nil && was.Key != "" && (now == nil || now.Key != was.Key) && r.call.Tx.Len() < lookWrites {
			topicOf(was.Key).listeners().Delete(r.call.Tx, (&listener{RunID: r.State.ID, Step: step.Name}).id())
		}
	}
	return nil
}

// look gives a wait the oldest event of its topic that the run has not taken, or else makes it a listener.
func (r *Run) look(ctx context.Context, task engine.Task) error {
	tx, wait := r.call.Tx, r.State.For(task).Wait
	topic := topicOf(wait.Key)
	head, err := topicHeads.Get(ctx, tx, string(topic))
	if err != nil {
		return err
	}
	var found *engine.Mail
	var rd *reading
	var own *mark
	from, more := int64(0), false
	if head != nil && head.Last > r.State.Start.Position {
		id := string(topic) + "/" + cmp.Or(r.State.Start.Lineage, r.State.ID)
		if rd, err = readings.Get(ctx, tx, id); err != nil {
			return err
		}
		rd = cmp.Or(rd, &reading{ID: id})
		own = rd.markOf(task.Name, wait.Events)
		from = own.Position
		if found, more, err = r.scan(ctx, task, rd, own); err != nil {
			return err
		}
	}
	switch {
	case more:
		r.Behind(task)
	case r.Heard(task, found):
		own.Position = found.Position
	case found == nil:
		topicHeads.Guard(tx, string(topic))
		if now := r.State.For(task).OpenWait(); now != nil && !wait.Listening {
			topic.listeners().Overwrite(tx, &listener{r.State.ID, task.Name, now.Until})
		}
	}
	// Events that were only passed over are not worth a write until they are many.
	if own != nil && own.Position != from && (found != nil || more) {
		rd.At = r.At
		readings.Put(tx, rd)
	}
	return nil
}

// scan moves own past the events that the wait passes over. more says that it has not reached their end.
func (r *Run) scan(ctx context.Context, task engine.Task, rd *reading, own *mark) (found *engine.Mail, more bool, err error) {
	wait, seen := r.State.For(task).Wait, 0
	unread := store.Query{After: sortable(max(own.Position, r.State.Start.Position)), Limit: 4}
	for e, err := range topicOf(wait.Key).events().All(ctx, r.call.Tx, unread) {
		switch {
		case err != nil || e.SentAt > wait.Until:
			return nil, false, err
		case e.SentAt.Add(eventLife) >= wait.Since && r.Accepts(task.Step, wait.Events, e.Mail) && !rd.taken(r, e):
			return &e.Mail, false, nil
		}
		if own.Position, seen = e.Position, seen+1; seen == lookEvents {
			return nil, true, nil
		}
	}
	return nil, false, nil
}
