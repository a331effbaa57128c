package schedules

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxName        = 120
	maxDescription = 2000
	maxInputBytes  = 16 << 10
)

// Settings are a schedule's optional arguments. What is zero keeps its value, or takes its default.
type Settings struct {
	Cron        string     `json:"cron" max:"200" doc:"Five fields, or @hourly, @daily, @weekly, @monthly, @yearly. Wins over runAt"`
	RunAt       stamp.Time `json:"runAt" doc:"Fire once, at this future time"`
	Timezone    string     `json:"timezone" max:"64" doc:"IANA zone of the cron; UTC by default"`
	Input       jsonx.Raw  `json:"input" doc:"Each run's whole input"`
	Description *string    `json:"description" max:"2000"`
	Overlap     string     `json:"overlap" enum:"allow,skip" doc:"skip starts no run until the last has ended"`
	Enabled     *bool      `json:"enabled"`
}

// Request is a whole schedule, as a caller gives it.
type Request struct {
	Name     string `json:"name" required:"true" max:"120"`
	Workflow string `json:"workflow" required:"true" alias:"workflowSlug,capability,capabilitySlug"`
	Settings
}

// Saved is a schedule after a change.
type Saved struct {
	Schedule *View    `json:"schedule"`
	Warnings []string `json:"warnings,omitempty"`
	// Created is false when the schedule was there before.
	Created bool `json:"-"`
}

// Upsert updates the schedule that was last given req's name, or creates one. It
// stages at most three writes in call.Tx and no audit row, and needs an admin.
func (s *Service) Upsert(ctx context.Context, call *ops.Call, req *Request) (*Saved, error) {
	sc, err := named(ctx, call, req.Name)
	if err != nil {
		return nil, err
	}
	return s.save(ctx, call, sc, req)
}

// Remove deletes the schedule that was last given the name, if there is one, on Upsert's terms.
func (s *Service) Remove(ctx context.Context, call *ops.Call, name string) error {
	sc, err := named(ctx, call, name)
	if sc == nil {
		return err
	}
	return sc.remove(ctx, call.Tx)
}

// named returns the schedule that was last given the name, or nil, to an admin who means to change it.
func named(ctx context.Context, call *ops.Call, name string) (*schedule, error) {
	if !call.Caller.Has(ops.Admin) {
		return nil, fault.Forbidden("Only a token with the admin scope may write schedules.")
	}
	h, err := holders.Get(ctx, call.Tx, strings.TrimSpace(name))
	if h == nil {
		return nil, err
	}
	return load(ctx, call.Tx, h.ID)
}

func (sc *schedule) remove(ctx context.Context, tx *store.Tx) error {
	definitions.Delete(tx, sc.ID)
	progresses.Delete(tx, sc.ID)
	return rename(ctx, tx, sc.ID, sc.Name, "")
}

// newID has the usual form, but starts with the time, so that the table lists schedules oldest first.
func newID(now stamp.Time) string { return fmt.Sprintf("sched_%012x%08x", int64(now), rand.Uint32()) }

// save applies req to a schedule, or to a new one if sc is nil.
func (s *Service) save(ctx context.Context, call *ops.Call, sc *schedule, req *Request) (*Saved, error) {
	out := &Saved{Created: sc == nil}
	if out.Created {
		sc = &schedule{Definition: Definition{ID: newID(call.Now), CreatedBy: call.Caller.Name, CreatedAt: call.Now}}
	}
	was, enable := sc.Definition, out.Created || sc.enabled()
	if req.Enabled != nil {
		enable = *req.Enabled
	}
	if err := sc.apply(req); err != nil {
		return nil, err
	}
	sc.UpdatedAt, sc.noDefinition, sc.noProgress = call.Now, false, false

	if err := sc.retime(&was, enable, call.Now); err != nil {
		return nil, err
	}
	if req.Enabled != nil {
		sc.BrokenReason = ""
	}
	// A schedule that is off may be renamed or retimed whatever became of its workflow.
	if enable || req.Input != nil || sc.Workflow != was.Workflow {
		warnings, err := s.checkWorkflow(ctx, call.Tx, sc)
		if err != nil {
			return nil, err
		}
		out.Warnings = append(out.Warnings, warnings...)
	}

	if sc.Name != was.Name {
		if err := rename(ctx, call.Tx, sc.ID, was.Name, sc.Name); err != nil {
			return nil, err
		}
	}
	definitions.Put(call.Tx, &sc.Definition)
	sc.putProgress(call.Tx)
	var err error
	out.Schedule, err = s.view(ctx, call, sc)
	return out, err
}

// apply overlays req. It checks the limits itself, because Upsert's callers pass no schema.
func (d *Definition) apply(req *Request) error {
	*d = ops.Overlay(*d, Definition{
		Name: req.Name, Workflow: req.Workflow, Cron: req.Cron, RunAt: req.RunAt, Timezone: req.Timezone, Input: req.Input, Overlap: req.Overlap,
	})
	d.Name, d.Timezone, d.Overlap, d.Input = strings.TrimSpace(d.Name), cmp.Or(d.Timezone, "UTC"), cmp.Or(d.Overlap, overlapAllow), run.Object(d.Input)
	if req.Description != nil {
		d.Description = *req.Description
	}
	if req.Cron != "" {
		d.RunAt = 0
	} else if req.RunAt != 0 {
		d.Cron = ""
	}
	switch {
	case d.Name == "" || shorten.To(d.Name, maxName) != d.Name:
		return fault.Invalid("Give the schedule a name of 1 to %d characters.", maxName)
	case shorten.To(d.Description, maxDescription) != d.Description:
		return fault.Invalid("A schedule's description is at most %d characters.", maxDescription)
	case d.Workflow == "":
		return fault.Invalid("Give the schedule a workflow.")
	case d.Cron == "" && d.RunAt == 0:
		return fault.Invalid("Give the schedule a cron, or a future runAt to fire once.")
	case d.Overlap != overlapAllow && d.Overlap != overlapSkip:
		return fault.Invalid("A schedule's overlap is allow or skip.")
	case d.Input.Kind() != '{':
		return fault.Invalid("A schedule's input is an object.")
	case len(d.Input) > maxInputBytes:
		return fault.TooLarge("A schedule's input is at most 16 KiB. Let the workflow read larger data from a file or a service.")
	}
	return nil
}

// retime sets the next firing. An edit that leaves the times alone keeps one that is already due.
func (sc *schedule) retime(was *Definition, enable bool, now stamp.Time) error {
	changed := sc.Cron != was.Cron || sc.RunAt != was.RunAt || sc.Timezone != was.Timezone
	if !changed && enable == sc.enabled() {
		return nil
	}
	r, err := sc.recurrence(now)
	if err != nil {
		return err
	}
	next := sc.RunAt
	if r != nil {
		next = r.next(now)
	}
	if next <= now && (enable || sc.RunAt != was.RunAt) {
		return fault.Invalid("runAt %s has passed. Give a future runAt, or call run_schedule_now.", sc.RunAt)
	}
	if enable {
		sc.moveTo(next)
	} else if sc.enabled() {
		sc.moveTo(0)
	}
	return nil
}

func (s *Service) checkWorkflow(ctx context.Context, tx *store.Tx, sc *schedule) (warnings []string, err error) {
	w, bundle, err := s.runs.Workflows.Current(ctx, tx, sc.Workflow)
	if known := fault.As(err); known != nil && known.Code == "workflow_not_found" {
		return nil, fault.Invalid("%s", known.Message).Coded(known.Code)
	}
	if err != nil {
		return nil, err
	}
	if sc.enabled() && !w.Enabled {
		return nil, fault.Invalid("Workflow %q is disabled. Enable it first, or keep the schedule disabled.", w.Slug).Coded("workflow_disabled")
	}
	if d := misfit(bundle.Def, sc.Input); d != nil {
		return nil, fault.Invalid("%s", d.reason)
	}
	return append(s.undriven(bundle), s.runs.Workflows.Missing(bundle)...), nil
}

// rename moves a schedule from one name to another; either may be empty.
func rename(ctx context.Context, tx *store.Tx, id, from, to string) error {
	held, err := holders.GetMany(ctx, tx, []string{from, to})
	if err != nil {
		return err
	}
	if len(held) > 0 && *held[0] == (holder{from, id}) {
		holders.Delete(tx, from)
	}
	if to != "" {
		holders.Put(tx, &holder{to, id})
	}
	return nil
}
