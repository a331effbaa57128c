package perform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// throttleWait is how long a step waits after Lambda has turned it away.
const throttleWait = 5 * time.Second

var awsConfig = sync.OnceValues(func() (aws.Config, error) { return config.LoadDefaultConfig(context.Background()) })

// function is a handler that is a Lambda function.
type function struct {
	name   string
	client *lambda.Client
}

func openFunction(name string) (callee, error) {
	cfg, err := awsConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the AWS configuration: %w", err)
	}
	if parsed, err := arn.Parse(name); err == nil {
		cfg.Region = parsed.Region
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set; give the function's ARN, or set AWS_REGION")
	}
	// The SDK's retries could run the function twice; the engine owns them.
	return function{name, lambda.NewFromConfig(cfg, func(o *lambda.Options) {
		o.Retryer, o.HTTPClient = aws.NopRetryer{}, spooling{o.HTTPClient}
	})}, nil
}

// spooling hands the SDK a reply only once there is room for it.
type spooling struct{ lambda.HTTPClient }

func (s spooling) Do(req *http.Request) (*http.Response, error) {
	resp, err := s.HTTPClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := memlimit.ReadAll(req.Context(), resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, err
}

func (f function) Call(ctx context.Context, in handler.Input, _ io.Writer) engine.Result {
	out, err := f.client.Invoke(ctx, &lambda.InvokeInput{FunctionName: &f.name, Payload: jsonx.Must(in)})
	if err != nil {
		return f.refused(in, err)
	}
	if out.FunctionError != nil {
		thrown := jsonx.Set(nil, "message", jsonx.Member(out.Payload, "errorMessage"))
		return in.Result(jsonx.Set(nil, "error", thrown))
	}
	return in.Result(out.Payload)
}

func (f function) refused(in handler.Input, err error) engine.Result {
	if _, ok := errors.AsType[*types.TooManyRequestsException](err); ok {
		r := in.Fail("was not run: Lambda is limiting calls to %s. Raise its concurrency.", f.name)
		r.Err.Coded(engine.CodeRateLimited).Retry(throttleWait) //nolint:errcheck,gosec // Both change r.Err in place.
		r.Deferrable = true
		return r
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && refusal.ErrorCode() == "AccessDeniedException" {
		return in.Fail("may not be called. Allow lambda:InvokeFunction on %s; for a stack, add its ARN to HandlerFunctionArns.", f.name)
	}
	return in.Fail("could not be called: %v.", err)
}
