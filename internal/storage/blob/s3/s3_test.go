package s3_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/awstest"
	"github.com/stepwell/stepwell/internal/blob/blobtest"
	"github.com/stepwell/stepwell/internal/blob/s3"
)

func TestContract(t *testing.T) {
	stack := awstest.Start(t)
	blobtest.Run(t, s3.New(stack.Config, stack.Bucket))
}
