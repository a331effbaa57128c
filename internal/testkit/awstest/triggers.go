package awstest

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Pump feeds the queue's messages to the worker, in batches, until the test ends. A message
// that the worker fails stays on the queue, as it does on AWS.
func (s *Stack) Pump(t testing.TB, worker *Function) {
	ctx, cancel := context.WithCancel(context.Background())
	client := sqs.NewFromConfig(s.Config)
	var pumping sync.WaitGroup
	pumping.Go(func() {
		for ctx.Err() == nil {
			if err := s.deliver(ctx, t, client, worker); err != nil && ctx.Err() == nil {
				t.Errorf("pumping the queue: %v", err)
				return
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		pumping.Wait()
	})
}

func (s *Stack) deliver(ctx context.Context, t testing.TB, client *sqs.Client, worker *Function) error {
	received, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &s.QueueURL,
		MaxNumberOfMessages:         10,
		WaitTimeSeconds:             1,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil || len(received.Messages) == 0 {
		return err
	}
	var event events.SQSEvent
	for _, message := range received.Messages {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId:      aws.ToString(message.MessageId),
			ReceiptHandle:  aws.ToString(message.ReceiptHandle),
			Body:           aws.ToString(message.Body),
			Attributes:     message.Attributes,
			EventSource:    "aws:sqs",
			EventSourceARN: queueARN(s.QueueURL),
			AWSRegion:      region,
		})
	}
	reply, failure := worker.invoke(ctx, event, false)
	var outcome events.SQSEventResponse
	if failure == nil {
		failure = jsonx.Unmarshal(reply, &outcome)
	}
	for _, record := range event.Records {
		if failure == nil && !slices.Contains(outcome.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: record.MessageId}) {
			_, err := client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &s.QueueURL, ReceiptHandle: &record.ReceiptHandle})
			if err != nil {
				return err
			}
		} else if ctx.Err() == nil {
			t.Logf("the worker failed message %s: reply %s, error %v", record.Body, reply, failure)
		}
	}
	return nil
}

// Tick sends the event that EventBridge Scheduler sends each minute, and waits for the reply.
func (f *Function) Tick() error {
	_, err := f.Invoke(events.EventBridgeEvent{
		Version: "0", ID: rand.Text(), DetailType: "Scheduled Event", Source: "aws.scheduler",
		AccountID: account, Region: region, Time: time.Now().UTC().Truncate(time.Second),
		Detail: []byte(`"{}"`),
	})
	return err
}
