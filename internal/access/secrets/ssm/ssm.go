// Package ssm keeps the master key in a SecureString parameter of AWS Systems Manager.
package ssm

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"
)

// Parameter implements secrets.KeyStore.
type Parameter struct {
	client func() *ssm.Client
	name   string
}

// NameFor is the name of the parameter that is made with a table; template.yaml spells the same.
func NameFor(table string) string { return "/stepwell/" + table + "/key" }

// New returns the named parameter. It sends no request.
func New(cfg aws.Config, name string) *Parameter {
	return &Parameter{name: name, client: sync.OnceValue(func() *ssm.Client { return ssm.NewFromConfig(cfg) })}
}

func (p *Parameter) String() string { return "the SSM parameter " + p.name }

// Load implements secrets.KeyStore.
func (p *Parameter) Load(ctx context.Context) (string, bool, error) {
	out, err := p.client().GetParameter(ctx, &ssm.GetParameterInput{Name: &p.name, WithDecryption: aws.Bool(true)})
	if _, absent := errors.AsType[*types.ParameterNotFound](err); absent {
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("ssm: %w", err)
	}
	return aws.ToString(out.Parameter.Value), true, nil
}

// Create implements secrets.KeyStore.
func (p *Parameter) Create(ctx context.Context, key string) (bool, error) {
	_, err := p.client().PutParameter(ctx, &ssm.PutParameterInput{
		Name: &p.name, Value: &key, Type: types.ParameterTypeSecureString, Tier: types.ParameterTierStandard,
		Description: aws.String("Encrypts Stepwell's secrets, which are lost without it."),
	})
	_, exists := errors.AsType[*types.ParameterAlreadyExists](err)
	_, racing := errors.AsType[*types.TooManyUpdates](err)
	if err != nil && !exists && !racing {
		return false, fmt.Errorf("ssm: %w", err)
	}
	return err == nil, nil
}
