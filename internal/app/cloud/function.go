package cloud

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path"

	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run/metrics/emf"
)

// Function makes logs JSON and returns a Lambda function's App, and the log that carries its metrics.
// When the settings are wrong, it logs why and ends the process.
func Function() (*app.App, *emf.Log) {
	figures, log := emf.New(os.Stdout, path.Join("Stepwell", os.Getenv("STEPWELL_STACK")), stamp.Now)
	slog.SetDefault(log)
	a, err := function(os.Getenv)
	if err != nil {
		slog.Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	a.Measure(figures)
	return a, figures
}

// Measured makes each invocation of handle log its metrics before it returns.
func Measured[In, Out any](figures *emf.Log, handle func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, event In) (Out, error) {
		defer figures.Flush(WithRequestID(ctx))
		return handle(ctx, event)
	}
}

func function(getenv func(string) string) (*app.App, error) {
	settings, err := app.ReadSettings(getenv)
	switch {
	case err != nil:
		return nil, err
	case settings.Dev:
		return nil, errors.New("dev mode would admit everyone; unset STEPWELL_DEV and REALM_DEV")
	case settings.TokenSHA256 == "":
		return nil, errors.New("set STEPWELL_TOKEN_SHA256 to the SHA-256 digest of the owner's token")
	case !settings.OnAWS():
		return nil, errors.New("set STEPWELL_TABLE, STEPWELL_BUCKET and STEPWELL_QUEUE_URL")
	}
	backends, err := Open(context.Background(), settings)
	if err != nil {
		return nil, err
	}
	backends.DB = checkOnFirstUse(backends.DB)
	return app.New(app.Config{Settings: settings, Backends: backends, Log: slog.Default()})
}

// WithRequestID makes the context's logger name the Lambda invocation.
func WithRequestID(ctx context.Context) context.Context {
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		return ops.WithLogger(ctx, ops.Logger(ctx).With("request_id", invocation.AwsRequestID))
	}
	return ctx
}
