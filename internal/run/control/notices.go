// Package notices decides who hears when a run asks a question. Package
// deliveries sends the word.
package notices

import (
	"context"
	"maps"
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Kind is the kind of a notice's errand, whose Name is its notifier's. The
// notifier's own config stays out of the journal, as it may hold a credential.
const Kind = "notice"

// Source returns the project whose notifiers a run of the bundle uses: the
// bundle's own if it has any, else the server's, which may be nil.
func Source(b *workflows.Bundle, server *project.Project) project.Project {
	if len(b.Settings.Notifiers) > 0 || server == nil {
		return project.Project{Root: b.Root, Settings: b.Settings}
	}
	return *server
}

// Preparer gives every run its notices.
func Preparer(server *project.Project) run.Preparer {
	return func(_ context.Context, call *ops.Call, req *run.Request) error {
		notifiers := Source(req.Target.Bundle, server).Settings.Notifiers
		if len(notifiers) == 0 {
			return nil
		}
		for _, name := range slices.Sorted(maps.Keys(notifiers)) {
			req.Started.Notices = append(req.Started.Notices, engine.Errand{Kind: Kind, Name: name, Config: jsonx.Must(run.SiteOf(call))})
		}
		return nil
	}
}
