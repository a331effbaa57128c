// Package worker turns wake-ups into visits to runs and conversations.
package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
)

const (
	// maxVisits bounds the runs that a long-lived worker drives at once.
	maxVisits    = 256
	receivePause = time.Second
)

// Copilot gives a conversation the answer that it is owed.
type Copilot interface {
	Answer(ctx context.Context, conversationID string) error
}

// Worker does what it is woken for.
type Worker struct {
	runs      *run.Service
	performer run.Performer
	copilot   Copilot
	log       *slog.Logger
}

// New makes a Worker.
func New(r *run.Service, p run.Performer, c Copilot, log *slog.Logger) *Worker {
	return &Worker{runs: r, performer: p, copilot: c, log: log}
}

// HandleSQS is the Lambda handler. A message whose visit fails goes back to the
// queue, and in the end to the dead-letter queue, where an alarm sees it.
func (w *Worker) HandleSQS(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	log := w.log
	if lc, ok := lambdacontext.FromContext(ctx); ok {
		log = log.With("request_id", lc.AwsRequestID)
	}
	reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for _, record := range event.Records {
		var m queue.Message
		err := jsonx.Unmarshal([]byte(record.Body), &m)
		if err == nil {
			err = w.visit(ctx, log, m)
		} else {
			log.ErrorContext(ctx, "a message is not a wake-up", "message_id", record.MessageId)
		}
		if err != nil {
			reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: record.MessageId})
		}
	}
	return reply, nil
}

// Run takes wake-ups until ctx ends, and returns once the steps under way have reported.
func (w *Worker) Run(ctx context.Context, from queue.Receiver) {
	var visits errgroup.Group
	visits.SetLimit(maxVisits)
	for ctx.Err() == nil {
		messages, err := from.Receive(ctx)
		if err != nil && ctx.Err() == nil {
			w.log.WarnContext(ctx, "the queue cannot be read", "error", err)
			select {
			case <-time.After(receivePause):
			case <-ctx.Done():
			}
		}
		for _, m := range messages {
			visits.Go(func() error { return w.visit(ctx, w.log, m) })
		}
	}
	_ = visits.Wait() // Each visit has logged its own failure.
}

func (w *Worker) visit(ctx context.Context, log *slog.Logger, m queue.Message) error {
	if m.ConversationID != "" {
		log = log.With("conversation_id", m.ConversationID)
		err := w.copilot.Answer(ops.WithLogger(ctx, log), m.ConversationID)
		if err != nil {
			log.ErrorContext(ctx, "the conversation could not be answered", "error", err)
		}
		return err
	}
	log = log.With("run_id", m.RunID)
	err := w.runs.Drive(ops.WithLogger(ctx, log), m.RunID, w.performer)
	if err != nil {
		log.ErrorContext(ctx, "the run could not be driven", "error", err)
	} else {
		log.InfoContext(ctx, "drove the run")
	}
	return err
}
