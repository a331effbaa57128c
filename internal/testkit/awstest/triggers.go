package awstest

import (
	"context"
	"crypto/rand"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Pump feeds the queue's messages to the worker, one an event, until the test ends. A message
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
		MaxNumberOfMessages:         1,
		WaitTimeSeconds:             1,
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil || len(received.Messages) == 0 {
		return err
	}
	message := received.Messages[0]
	reply, err := worker.invoke(ctx, events.SQSEvent{Records: []events.SQSMessage{{
		MessageId:      aws.ToString(message.MessageId),
		ReceiptHandle:  aws.ToString(message.ReceiptHandle),
		Body:           aws.ToString(message.Body),
		Attributes:     message.Attributes,
		EventSource:    "aws:sqs",
		EventSourceARN: queueARN(s.QueueURL),
		AWSRegion:      region,
	}}}, false)
	var outcome events.SQSEventResponse
	if err == nil {
		err = jsonx.Unmarshal(reply, &outcome)
	}
	if err != nil || len(outcome.BatchItemFailures) > 0 {
		if ctx.Err() == nil {
			t.Logf("the worker failed message %s: reply %s, error %v", aws.ToString(message.Body), reply, err)
		}
		return nil
	}
	_, err = client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &s.QueueURL, ReceiptHandle: message.ReceiptHandle})
	return err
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
