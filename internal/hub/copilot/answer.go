package copilot

import (
	"context"
	"fmt"
	"time"

	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run/usage"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	answerTime = 3 * time.Minute
	leaseTime  = answerTime + 30*time.Second
	// maxAttempts bounds the workers that may be lost on one question.
	maxAttempts = 3
	// usageName stands for a workflow in the usage summary.
	usageName = "(copilot)"
)

// Answerer is the worker's side of the copilot.
type Answerer struct {
	*Service
	// Connect is nil when there is no model.
	Connect func(key string) model.Client
}

// Answer gives a conversation the answer that it is owed, unless another worker is at it.
// After an error the lease runs out, and the sweep wakes the conversation again.
func (w Answerer) Answer(ctx context.Context, id string) error {
	if w.Connect == nil {
		return nil
	}
	held, err := w.claim(ctx, id)
	if err != nil || held == nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	d := &dialogue{Answerer: w, record: held}
	reply, err := d.conduct(limited)
	switch refusal := fault.As(err); {
	case err == nil:
	case ctx.Err() != nil:
		return err
	case limited.Err() != nil:
		reply = &Message{Failed: true, Content: fmt.Sprintf("The model did not finish within %s. Ask a narrower question.", answerTime)}
	case refusal != nil:
		reply = &Message{Failed: true, Content: refusal.Message}
	default:
		return err
	}
	reply.Role, reply.Content = model.Assistant, shorten.To(d.redactor.Text(reply.Content), maxMessageRunes)
	return w.DB.Update(ctx, func(tx *store.Tx) error { return d.deliver(ctx, &ops.Call{Now: w.Clock(), Tx: tx}, reply) })
}

// claim takes the lease. It returns nil when nothing is owed, or the lease is another's.
func (w Answerer) claim(ctx context.Context, id string) (held *record, err error) {
	err = w.DB.Update(ctx, func(tx *store.Tx) error {
		held = nil
		now := w.Clock()
		r, err := conversations.Get(ctx, tx, id)
		if r == nil || r.Owed == nil || r.Owed.Attempts > 0 && now < r.Owed.DueAt {
			return err
		}
		r.Owed.Attempts++
		r.Owed.DueAt = now.Add(leaseTime)
		conversations.Put(tx, r)
		held = r
		return nil
	})
	return held, err
}

// deliver stages the usage and, if the lease still stands, the reply with its actions.
func (d *dialogue) deliver(ctx context.Context, call *ops.Call, reply *Message) error {
	if d.used.Calls > 0 {
		usage.Count(call, usageName, d.used)
	}
	r, err := conversations.Get(ctx, call.Tx, d.record.ID)
	if r == nil || r.Owed == nil || r.Owed.Attempts != d.record.Owed.Attempts || r.Owed.DueAt != d.record.Owed.DueAt || r.MessageCount != d.record.MessageCount {
		return err
	}
	for _, a := range d.actions {
		actions.Create(call.Tx, a)
	}
	r.add(call, reply)
	r.Status, r.Owed = idle, nil
	conversations.Put(call.Tx, r)
	return nil
}
