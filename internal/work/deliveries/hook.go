package deliveries

import (
	"context"
	"fmt"
	"maps"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/work/hookprofiles"
)

func (s *Service) hook(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	var pinned hookprofiles.Pinned
	var config hookprofiles.Config
	if err := jsonx.Unmarshal(job.Errand.Config, &pinned); err != nil {
		return nil, nil, err
	}
	if err := jsonx.Unmarshal(pinned.Config, &config); err != nil {
		return nil, nil, err
	}
	switch withdrawn, err := hookprofiles.Withdrawn(ctx, job.Call.Tx, pinned.Slug); {
	case err != nil:
		return nil, nil, err
	case withdrawn != nil:
		return settle(withdrawn.Status, withdrawn.Message), nil, nil
	}
	values, lookup := map[string]string{}, s.lookup(ctx, nil)
	for _, name := range pinned.SecretNames {
		value, err := lookup(name)
		if err != nil {
			return unready(run.HookConfigRequired, "The hook lacks a secret. Ask an admin to call validate_hook.", err)
		}
		values[name] = value
	}
	switch pinned.Kind {
	case hookprofiles.Webhook:
		header := map[string]string{}
		maps.Copy(header, config.Headers)
		for name, secret := range config.SecretHeaders {
			header[name] = values[secret]
		}
		e := s.ending(job)
		e.Hook, e.Params = pinned.Slug, pinned.Params
		return s.send(job, post{method: config.Method, url: config.URL, header: header, secret: values[config.SigningSecret], body: jsonx.Must(e)}), nil, nil
	case hookprofiles.StaticPublish:
		return s.publish(job.Run.State.ID, config), nil, nil
	default:
		return nil, &engine.Block{
			Requirement: engine.Requirement{Kind: engine.NeedsErrand, Name: pinned.Kind}, Code: "ENGINE_HANDLER_NOT_REGISTERED",
			Message: fmt.Sprintf("The hook %q waits for a runner that does %s hooks.", pinned.Slug, pinned.Kind),
		}, nil
	}
}
