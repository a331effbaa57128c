// The api function answers API Gateway's requests.
package main

import (
	awslambda "github.com/aws/aws-lambda-go/lambda"

	"github.com/stepwell/stepwell/internal/api/lambda"
	"github.com/stepwell/stepwell/internal/app/cloud"
)

func main() {
	a, figures := cloud.Function()
	awslambda.Start(cloud.Measured(figures, lambda.Handler(a.Handler())))
}
