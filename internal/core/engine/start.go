package engine

import (
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/traceparent"
)

// Started is a run's first event.
type Started struct {
	Workflow string `json:"workflow"`
	// Bundle is the hash of everything that the run is pinned to, and Version the workflow's number for it.
	Bundle  string `json:"bundle"`
	Version int    `json:"version,omitzero"`
	Params  Value  `json:"params"`
	Title   string `json:"title,omitzero"`
	Key     string `json:"idempotency_key,omitzero"`
	Parent  string `json:"parent_run_id,omitzero"`
	RerunOf string `json:"rerun_of,omitzero"`
	// ChildOf is set if a workflow step made the run.
	ChildOf *ChildOf `json:"child_of,omitzero"`
	// Starter is set if the workflow has such steps.
	Starter *Starter `json:"starter,omitzero"`
	// Item is the run's first item. State.Item is its present one.
	Item string `json:"item,omitzero"`
	// Lineage is the first run in a line of retries, whose steps' idempotency keys they all share.
	Lineage string `json:"lineage,omitzero"`
	// Rekeyed has, for each step that has since been given new keys, the version in which it changed.
	Rekeyed map[string]int `json:"rekeyed,omitempty"`
	// Retries counts the runs before this one in that line.
	Retries   int       `json:"retries,omitzero"`
	Origin    Origin    `json:"origin,omitzero"`
	Execution Execution `json:"execution,omitzero"`
	Budget    Budget    `json:"budget,omitzero"`
	// Answerer is who answers the agent steps that do not say. A caller may always answer one that nobody has taken.
	Answerer Answerer `json:"answerer,omitzero"`
	// Notices are owed whenever a question opens or a reminder is due, and FollowUps when the run ends.
	Notices   []Errand `json:"notices,omitempty"`
	FollowUps []Errand `json:"follow_ups,omitempty"`
	// Briefing is the catalog's agents and skills that the workflow requires.
	Briefing Value `json:"briefing,omitzero"`
	// Position places the start among the events that are sent by key. Inbox is the mail that a retry takes over.
	Position int64  `json:"position,omitzero"`
	Inbox    []Mail `json:"inbox,omitempty"`
	// Vars are the variables that the workflow reads, and URL is the run's page if it reads that.
	Vars Value  `json:"vars,omitzero"`
	URL  string `json:"url,omitzero"`
	// Secrets is the generation of the secret store when the run started.
	Secrets string `json:"secrets,omitzero"`
	// Concurrency is the limit that the run is under, which for a retry is not its own version's.
	Concurrency *definition.Concurrency `json:"concurrency,omitzero"`
	// Traceparent is the span that the run was started under. Exported says that the run is owed a trace of its own.
	Traceparent traceparent.Header `json:"traceparent,omitzero"`
	Exported    bool               `json:"exported,omitzero"`
}

// Answerer is who takes a run's agent steps.
type Answerer string

// With ByCaller, the steps wait for execute_step.
const (
	ByCaller Answerer = ""
	ByModel  Answerer = "model"
	ByRunner Answerer = "runner"
	// ByPool is whoever claims the task with next_task. ByAnyone is that, or a caller while nobody has.
	ByPool   Answerer = "pool"
	ByAnyone Answerer = "anyone"
)

// Origin is what started a run. Only the server writes it, so it can be trusted.
type Origin struct {
	Type         string `json:"type"`
	Label        string `json:"label,omitzero"`
	ScheduleID   string `json:"scheduleId,omitzero"`
	ScheduleName string `json:"scheduleName,omitzero"`
	// Trigger is ticker or manual for a schedule's run.
	Trigger string `json:"trigger,omitzero"`
}

// Execution says which runners may take the run's work.
type Execution struct {
	Mode     string `json:"mode,omitzero"`
	Location string `json:"runnerLocation,omitzero"`
	RunnerID string `json:"runnerId,omitzero"`
}

// Budget limits what models may use for a run. Zero means no limit.
type Budget struct {
	MaxTokens     int64 `json:"maxTokens,omitzero"`
	MaxCostMicros int64 `json:"maxCostMicros,omitzero"`
}

// Hold asks a person before a run's first step.
type Hold struct {
	Message string
	Terms   *definition.Gate
}

// Start begins the run and takes it as far as it goes without anyone's help. hold may be nil.
func (t *Turn) Start(started *Started, hold *Hold, kept []Kept) {
	t.emit(Event{Started: started})
	t.wantPlace()
	for _, k := range kept {
		t.inherit(k)
	}
	if hold != nil {
		t.ask("", &Asked{Kind: KindHold, Own: hold.Terms}, hold.Message, hold.Terms.TimeoutSeconds)
	}
	for _, step := range t.Def.Steps {
		if step.Kind != definition.Finalizer && t.skipIfDead(step) {
			t.settled(step)
		}
	}
	t.advance()
}
