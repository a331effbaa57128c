// Package worker turns wake-ups into visits to runs and conversations.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
)

const (
	// mostDeciding bounds the runs that a long-lived worker reads and writes at once. A visit that only waits for calls is not one.
	mostDeciding = 256
	mostAnswers  = 256
	// stepsInFunction leaves some of Lambda's 1,024 file descriptors for errands and the store.
	stepsInFunction = 768
	receivePause    = time.Second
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

// HandleSQS is the Lambda handler. It makes a batch's visits side by side. A message whose visit
// fails goes back to the queue, and in the end to the dead-letter queue, where an alarm sees it.
func (w *Worker) HandleSQS(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	log := w.log
	if lc, ok := lambdacontext.FromContext(ctx); ok {
		log = log.With("request_id", lc.AwsRequestID)
	}
	errs := make([]error, len(event.Records))
	var visits sync.WaitGroup
	for i, record := range event.Records {
		var m queue.Message
		if errs[i] = jsonx.Unmarshal([]byte(record.Body), &m); errs[i] != nil {
			log.ErrorContext(ctx, "a message is not a wake-up", "message_id", record.MessageId)
			continue
		}
		visits.Go(func() {
			var crowded bool
			if crowded, errs[i] = w.visit(ctx, log, m, run.Terms{Steps: stepsInFunction}); crowded && errs[i] == nil {
				w.runs.Wake(ctx, m.RunID) // Another invocation has room, and the sweep is a minute away.
			}
		})
	}
	visits.Wait()
	reply := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for i, err := range errs {
		if err != nil {
			reply.BatchItemFailures = append(reply.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: event.Records[i].MessageId})
		}
	}
	return reply, nil
}

// Run takes wake-ups until ctx ends, and returns once the steps under way have reported.
func (w *Worker) Run(ctx context.Context, from queue.Receiver) {
	var visits sync.WaitGroup
	deciding, answering := make(chan struct{}, mostDeciding), make(chan struct{}, mostAnswers)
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
			places := deciding
			if m.ConversationID != "" {
				if places = answering; len(answering) == mostAnswers {
					continue
				}
			}
			places <- struct{}{}
			visits.Go(func() {
				leave := sync.OnceFunc(func() { <-places })
				defer leave()
				// A failure is logged, and the sweep comes back for whatever found no room.
				_, _ = w.visit(ctx, w.log, m, run.Terms{Steps: run.MostSteps, Waits: leave})
			})
		}
	}
	visits.Wait()
}

func (w *Worker) visit(ctx context.Context, log *slog.Logger, m queue.Message, terms run.Terms) (crowded bool, err error) {
	if m.ConversationID != "" {
		log = log.With("conversation_id", m.ConversationID)
		err := w.copilot.Answer(ops.WithLogger(ctx, log), m.ConversationID)
		if err != nil {
			log.ErrorContext(ctx, "the conversation could not be answered", "error", err)
		}
		return false, err
	}
	log = log.With("run_id", m.RunID)
	terms.Performer = w.performer
	crowded, err = w.runs.Visit(ops.WithLogger(ctx, log), m.RunID, terms)
	if err != nil {
		log.ErrorContext(ctx, "the run could not be driven", "error", err)
	} else if !crowded {
		log.InfoContext(ctx, "drove the run")
	}
	return crowded, err
}
