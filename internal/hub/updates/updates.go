// Package updates tells an admin of a newer release, and records a request to install it.
//
// The scheduler function carries the request out (see updates/stack), so the API
// function neither links CloudFormation's client nor has any right to the stack.
package updates

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/mod/semver"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

// How long a process remembers a manifest, and a failure to get one.
const (
	manifestLife = time.Hour
	failureLife  = time.Minute
)

// Settings is what the operator chose.
type Settings struct {
	// Source is empty when no release is ever looked for.
	Source Source
	// StackID is empty unless the stack may update itself.
	StackID string
	// RoleARN is CloudFormation's service role, and BucketURL the bucket's address. Only the scheduler function has them.
	RoleARN, BucketURL string
}

// Service declares the update operations.
type Service struct {
	Settings
	// Version is the running one.
	Version string
	OnAWS   bool

	checked atomic.Pointer[check]
}

type check struct {
	at       stamp.Time
	manifest *Manifest
	err      error
}

// Declare adds the operations to r.
func (s *Service) Declare(r *ops.Registry) {
	ops.Add(r, ops.Op[struct{}, status]{Spec: ops.Spec{
		Name: "get_update_status", Method: http.MethodGet, Path: "/update-status", Scopes: ops.Admins, Toolset: "admin", OpenWorld: true,
		Description: "Compare the running version with the newest release, and show how the last update went.",
	}, Handle: s.status})
	ops.Add(r, ops.Op[applyArgs, started]{Spec: ops.Spec{
		Name: "apply_update", Method: http.MethodPost, Path: "/update/apply", Scopes: ops.Admins, Toolset: "admin",
		Audit: "update.requested", Destructive: true, OpenWorld: true,
		Description: "Start updating the AWS stack to the newest release, if the operator allows that. Follow it with get_update_status.",
	}, Handle: s.apply})
}

type status struct {
	Current         string     `json:"current"`
	Enabled         bool       `json:"enabled"`
	ApplyEnabled    bool       `json:"applyEnabled"`
	Status          string     `json:"status"`
	UpdateAvailable bool       `json:"updateAvailable"`
	Latest          string     `json:"latest,omitzero"`
	Notes           string     `json:"notes,omitzero"`
	CheckedAt       stamp.Time `json:"checkedAt,omitzero"`
	Message         string     `json:"message,omitzero"`
	LastOutcome     *Attempt   `json:"lastOutcome,omitzero"`
}

func (s *Service) status(ctx context.Context, call *ops.Call, _ *struct{}) (*status, error) {
	last, err := LastAttempt(ctx, call.Tx)
	if err != nil {
		return nil, err
	}
	out := &status{Current: s.Version, Enabled: s.Source != "", ApplyEnabled: s.whyOff() == "", LastOutcome: last}
	if !out.Enabled {
		out.Status, out.Message = "disabled", "No release is looked for. Set STEPWELL_UPDATE_URL (on AWS, the stack parameter UpdateUrl) to a release manifest's address."
		return out, nil
	}
	c := s.checked.Load()
	if !c.fresh(call.Now) {
		c = s.check(ctx, call.Now)
	}
	out.CheckedAt = c.at
	if c.err != nil {
		out.Status, out.Message = "check_failed", c.err.Error()
		return out, nil
	}
	out.Latest, out.Notes = c.manifest.Version, c.manifest.Notes
	switch {
	case !s.versioned():
		out.Status, out.Message = "unknown_version", unversioned
	case Compare(out.Latest, s.Version) > 0:
		out.Status, out.UpdateAvailable, out.Message = "update_available", true, s.whyOff()
	default:
		out.Status = "up_to_date"
	}
	return out, nil
}

func (c *check) fresh(now stamp.Time) bool {
	if c == nil {
		return false
	}
	if c.err != nil {
		return now < c.at.Add(failureLife)
	}
	return now < c.at.Add(manifestLife)
}

// check outlasts its caller, whose going away would otherwise be remembered as the publisher's failure.
func (s *Service) check(ctx context.Context, now stamp.Time) *check {
	c := &check{at: now}
	c.manifest, c.err = s.Source.Manifest(context.WithoutCancel(ctx))
	s.checked.Store(c)
	return c
}

const unversioned = "This build has no version, so a release could be a downgrade. Install a release, or build with STEPWELL_VERSION set."

func (s *Service) versioned() bool { return semver.IsValid(prefixed(s.Version)) }

// whyOff is empty when apply_update is on.
func (s *Service) whyOff() string {
	switch {
	case !s.OnAWS:
		return "This server does not update itself. Stop it, replace the stepwell binary with the new release and start it again; the data folder is kept."
	case s.StackID == "" || s.Source == "":
		return "This stack does not update itself. To allow it, deploy with the parameters UpdateUrl and AllowUpdates=true. Or upgrade with sam build && sam deploy."
	}
	return ""
}

type applyArgs struct {
	Tag string `json:"tag,omitzero" max:"256" doc:"The version that you expect; any other is refused."`
}

type started struct {
	Started bool   `json:"started"`
	Target  string `json:"target"`
	ID      string `json:"id"`
}

func (s *Service) apply(ctx context.Context, call *ops.Call, in *applyArgs) (*started, error) {
	if why := s.whyOff(); why != "" {
		return nil, fault.Unavailable("%s", why)
	}
	if !s.versioned() {
		return nil, fault.Conflict(unversioned)
	}
	last, err := LastAttempt(ctx, call.Tx)
	if err != nil {
		return nil, err
	}
	if last.Open() {
		return nil, fault.Conflict("The update to %s has not finished. Follow it with get_update_status.", last.Target)
	}
	c := s.check(ctx, call.Now)
	m := c.manifest
	switch {
	case c.err != nil:
		return nil, fault.Unavailable("No update was started: %v.", c.err).Retry(failureLife)
	case in.Tag != "" && prefixed(in.Tag) != prefixed(m.Version):
		return nil, fault.Conflict("The newest release is %s, not %q. Read its notes with get_update_status, then call again.", m.Version, in.Tag)
	case Compare(m.Version, s.Version) <= 0:
		return nil, fault.Conflict("The newest release, %s, is not newer than the running %s. To go back a version, use sam deploy.", m.Version, s.Version)
	}
	a := &Attempt{
		ID: ops.NewID("update"), Status: Requested, From: s.Version, Target: m.Version, TemplateSHA256: m.TemplateSHA256,
		RequestedBy: call.Caller.Name, RequestedAt: call.Now,
	}
	a.Save(call.Tx)
	call.Target, call.Detail = m.Version, "from "+s.Version+", template "+m.TemplateSHA256
	return &started{Started: true, Target: m.Version, ID: a.ID}, nil
}
