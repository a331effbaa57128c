// Package secretref finds the secrets that a project's settings refer to.
package secretref

import (
	"context"
	"errors"
	"fmt"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// ErrOutage marks a look-up that may work next time, and so must not block or fail the job.
var ErrOutage = errors.New("the secret store did not answer")

// Source is where a job's secrets are.
type Source struct {
	DB      *store.DB
	Secrets *secrets.Service
	// Local adds the environment and the dotenv file of the project at Root, as Sources says.
	Local   bool
	Root    string
	Sources project.SecretSources
}

// Find returns a secret, and whether it is set. The store comes first.
func (s Source) Find(ctx context.Context, name string) (value string, ok bool, err error) {
	value, ok, err = s.Secrets.ForStep(ctx, s.DB.Begin(), name)
	if secrets.Outage(err) {
		return "", false, fmt.Errorf("%w: %w", ErrOutage, err)
	}
	if err == nil && !ok && s.Local {
		return project.LocalSecret(s.Root, s.Sources, name)
	}
	return value, ok, err
}
