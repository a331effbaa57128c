package deliveries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	outboxPrefix = "to-"

	// A notifier hears of calmTroubles one by one in a window. The rest are summed up at its end.
	calmTroubles = 5
	window       = 5 * time.Minute
	// A storm's message has this many examples.
	stormExamples = 10

	// As for a run's deliveries: eight attempts over about twenty minutes.
	mostAttempts = 8
	firstRetry   = 10 * time.Second
	longestRetry = time.Hour
	// A sender holds a message for sendLease, which outlasts its request.
	sendTime  = 10 * time.Second
	sendLease = 30 * time.Second
)

// outbox is what one notifier has yet to hear. Only the scheduler writes it, and it exists only while there is trouble.
type outbox struct {
	ID       string `json:"id"`
	Notifier string `json:"notifier"`
	// Bundle is where the notifier's config is, unless it is the server's.
	Bundle string `json:"bundle,omitzero"`
	// Told counts toward calmTroubles until WindowEnd, and Held is the troubles beyond those.
	WindowEnd stamp.Time `json:"windowEnd,omitzero"`
	Told      int        `json:"told,omitzero"`
	Held      *message   `json:"held,omitzero"`
	Out       []*message `json:"out,omitempty"`
}

// message is one trouble, or a storm's count and some of its troubles. Its key is the first one's id.
type message struct {
	Troubles []*alerts.Trouble `json:"troubles"`
	Count    int               `json:"count"`
	ByType   map[string]int    `json:"byType,omitempty"`
	Attempts int               `json:"attempts,omitzero"`
	Due      stamp.Time        `json:"due,omitzero"`
}

func (m *message) key() string { return m.Troubles[0].ID }

var outboxes = store.Collection[outbox]{
	Name: "outbox", Spread: true, ID: func(b *outbox) string { return b.ID },
	Indexes: func(b *outbox) store.IndexKeys {
		due := b.WindowEnd
		for _, m := range b.Out {
			if due == 0 || m.Due < due {
				due = m.Due
			}
		}
		return store.IndexKeys{3: {PK: alerts.TroublesDue, SK: due.String() + " " + b.ID}}
	},
}

// roll ends the window if it is over. A storm goes on being summed up until a whole window is quiet.
func (b *outbox) roll(now stamp.Time) (changed bool) {
	if b.WindowEnd == 0 || now < b.WindowEnd {
		return false
	}
	if b.Held == nil {
		b.WindowEnd, b.Told = 0, 0
	} else {
		b.Held.Due = now
		b.WindowEnd, b.Out, b.Held = now.Add(window), append(b.Out, b.Held), nil
	}
	return true
}

func (b *outbox) add(t *alerts.Trouble, now stamp.Time) {
	if b.roll(now); b.WindowEnd == 0 {
		b.WindowEnd = now.Add(window)
	}
	if b.Told < calmTroubles {
		b.Told++
		b.Out = append(b.Out, &message{Troubles: []*alerts.Trouble{t}, Count: 1, Due: now})
		return
	}
	if b.Held == nil {
		b.Held = &message{ByType: map[string]int{}}
	}
	m := b.Held
	m.Count++
	m.ByType[t.Type]++
	// One example for each workflow and type, so that a loud workflow hides no other.
	if len(m.Troubles) < stormExamples && !slices.ContainsFunc(m.Troubles, func(o *alerts.Trouble) bool { return o.Type == t.Type && o.Workflow == t.Workflow }) {
		m.Troubles = append(m.Troubles, t)
	}
}

// flush sends an outbox's due messages. Each is leased by a commit before it is sent, and removed by one after.
func (s *Service) flush(ctx context.Context, id string) error {
	for {
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 2*sendTime {
			return nil
		}
		box, m, err := s.lease(ctx, id)
		if m == nil || err != nil {
			return err
		}
		// A server that stops sees the message through, so that it is not sent twice.
		steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendLease)
		failure, err := s.tell(steady, box, m)
		if err == nil {
			err = s.Runs.DB.Update(steady, func(tx *store.Tx) error { return s.record(steady, tx, id, m, failure) })
		}
		cancel()
		if err != nil || failure != nil && failure.Retryable {
			return errors.Join(err, ctx.Err())
		}
	}
}

func (s *Service) lease(ctx context.Context, id string) (box *outbox, m *message, err error) {
	err = s.Runs.DB.Update(ctx, func(tx *store.Tx) (err error) {
		m = nil
		if box, err = outboxes.Get(ctx, tx, id); box == nil {
			return err
		}
		now := s.Runs.Clock()
		rolled := box.roll(now)
		if i := slices.IndexFunc(box.Out, func(m *message) bool { return m.Due <= now }); i >= 0 {
			m = box.Out[i]
			m.Attempts, m.Due = m.Attempts+1, now.Add(sendLease)
		}
		if rolled || m != nil {
			box.save(tx)
		}
		return nil
	})
	return box, m, err
}

func (b *outbox) save(tx *store.Tx) {
	if b.WindowEnd == 0 && len(b.Out) == 0 {
		outboxes.Delete(tx, b.ID)
	} else {
		outboxes.Put(tx, b)
	}
}

// record stages how an attempt at a message ended.
func (s *Service) record(ctx context.Context, tx *store.Tx, id string, sent *message, failure *fault.Error) error {
	box, err := outboxes.Get(ctx, tx, id)
	if box == nil {
		return err
	}
	i, now := slices.IndexFunc(box.Out, func(m *message) bool { return m.key() == sent.key() }), s.Runs.Clock()
	if i < 0 {
		return nil
	}
	if failure != nil && failure.Retryable && sent.Attempts < mostAttempts {
		asked := min(time.Duration(failure.RetryAfterMs)*time.Millisecond, longestRetry)
		box.Out[i].Due = now.Add(max(firstRetry<<(sent.Attempts-1), asked))
		// The others are for the same receiver, and wait as long as it asks.
		for _, m := range box.Out {
			m.Due = max(m.Due, now.Add(asked))
		}
	} else if box.Out = slices.Delete(box.Out, i, i+1); failure != nil {
		alerts.Raise(tx, now, alerts.Alert{
			Kind: "delivery:" + control.NoticeKind, Level: alerts.Error, Title: fmt.Sprintf("The notice %q was not delivered", box.Notifier),
			Message: fmt.Sprintf("%s It was to say: %s.", failure.Message, sent.title()),
		})
	}
	box.save(tx)
	return nil
}
