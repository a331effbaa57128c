// Package stack carries out a requested update through CloudFormation. Only the scheduler function links it.
package stack

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/updates"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// lease is the scheduler function's timeout.
	lease = 55 * time.Second
	// patience is how long a request may wait for CloudFormation to take it.
	patience = time.Hour
)

// Updater moves the open attempt toward its outcome.
type Updater struct {
	updates.Settings
	// Version is the running one.
	Version string
	DB      *store.DB
	Bucket  blob.Store
	Clock   stamp.Clock
	Client  *cloudformation.Client
}

// Advance is the scheduler's duty. With no open attempt, it costs one read.
func (u *Updater) Advance(ctx context.Context) error {
	a, err := u.claim(ctx)
	if err != nil || a == nil {
		return err
	}
	before := *a
	if a.Status == updates.Updating {
		err = u.follow(ctx, a)
	} else {
		err = u.start(ctx, a)
	}
	if err != nil {
		a.Message = err.Error()
	}
	if _, final := errors.AsType[refusal](err); final {
		a.Status, err = updates.Failed, nil
	}
	return errors.Join(err, u.record(ctx, before, a))
}

// refusal is a failure that another try would only repeat.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// claim returns the open attempt, unless another tick may be sending it: CloudFormation's
// refusal of the second of two requests would look like the update's failure.
func (u *Updater) claim(ctx context.Context) (claimed *updates.Attempt, err error) {
	err = u.DB.Update(ctx, func(tx *store.Tx) error {
		claimed = nil
		a, err := updates.LastAttempt(ctx, tx)
		if err != nil || !a.Open() {
			return err
		}
		if now := u.Clock(); a.Status == updates.Requested {
			if now < a.TriedAt.Add(lease) {
				return nil
			}
			a.TriedAt = now
			a.Save(tx)
		}
		claimed = a
		return nil
	})
	return claimed, err
}

// record stores a if it has changed and no other tick has changed it first.
func (u *Updater) record(ctx context.Context, before updates.Attempt, a *updates.Attempt) error {
	if *a == before {
		return nil
	}
	return u.DB.Update(ctx, func(tx *store.Tx) error {
		stored, err := updates.LastAttempt(ctx, tx)
		if err != nil || stored == nil || *stored != before {
			return err
		}
		if !a.Open() {
			a.FinishedAt = u.Clock()
		}
		if a.Status == updates.Failed {
			alerts.Raise(tx, a.FinishedAt, alerts.Alert{
				Kind: "update", Level: alerts.Error, Title: "The update to " + a.Target + " failed", Message: a.Message, Data: jsonx.Must(a),
			})
		}
		a.Save(tx)
		return nil
	})
}

// follow takes the outcome from the stack's status.
func (u *Updater) follow(ctx context.Context, a *updates.Attempt) error {
	stack, err := u.describe(ctx)
	if err != nil {
		return err
	}
	a.StackStatus = string(stack.StackStatus)
	reason := aws.ToString(stack.StackStatusReason)
	switch {
	case stack.StackStatus == types.StackStatusUpdateComplete:
		a.Status, a.Message = updates.Succeeded, ""
	case !busy(stack):
		// A finished rollback has no reason, so the one seen on the way is kept.
		if reason == "" {
			reason = a.Message
		}
		return refuse("the stack ended in %s; its events in CloudFormation give the cause. %s", stack.StackStatus, reason)
	case reason != "" && stack.StackStatus != types.StackStatusUpdateInProgress:
		a.Message = reason
	}
	return nil
}

func (u *Updater) describe(ctx context.Context) (*types.Stack, error) {
	out, err := u.Client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &u.StackID})
	if err != nil {
		return nil, err
	}
	if len(out.Stacks) != 1 {
		return nil, fmt.Errorf("CloudFormation described %d stacks for %s", len(out.Stacks), u.StackID)
	}
	return &out.Stacks[0], nil
}

func busy(stack *types.Stack) bool {
	return strings.HasSuffix(string(stack.StackStatus), "_IN_PROGRESS")
}
