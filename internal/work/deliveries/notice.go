package deliveries

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
)

// notice is what a notifier hears.
type notice struct {
	Type     string   `json:"type"`
	Reminder int      `json:"reminder,omitzero"`
	Approval question `json:"approval"`
	Run      run.Row  `json:"run"`
}

type question struct {
	ID                 string            `json:"id"`
	Kind               engine.Kind       `json:"kind"`
	Step               string            `json:"step,omitzero"`
	Message            string            `json:"message"`
	Choices            []string          `json:"choices"`
	Owner              string            `json:"owner,omitzero"`
	ResolutionMessages map[string]string `json:"resolutionMessages,omitempty"`
	ExpiresAt          stamp.Time        `json:"expiresAt,omitzero"`
	URL                string            `json:"url,omitzero"`
}

func (s *Service) notice(ctx context.Context, job run.Job) (*run.Effect, *engine.Block, error) {
	q := job.Run.State.Question(job.Errand.Question)
	if q.Decision != nil {
		return settle(run.DeliverySkipped, "The question had closed."), nil, nil
	}
	source := control.NoticeSource(job.Bundle, s.Project)
	notifier, ok := source.Settings.Notifiers[job.Errand.Name]
	if !ok {
		return settle(run.DeliverySkipped, "The server's project no longer has this notifier."), nil, nil
	}
	config, err := s.configure(ctx, &source, notifier)
	if err != nil {
		return unready(run.DeliveryFailed, "The notifier cannot be used: "+err.Error()+".", err)
	}
	n := s.word(job, q)
	if notifier.Use == "slack" {
		return s.send(job, slackQuestion(n).to(config)), nil, nil
	}
	return s.send(job, post{url: config.URL, secret: config.Secret, body: jsonx.Must(n)}), nil, nil
}

// configure fills in a notifier's secrets.
func (s *Service) configure(ctx context.Context, source *project.Project, n project.Notifier) (config project.NotifierConfig, err error) {
	expanded, err := project.Expand(n.Config, s.lookup(ctx, source))
	if err == nil {
		err = jsonx.Unmarshal(expanded, &config)
	}
	return config, err
}

func (s *Service) word(job run.Job, q *engine.Question) notice {
	r, site := job.Run, s.site(job)
	terms, summary := q.Terms(r.Def), r.Summary()
	n := notice{Type: "approval.requested", Reminder: job.Errand.Reminder, Run: summary.Row(site), Approval: question{
		ID: q.ID, Kind: q.Kind, Step: q.Step, Message: r.Text(q.Message), Choices: terms.Choices, Owner: terms.Owner,
		ResolutionMessages: terms.ResolutionMessages, ExpiresAt: q.ExpiresAt, URL: run.ConsoleURL(site, "approvals", q.ID),
	}}
	if n.Approval.Message == "" && q.Step != "" {
		n.Approval.Message = r.Def.Step(q.Step).Description
	}
	if n.Reminder > 0 {
		n.Type = "approval.reminder"
	}
	return n
}
