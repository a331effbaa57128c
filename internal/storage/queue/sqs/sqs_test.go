package sqs_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/awstest"
	"github.com/stepwell/stepwell/internal/queue/queuetest"
	"github.com/stepwell/stepwell/internal/queue/sqs"
)

func TestContract(t *testing.T) {
	stack := awstest.Start(t)
	queuetest.Run(t, sqs.New(stack.Config, stack.QueueURL))
}
