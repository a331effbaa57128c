// Package queue is the port for wake-ups. A wake-up carries no work, only a
// hint to look at a run, so one that is lost, late or repeated changes latency alone.
package queue

import (
	"context"
	"time"
)

// MaxDelay is SQS's limit. The scheduler's sweep covers longer waits.
const MaxDelay = 15 * time.Minute

// Message asks a worker to do whatever a run or a conversation is owed. It names one of them.
type Message struct {
	RunID          string `json:"runId,omitzero"`
	ConversationID string `json:"conversationId,omitzero"`
	// Backlog marks a repeat for a run that waits for room for a step. A queue may let other messages pass it.
	Backlog bool `json:"-"`
}

// Sender is implemented by queue/sqs and queue/local; queuetest is its contract.
type Sender interface {
	// Send delivers m no sooner than delay, which is at most MaxDelay.
	Send(ctx context.Context, m Message, delay time.Duration) error
}

// Gauge is a queue that keeps repeats, so that a sender should look before it adds more.
type Gauge interface {
	// Waiting returns about how many messages are due and not yet taken.
	Waiting(ctx context.Context) (int, error)
}

// Receiver is the side that a long-lived worker reads. Lambda is handed its messages instead.
type Receiver interface {
	// Receive waits for at least one message, or until ctx ends, and takes
	// what it returns off the queue.
	Receive(ctx context.Context) ([]Message, error)
}
