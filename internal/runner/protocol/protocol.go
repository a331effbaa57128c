// Package protocol is what a runner and its hub say to each other. A runner registers,
// polls for a Claim, and reports how it ended.
package protocol

import (
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

const (
	// IdlePoll is the longest that a runner may wait between polls.
	IdlePoll = 10 * time.Second
	// DefaultLeaseSeconds is the term of a runner that names none.
	DefaultLeaseSeconds = 60
)

// The codes of the refusals that a runner acts on.
const (
	CodeUnknown  = "runner_not_found"
	CodeReplaced = "runner_replaced"
)

// Registration is what a runner says of itself.
type Registration struct {
	ID           string   `json:"id,omitzero" max:"64" doc:"A record of this token's to reuse"`
	Name         string   `json:"name" required:"true" max:"120"`
	Hostname     string   `json:"hostname" max:"255"`
	Platform     string   `json:"platform" max:"80"`
	Version      string   `json:"version" max:"80"`
	Tags         []string `json:"tags" max:"64"`
	Capacity     int      `json:"capacity,omitzero" min:"1" max:"32"`
	LeaseSeconds int      `json:"leaseSeconds,omitzero" min:"2" max:"3600"`
	Handlers     []string `json:"handlers,omitempty"`
	Languages    []string `json:"languages,omitempty"`
	Adapters     []string `json:"adapters,omitempty"`
	Agent        bool     `json:"agent,omitzero" doc:"It answers agent steps"`
	Hooks        []string `json:"hooks,omitempty" doc:"The kinds of hook that it runs"`
	Repos        []Repo   `json:"repos,omitempty" max:"100"`
}

// Repo is a repository that a runner works on.
type Repo struct {
	Name string `json:"name" required:"true" max:"200"`
	Path string `json:"path,omitzero" max:"1024"`
}

// Registered answers a Registration.
type Registered struct {
	Runner View `json:"runner"`
	// Session goes with each poll. It tells this process from an earlier one with the same name.
	Session string `json:"session"`
}

// View is a runner as callers see it.
type View struct {
	Registration
	Status          string     `json:"status"`
	Online          bool       `json:"online"`
	CurrentRunID    string     `json:"currentRunId,omitzero"`
	ActiveRuns      int        `json:"activeRuns"`
	AvailableSlots  int        `json:"availableSlots"`
	Health          Health     `json:"health"`
	LastHeartbeatAt stamp.Time `json:"lastHeartbeatAt"`
	CreatedAt       stamp.Time `json:"createdAt"`
}

// Health is healthy, degraded, unhealthy or offline, with the reasons.
type Health struct {
	Score  int      `json:"score"`
	State  string   `json:"state"`
	Issues []string `json:"issues"`
}

// Poll is a runner's heartbeat and its request for work.
type Poll struct {
	RunnerID string `json:"runnerId" required:"true"`
	Session  string `json:"session" required:"true"`
	Held     []Ref  `json:"held,omitempty" max:"64" doc:"Each claim until its report is answered or it is lost. The last one handed out is handed out again if it is missing"`
	Dropped  []Ref  `json:"dropped,omitempty" max:"64" doc:"Claims that were begun and then killed. They are left to their leases, and not handed out again"`
	Leaving  bool   `json:"leaving,omitzero" doc:"Take no more work"`
	Cursor   string `json:"cursor,omitzero" doc:"From the last reply"`
}

// Polled answers a Poll.
type Polled struct {
	// Cancelled claims are to be stopped and reported. Lost ones have ended, and are only to be stopped.
	Cancelled []Ref  `json:"cancelled,omitempty"`
	Lost      []Ref  `json:"lost,omitempty"`
	Claim     *Claim `json:"claim,omitzero"`
	// LeaseMs says, by claim id, how long each held lease lasts from this poll.
	LeaseMs map[string]int64 `json:"leaseMs,omitempty"`
	// Cursor lets the next poll look past a long line of runs that are not for this runner.
	Cursor string `json:"cursor,omitzero"`
}
