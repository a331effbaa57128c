package app

import (
	"cmp"
	"fmt"

	"github.com/stepwell/stepwell/internal/access/alerts"
	"github.com/stepwell/stepwell/internal/access/oauth"
	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/hub/boards"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/hub/catalog"
	"github.com/stepwell/stepwell/internal/hub/copilot"
	"github.com/stepwell/stepwell/internal/hub/retention"
	"github.com/stepwell/stepwell/internal/hub/schedules"
	"github.com/stepwell/stepwell/internal/hub/updates"
	"github.com/stepwell/stepwell/internal/hub/views"
	"github.com/stepwell/stepwell/internal/hub/webhooks"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/alerting"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/run/children"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/run/pool"
	"github.com/stepwell/stepwell/internal/run/secretwait"
	"github.com/stepwell/stepwell/internal/run/steptools"
	"github.com/stepwell/stepwell/internal/run/usage"
	"github.com/stepwell/stepwell/internal/run/variables"
	"github.com/stepwell/stepwell/internal/runner/dispatch"
	"github.com/stepwell/stepwell/internal/work/hookprofiles"
	"github.com/stepwell/stepwell/internal/work/modelanswer"
	"github.com/stepwell/stepwell/internal/work/scheduler"
	"github.com/stepwell/stepwell/internal/work/traces"
)

// wireAccess wires the ways in which a caller proves who they are.
func (a *App) wireAccess() (err error) {
	if a.Tokens, err = tokens.New(a.Backends.DB, a.Clock, a.Settings.TokenSHA256); err != nil {
		return fmt.Errorf("STEPWELL_TOKEN_SHA256: %w", err)
	}
	declare(a, a.Tokens)
	if s := a.Settings; s.OAuth.Issuer != "" {
		if a.signIn, err = oauth.New(s.OAuth, cmp.Or(s.PublicURL, s.OwnURL), a.Clock, httpcall.Client{}.Get); err != nil {
			return err
		}
	}
	return nil
}

// wireRuns wires what it takes to store a workflow, start a run and answer its steps.
func (a *App) wireRuns() {
	a.Secrets = declare(a, secrets.New(a.Backends.DB, a.Backends.Keys))
	if a.Secrets.Clock = a.Clock; a.onAWS() {
		a.Secrets.Lease = secrets.CloudLease
	}
	a.Registry.SetScreen(a.Secrets.Screen)
	a.Workflows = declare(a, workflows.New(a.Project))
	a.Workflows.HubVersion, a.Workflows.OnAWS = Version(), a.onAWS()
	a.Runs = declare(a, run.New(run.Config{DB: a.Backends.DB, Workflows: a.Workflows, Secrets: a.Secrets, Queue: a.Backends.Queue, Clock: a.Clock}))
	a.Runs.Origin, a.Workflows.OnSave = cmp.Or(a.Settings.PublicURL, a.Settings.OwnURL), a.Runs.PrepareCallbacks
	a.Artifacts = declare(a, artifacts.New(artifacts.Config{
		DB: a.Backends.DB, Runs: a.Runs, Secrets: a.Secrets, Clock: a.Clock, InlineCap: a.Settings.ArtifactInlineByteCap,
	}))
	family := children.New(a.Runs)
	a.Runs.Children, a.Runs.Preparers, a.Runs.Observers = family, append(a.Runs.Preparers, children.Prepare), append(a.Runs.Observers, family)
	declare(a, steptools.New(a.Runs))
	a.Control = declare(a, control.New(a.Runs))
	a.Control.Tokens = a.Tokens
	vars := declare(a, &variables.Service{Secrets: a.Secrets})
	a.Runs.Preparers = append(a.Runs.Preparers, vars.Prepare)
	a.Control.Inspectors = append(a.Control.Inspectors, control.Inspector{ID: "vars", Inspect: vars.Inspect})
}

// wireUnattended wires what starts, moves and reports on runs that no agent is driving.
func (a *App) wireUnattended() {
	a.Answers = &modelanswer.Service{Model: a.Settings.Model, Secrets: a.Secrets, LocalKey: a.Settings.ModelKey}
	// The runners' Preparer comes later, and gets only the runs that the model leaves.
	a.Runs.Preparers = append(a.Runs.Preparers, a.Answers.Assign)
	a.Control.Inspectors = append(a.Control.Inspectors, control.Inspector{ID: "model", Inspect: a.Answers.Inspect})

	a.Schedules = declare(a, schedules.New(a.Runs))
	a.Schedules.Answered, a.Schedules.Unanswerable = a.Answers.Covers, a.Answers.Missing
	a.Workflows.OnDisable = append(a.Workflows.OnDisable, a.Schedules.WorkflowDisabled)

	a.Approvals = declare(a, approvals.New(a.Runs))
	a.Runs.Observers = append(a.Runs.Observers, alerting.Failures{}, usage.Observer{}, alerting.Undelivered{})
	a.Runs.Observers = append(a.Runs.Observers, alerting.Troubles{Project: a.Project})

	declare(a, &catalog.Service{})
	a.Runs.Preparers = append(a.Runs.Preparers, catalog.Prepare)
	a.Control.Inspectors = append(a.Control.Inspectors, control.Inspector{ID: "catalog", Inspect: catalog.Inspect})

	profiles := declare(a, hookprofiles.New(a.Runs))
	a.Runs.Preparers = append(a.Runs.Preparers, control.PrepareNotices(a.Project), profiles.Prepare, items.Prepare)
	a.Control.Inspectors = append(a.Control.Inspectors, control.Inspector{ID: "hooks", Inspect: profiles.Inspect})

	declare(a, &views.Service{Runs: a.Runs, Artifacts: a.Artifacts, Approvals: a.Approvals, Version: Version()})
	a.Webhooks = declare(a, webhooks.New(webhooks.Config{Runs: a.Runs, Local: !a.onAWS(), Project: a.Project, Log: a.Log}))
	declare(a, &usage.Service{Runs: a.Runs})

	a.Runners = declare(a, dispatch.New(a.Runs))
	a.Runners.HookWithdrawn = hookprofiles.Withdrawn
	a.Artifacts.RequireClaim, a.Control.RequireClaim = a.Runners.RequireClaim, a.Runners.RequireClaim
	a.Answers.InRepo = a.Runners.InRepo
	// Runners get the agent steps that no model has taken, and the pool what they leave.
	a.Runs.Preparers = append(a.Runs.Preparers, a.Runners.Prepare, pool.Prepare)
	a.Runs.Observers = append(a.Runs.Observers, a.Runners, declare(a, &pool.Service{Runs: a.Runs}))
	a.Control.Inspectors = append(a.Control.Inspectors, a.Runners.Inspector())
}

// wirePlanning wires the copilot, work items and boards.
func (a *App) wirePlanning() {
	a.Copilot = declare(a, &copilot.Service{DB: a.Backends.DB, Queue: a.Backends.Queue, Clock: a.Clock, Tokens: a.Tokens, Answers: a.Answers})
	work := declare(a, &items.Service{Runs: a.Runs, Artifacts: a.Artifacts, Permit: boards.Permit})
	declare(a, &boards.Service{Items: work, Schedules: a.Schedules})
	a.Runs.Observers = append(a.Runs.Observers, work)
	a.Control.Inspectors = append(a.Control.Inspectors, control.Inspector{ID: "item", Inspect: items.Inspect})
}

// wireUpkeep wires what looks after the hub itself, and the scheduler's duties.
func (a *App) wireUpkeep() {
	declare(a, &retention.Service{Runs: a.Runs, Artifacts: a.Artifacts})
	ops.DeclareAuditLog(a.Registry)
	alerts.Declare(a.Registry)
	a.Updates = declare(a, &updates.Service{Settings: a.Settings.Updates, Version: Version(), OnAWS: a.onAWS()})

	if a.Runs.Observers = append(a.Runs.Observers, traces.Observer{}); a.Settings.Traces.URL != "" {
		a.Runs.Preparers = append(a.Runs.Preparers, traces.Prepare)
	}

	waiting := secretwait.Service{Runs: a.Runs}
	a.Secrets.OnSet = waiting.SecretSet

	a.Scheduler = scheduler.New(a.Log, append([]scheduler.Duty{
		{Name: "sweep", Do: a.Runs.Sweep},
		{Name: "lanes", Do: a.Runs.SweepLanes},
		{Name: "events", Do: a.Runs.SweepEvents},
		{Name: "secrets", Do: waiting.Sweep},
		{Name: "usage", Do: (&usage.Service{Runs: a.Runs}).Sweep},
		{Name: "uploads", Do: a.Artifacts.Sweep},
		{Name: "schedules", Do: a.Schedules.Fire},
		{Name: "approvals", Do: a.Approvals.Sweep},
		{Name: "copilot", Do: a.Copilot.Sweep},
	}, a.Backends.Duties...)...)
}

func (a *App) onAWS() bool { return a.Backends.Bucket != nil }

// declare adds a noun's operations to the registry, where they are listed in this order.
func declare[Noun interface{ Declare(*ops.Registry) }](a *App, noun Noun) Noun {
	noun.Declare(a.Registry)
	return noun
}
