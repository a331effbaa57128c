// The worker function takes wake-ups from SQS and performs steps.
package main

import (
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/stepwell/stepwell/internal/app/cloud"
	"github.com/stepwell/stepwell/internal/app/workers"
)

func main() {
	a, figures := cloud.Function()
	lambda.Start(cloud.Measured(figures, workers.Worker(a).HandleSQS))
}
