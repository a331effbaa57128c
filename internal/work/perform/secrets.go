package perform

import (
	"context"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	granting "github.com/stepwell/stepwell/internal/library/secretref"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/secretwait"
)

// errOutage marks a look-up that may work next time, and so must not block the step.
var errOutage = granting.ErrOutage

// grant hands one job its secrets, and remembers them. The journal redacts what is
// in the store now; only the grant knows a local value, or one since replaced.
type grant struct {
	service *Service
	job     run.Job
	binding workflows.Binding
	used    []string
}

// expand fills in the secrets that a binding's config refers to.
func (g *grant) expand(ctx context.Context, config jsonx.Raw) (jsonx.Raw, error) {
	return project.Expand(config, func(name string) (string, error) { return g.value(ctx, name) })
}

func (g *grant) value(ctx context.Context, name string) (string, error) {
	if allowed, narrowed := run.NarrowedSecrets(g.job.Run.Params()); narrowed && !slices.Contains(allowed, name) {
		return "", fmt.Errorf("the run's secretNames leaves out the secret %s; start a run that includes it", name)
	}
	source := granting.Source{DB: g.service.DB, Secrets: g.service.Secrets, Local: g.service.Bucket == nil, Root: g.binding.Root, Sources: g.binding.Secrets}
	value, ok, err := source.Find(ctx, name)
	if err == nil && !ok {
		if err := secretwait.Note(ctx, g.job, name); err != nil {
			return "", fmt.Errorf("%w: %w", errOutage, err)
		}
		err = fmt.Errorf("the secret %s is not set; the run goes on once set_secret stores it", name)
	}
	g.used = append(g.used, value)
	return value, err
}

// redactor knows the values that were handed out.
func (g *grant) redactor() *secrets.Redactor {
	if g.used == nil {
		return nil
	}
	return secrets.NewRedactor(g.used...)
}
