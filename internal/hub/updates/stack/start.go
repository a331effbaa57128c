package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"
	"go.yaml.in/yaml/v4"

	"github.com/stepwell/stepwell/internal/hub/updates"
)

// start hands a request to CloudFormation. It is safe to repeat after a crash at any point.
func (u *Updater) start(ctx context.Context, a *updates.Attempt) error {
	if u.Clock() > a.RequestedAt.Add(patience) {
		return refuse("the update did not start within an hour; call apply_update again. %s", a.Message)
	}
	stack, err := u.describe(ctx)
	if err != nil {
		return err
	}
	a.StackStatus = string(stack.StackStatus)
	switch order := updates.Compare(a.Target, u.Version); {
	case busy(stack):
		a.Message = "waiting for the stack's current operation to end"
		return nil
	case order < 0:
		return refuse("the stack now runs %s, which is newer", u.Version)
	case order == 0:
		// An earlier try got through unrecorded, or somebody deployed the release by hand.
		a.Status, a.Message = updates.Succeeded, ""
		return nil
	}
	template, err := u.template(ctx, a)
	if err != nil {
		return err
	}
	parameters, err := carryOver(template, stack.Parameters)
	if err != nil {
		return err
	}
	// CloudFormation reads this copy, which the publisher cannot change after the check.
	key := "updates/" + a.TemplateSHA256 + ".template"
	if err := u.Bucket.Put(ctx, key, template); err != nil {
		return err
	}
	_, err = u.Client.UpdateStack(ctx, &cloudformation.UpdateStackInput{
		StackName:   &u.StackID,
		TemplateURL: aws.String(u.BucketURL + "/" + key),
		Parameters:  parameters,
		RoleARN:     &u.RoleARN,
		// The SAM transform is a macro, which needs AUTO_EXPAND where there is no change set.
		Capabilities: []types.Capability{types.CapabilityCapabilityIam, types.CapabilityCapabilityNamedIam, types.CapabilityCapabilityAutoExpand},
		// A token holds only letters, digits and hyphens.
		ClientRequestToken: aws.String(strings.ReplaceAll(a.ID, "_", "-")),
	})
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		switch answer.ErrorCode() {
		case "TokenAlreadyExistsException":
			err = nil
		case "ValidationError", "AccessDenied", "InsufficientCapabilitiesException":
			// A busy stack may be busy with this very request, whose first answer was lost.
			if !strings.Contains(answer.ErrorMessage(), "_IN_PROGRESS") {
				return refuse("CloudFormation refused the update: %s", answer.ErrorMessage())
			}
		}
	}
	if err == nil {
		a.Status, a.StackStatus, a.Message = updates.Updating, string(types.StackStatusUpdateInProgress), ""
	}
	return err
}

// template reads the manifest again, so that the right to write to the table is not the right to choose a template.
func (u *Updater) template(ctx context.Context, a *updates.Attempt) ([]byte, error) {
	m, err := u.Source.Manifest(ctx)
	if err != nil {
		return nil, err
	}
	if m.Version != a.Target || m.TemplateSHA256 != a.TemplateSHA256 {
		return nil, refuse("the release manifest changed after the request; read get_update_status and call apply_update again")
	}
	template, err := u.Source.Template(ctx, m)
	if errors.Is(err, updates.ErrDigest) {
		return nil, refuse("%w; tell the release's publisher", err)
	}
	return template, err
}

// carryOver keeps the value of each parameter that both the stack and the template have.
// CloudFormation refuses one that the template drops, and the previous value of one that it adds.
func carryOver(template []byte, previous []types.Parameter) (kept []types.Parameter, err error) {
	var head struct {
		Parameters map[string]struct {
			Default yaml.Node `yaml:"Default"`
		} `yaml:"Parameters"`
	}
	if err := yaml.Unmarshal(template, &head); err != nil {
		return nil, refusal{fmt.Errorf("the release's template cannot be read: %w", err)}
	}
	for _, name := range slices.Sorted(maps.Keys(head.Parameters)) {
		switch {
		case slices.ContainsFunc(previous, func(p types.Parameter) bool { return aws.ToString(p.ParameterKey) == name }):
			kept = append(kept, types.Parameter{ParameterKey: &name, UsePreviousValue: aws.Bool(true)})
		case head.Parameters[name].Default.Kind == 0:
			return nil, refuse("the release adds the parameter %s, which has no default; install it with sam deploy", name)
		}
	}
	return kept, nil
}
