// Probe is a function for testing the rig. It writes the object that an SQS message names,
// sends such a message on a tick, and answers HTTP with its pid, its environment and the event.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type event struct {
	events.APIGatewayV2HTTPRequest
	events.SQSEvent
	Source string
}

func main() { lambda.Start(handle) }

func handle(ctx context.Context, e event) (any, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	switch {
	case err != nil:
		return nil, err
	case e.Source == "aws.scheduler":
		fmt.Println("tick")
		_, err := sqs.NewFromConfig(cfg).SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: aws.String(os.Getenv("STEPWELL_QUEUE_URL")), MessageBody: aws.String("items/tick"),
		})
		return nil, err
	case len(e.Records) > 0:
		_, err := s3.NewFromConfig(cfg).PutObject(ctx, &s3.PutObjectInput{
			Bucket: aws.String(os.Getenv("STEPWELL_BUCKET")), Key: &e.Records[0].Body, Body: strings.NewReader("seen"),
		})
		return events.SQSEventResponse{}, err
	case e.RawPath != "":
		return events.APIGatewayV2HTTPResponse{
			StatusCode: 202,
			Headers:    map[string]string{"Pid": fmt.Sprint(os.Getpid()), "Env": strings.Join(os.Environ(), " ")},
			Body:       string(jsonx.Must(e.APIGatewayV2HTTPRequest)),
		}, nil
	}
	return nil, errors.New("unknown event")
}
