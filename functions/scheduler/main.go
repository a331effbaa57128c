// The scheduler function does what is due, each minute.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/cloud"
	"github.com/stepwell/stepwell/internal/app/duties"
	"github.com/stepwell/stepwell/internal/app/tracing"
	"github.com/stepwell/stepwell/internal/hub/updates/stack"
)

func main() {
	a, figures := cloud.Function()
	tracing.Wire(a)
	duties.KeepBooks(a)
	lambda.Start(func(ctx context.Context) error {
		ctx = cloud.WithRequestID(ctx)
		defer figures.Flush(ctx)
		return errors.Join(duties.Scheduler(a).Tick(ctx), figures.Gates(ctx, a.Backends.DB), update(ctx, a))
	})
}

// update is wired here because package app, which the API function links, must not link CloudFormation's client.
func update(ctx context.Context, a *app.App) error {
	if a.Updates.StackID == "" {
		return nil
	}
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the AWS configuration: %w", err)
	}
	updater := stack.Updater{
		Settings: a.Updates.Settings, Version: a.Updates.Version,
		DB: a.Backends.DB, Bucket: a.Backends.Bucket, Clock: a.Clock, Client: cloudformation.NewFromConfig(cfg),
	}
	return updater.Advance(ctx)
}
