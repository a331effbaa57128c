// Package cloud opens the back ends on AWS, and starts the Lambda functions on them.
package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/stepwell/stepwell/internal/access/secrets/ssm"
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/storage/queue/sqs"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
)

// Open returns the table, bucket and queue that the settings name. It sends no request.
func Open(ctx context.Context, settings app.Settings) (app.Backends, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return app.Backends{}, fmt.Errorf("cannot read the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return app.Backends{}, errors.New("STEPWELL_TABLE is set, but no AWS region is; set AWS_REGION to the stack's region")
	}
	bucket := openBucket(cfg, settings)
	return app.Backends{
		Name:   fmt.Sprintf("DynamoDB table %s (%s)", settings.Table, cfg.Region),
		DB:     &store.DB{Backend: dynamo.New(cfg, settings.Table), Blobs: bucket, Rewinds: true},
		Queue:  sqs.New(cfg, settings.QueueURL),
		Keys:   ssm.New(cfg, cmp.Or(settings.KeyParameter, ssm.NameFor(settings.Table))),
		Bucket: bucket,
		Close:  func() error { return nil },
	}, nil
}
