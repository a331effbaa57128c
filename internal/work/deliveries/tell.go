package deliveries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/library/secretref"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// report is what a notifier hears of a trouble, or of a storm.
type report struct {
	Type        string     `json:"type"`
	At          stamp.Time `json:"at"`
	Title       string     `json:"title"`
	Cause       string     `json:"cause,omitzero"`
	URL         string     `json:"url,omitzero"`
	Workflow    string     `json:"workflow,omitzero"`
	Run         *run.Row   `json:"run,omitzero"`
	ScheduleIDs []string   `json:"scheduleIds,omitempty"`
	// These are a storm's.
	Count    int            `json:"count,omitzero"`
	ByType   map[string]int `json:"byType,omitempty"`
	Examples []report       `json:"examples,omitempty"`
}

func (m *message) title() string {
	if m.Count == 1 {
		return m.Troubles[0].Title
	}
	var counts []string
	for _, typ := range slices.Sorted(maps.Keys(m.ByType)) {
		counts = append(counts, fmt.Sprint(m.ByType[typ], " ", map[string]string{
			alerts.RunFailed: "failed", alerts.RunBlocked: "blocked", alerts.RunStalled: "stalled", alerts.ScheduleBroken: "with a broken schedule",
		}[typ]))
	}
	return fmt.Sprintf("%d more things went wrong: %s", m.Count, strings.Join(counts, ", "))
}

// tell makes one attempt at a message. failure is the notifier's, and err the store's.
func (s *Service) tell(ctx context.Context, box *outbox, m *message) (failure *fault.Error, err error) {
	tx, site := s.Runs.DB.Begin(), &ops.Call{Origin: ops.Origin{BaseURL: cmp.Or(s.PublicURL, s.OwnURL)}}
	source, err := s.noticeSource(ctx, tx, box.Bundle)
	if err != nil {
		return nil, err
	}
	notifier, ok := source.Settings.Notifiers[box.Notifier]
	if !ok {
		return nil, nil
	}
	config, err := s.configure(ctx, &source, notifier)
	if errors.Is(err, secretref.ErrOutage) {
		return nil, err
	} else if err != nil {
		return refused("The notifier cannot be used: %v.", err), nil
	}
	var all []report
	for _, t := range m.Troubles {
		r := report{Type: t.Type, At: t.At, Title: t.Title, Cause: t.Cause, Workflow: t.Workflow, ScheduleIDs: t.ScheduleIDs}
		if t.RunID == "" {
			r.URL = listURL(site, "schedules")
		} else if row, err := run.Summaries.Get(ctx, tx, t.RunID); err != nil {
			return nil, err
		} else if row == nil {
			r.Title, r.Cause = "A run of "+t.Workflow+" went wrong", "It has since been purged."
		} else {
			r.Run, r.URL = new(row.Row(site)), run.ConsoleURL(site, "runs", t.RunID)
		}
		all = append(all, r)
	}
	r := all[0]
	if m.Count > 1 {
		r = report{Type: "failure.summary", At: r.At, Title: m.title(), Count: m.Count, ByType: m.ByType, Examples: all}
		r.URL = listURL(site, "runs")
	}
	p := post{url: config.URL, secret: config.Secret, body: jsonx.Must(r)}
	if notifier.Use == "slack" {
		p = slackReport(r).to(config)
	}
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	return p.exchange(ctx, httpcall.Client{Transport: httpcall.Unpooled}, m.key()+"-"+box.ID[len(outboxPrefix):][:8]), nil
}

func listURL(site *ops.Call, kind string) string {
	return strings.TrimSuffix(run.ConsoleURL(site, kind, ""), "/")
}

func slackReport(r report) *slackMessage {
	m := &slackMessage{}
	m.say(r.Title, r.Cause)
	if r.URL == "" && r.Run != nil {
		m.say("Run: " + r.Run.ID)
	}
	for _, example := range r.Examples {
		m.say(example.Title + "\n" + example.Cause)
		m.link(example.URL, "Open it")
	}
	m.link(r.URL, "Open the console")
	return m
}
