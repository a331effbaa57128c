package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/cloud"
	"github.com/stepwell/stepwell/internal/app/embedded"
	"github.com/stepwell/stepwell/internal/app/tracing"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
)

// owner is whom commands act as: whoever can open the store owns it.
func owner(a *app.App, channel string) ops.Origin {
	return ops.Origin{Caller: ops.Owner, Channel: channel, BaseURL: a.Settings.PublicURL}
}

func openBackends(ctx context.Context, settings app.Settings) (app.Backends, error) {
	if settings.OnAWS() {
		return cloud.Open(ctx, settings)
	}
	return embedded.Open(settings.Home, stamp.Now)
}

// open makes the App on the back ends that the settings choose. The caller closes it.
func open(ctx context.Context, settings app.Settings, proj *project.Project) (a *app.App, err error) {
	backends, err := openBackends(ctx, settings)
	if err != nil {
		return nil, err
	}
	if a, err = app.New(app.Config{Settings: settings, Backends: backends, Project: proj, Log: slog.Default()}); err != nil {
		return nil, errors.Join(err, backends.Close())
	}
	if err := backends.DB.CheckFormat(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot use %s: %w", backends.Name, err), backends.Close())
	}
	tracing.Wire(a)
	return a, nil
}
