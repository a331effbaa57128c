package sqs_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/storage/queue/queuetest"
	"github.com/stepwell/stepwell/internal/storage/queue/sqs"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

func TestContract(t *testing.T) {
	stack := awstest.Start(t)
	queuetest.Run(t, sqs.New(stack.Config, stack.QueueURL))
}
