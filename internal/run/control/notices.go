package control

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// NoticeKind is the kind of a notice's errand, whose Name is its notifier's. The
// notifier's own config stays out of the journal, as it may hold a credential.
const NoticeKind = "notice"

// NoticeSource returns the project whose notifiers a run of the bundle uses: the
// bundle's own if it has any, else the server's, which may be nil.
func NoticeSource(b *workflows.Bundle, server *project.Project) project.Project {
	if len(b.Settings.Notifiers) > 0 || server == nil {
		return project.Project{Root: b.Root, Settings: b.Settings}
	}
	return *server
}

// PrepareNotices decides who hears when a run asks a question. Package deliveries sends the word.
func PrepareNotices(server *project.Project) run.Preparer {
	return func(_ context.Context, call *ops.Call, req *run.Request) error {
		for _, name := range NoticeSource(req.Target.Bundle, server).Settings.Hearing(project.OnApproval) {
			req.Started.Notices = append(req.Started.Notices, engine.Errand{Kind: NoticeKind, Name: name, Config: jsonx.Must(run.SiteOf(call))})
		}
		return nil
	}
}
