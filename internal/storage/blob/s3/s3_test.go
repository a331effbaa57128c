package s3_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/storage/blob/blobtest"
	"github.com/stepwell/stepwell/internal/storage/blob/s3"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

func TestContract(t *testing.T) {
	stack := awstest.Start(t)
	blobtest.Run(t, s3.New(stack.Config, stack.Bucket))
}
