package workflows

import (
	"context"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// EndpointPaths starts the webhook paths that belong to workflow endpoints, and that no trigger may take.
const EndpointPaths = "/workflow-endpoints/"

const maxTriggerPath = 500

// triggerPath is a path under /webhooks, and the enabled workflow that listens on it.
type triggerPath struct {
	Path string `json:"path"`
	Slug string `json:"slug"`
}

var triggerPaths = store.Collection[triggerPath]{Name: "trigger", Spread: true, ID: func(p *triggerPath) string { return p.Path }}

// listen stages w's move to the path that b asks for. A disabled workflow holds none.
func (w *Workflow) listen(ctx context.Context, tx *store.Tx, b *Bundle) error {
	path := ""
	if w.Enabled && b.Def.Trigger != nil {
		path = b.Def.Trigger.Path
	}
	if path == w.TriggerPath {
		return nil
	}
	if len(path) > maxTriggerPath || strings.HasPrefix(path, EndpointPaths) {
		return fault.Invalid("trigger.path may have up to %d bytes, and may not start with %s. Choose another.", maxTriggerPath, EndpointPaths)
	}
	if path != "" {
		holder, err := triggerPaths.Get(ctx, tx, path)
		if err != nil {
			return err
		}
		if holder != nil {
			return fault.Conflict("Workflow %q already listens on the webhook path %s. Choose another trigger.path, or disable that workflow.", holder.Slug, path).
				Coded("webhook_path_taken")
		}
		triggerPaths.Create(tx, &triggerPath{path, w.Slug})
	}
	if w.TriggerPath != "" {
		// The workflow's own condition covers this: nobody else can free its path.
		triggerPaths.Delete(tx, w.TriggerPath)
	}
	w.TriggerPath = path
	return nil
}

// Listening returns the bundle whose trigger has the path, or nil.
func (s *Service) Listening(ctx context.Context, tx *store.Tx, path string) (*Bundle, error) {
	holder, err := triggerPaths.Get(ctx, tx, path)
	if holder == nil {
		return nil, err
	}
	w, b, err := s.Current(ctx, tx, holder.Slug)
	if err != nil || w.TriggerPath != path {
		return nil, err
	}
	return b, nil
}
