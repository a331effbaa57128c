// Package sqs is the queue on Amazon SQS. A message's body is its JSON.
package sqs

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/queue"
)

const (
	// maxBatch is the most that one ReceiveMessage allows.
	maxBatch = 10
	// pollSeconds is short because Receive serves development, and an emulator
	// may notice that a delay has passed only between polls.
	pollSeconds = 2
)

// Queue implements queue.Sender, queue.Receiver and queue.Gauge.
type Queue struct {
	client func() *sqs.Client
	url    string
}

// New returns the queue at queueURL. It sends no request.
func New(cfg aws.Config, queueURL string) *Queue {
	return &Queue{url: queueURL, client: sync.OnceValue(func() *sqs.Client { return sqs.NewFromConfig(cfg) })}
}

// Send implements queue.Sender. The delay is rounded up, since a wake-up that
// comes early finds nothing to do.
func (q *Queue) Send(ctx context.Context, m queue.Message, delay time.Duration) error {
	seconds := (min(max(delay, 0), queue.MaxDelay) + time.Second - 1) / time.Second
	_, err := q.client().SendMessage(ctx, &sqs.SendMessageInput{
		QueueUrl:     &q.url,
		MessageBody:  aws.String(string(jsonx.Must(m))),
		DelaySeconds: int32(seconds),
	})
	if err != nil {
		return fmt.Errorf("sqs: %w", err)
	}
	return nil
}

// Waiting implements queue.Gauge.
func (q *Queue) Waiting(ctx context.Context) (int, error) {
	const visible = types.QueueAttributeNameApproximateNumberOfMessages
	out, err := q.client().GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.url, AttributeNames: []types.QueueAttributeName{visible}})
	if err != nil {
		return 0, fmt.Errorf("sqs: %w", err)
	}
	return strconv.Atoi(out.Attributes[string(visible)])
}

// Receive implements queue.Receiver. What is not a Message stays on the queue,
// which in time moves it to the dead-letter queue.
func (q *Queue) Receive(ctx context.Context) ([]queue.Message, error) {
	for {
		out, err := q.client().ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: &q.url, MaxNumberOfMessages: maxBatch, WaitTimeSeconds: pollSeconds,
		})
		if err != nil {
			return nil, fmt.Errorf("sqs: %w", err)
		}
		var messages []queue.Message
		var taken []types.DeleteMessageBatchRequestEntry
		for i, received := range out.Messages {
			var m queue.Message
			if jsonx.Unmarshal([]byte(aws.ToString(received.Body)), &m) == nil && m != (queue.Message{}) {
				messages = append(messages, m)
				taken = append(taken, types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: received.ReceiptHandle})
			}
		}
		if len(messages) == 0 {
			continue
		}
		// One that is not deleted only comes again, which is no reason to hold these back.
		if _, err := q.client().DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &q.url, Entries: taken}); err != nil {
			slog.WarnContext(ctx, "wake-ups were not deleted and will repeat", "error", err)
		}
		return messages, nil
	}
}
