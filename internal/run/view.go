package run

import (
	"cmp"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

// Row is a run in a list.
type Row struct {
	ID              string        `json:"id"`
	Workflow        string        `json:"capabilitySlug"`
	WorkflowName    string        `json:"capabilityName"`
	WorkflowVersion int           `json:"workflowVersion"`
	Title           string        `json:"title,omitzero"`
	Status          Status        `json:"status"`
	WaitingFor      engine.Party  `json:"waitingFor,omitzero"`
	Error           string        `json:"error,omitzero"`
	Origin          engine.Origin `json:"origin"`
	WorkItemID      string        `json:"workItemId,omitzero"`
	Parent          string        `json:"parent,omitzero"`
	CreatedAt       stamp.Time    `json:"createdAt"`
	UpdatedAt       stamp.Time    `json:"updatedAt"`
	CompletedAt     stamp.Time    `json:"completedAt,omitzero"`
	DurationMs      int64         `json:"durationMs,omitzero"`
	DeepLink        string        `json:"deepLink,omitzero"`
}

// Row shows the summary to a caller.
func (s *Summary) Row(call *ops.Call) Row {
	row := Row{
		ID: s.ID, Workflow: s.Workflow, WorkflowName: s.WorkflowName, WorkflowVersion: s.Version, Title: s.Title, Status: s.Status,
		WaitingFor: s.WaitingFor, Error: s.Error, Origin: s.Origin, CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt, CompletedAt: s.EndedAt,
		WorkItemID: s.Item, Parent: s.Parent, DeepLink: ConsoleURL(call, "runs", s.ID),
	}
	if s.EndedAt != 0 {
		row.DurationMs = int64(s.EndedAt - s.CreatedAt)
	}
	return row
}

// View is a run in the hub's words.
type View struct {
	Row
	WorkflowID  string         `json:"capabilityId"`
	Phase       engine.Phase   `json:"run_phase"`
	CurrentStep string         `json:"currentStep,omitzero"`
	FailedStep  string         `json:"failedStep,omitzero"`
	Progress    []StepProgress `json:"progress,omitempty"`
	Input       jsonx.Raw      `json:"input"`
	Output      jsonx.Raw      `json:"output,omitzero"`
	// OutputOmitted names the steps whose output did not fit; get_step_output reads them.
	OutputOmitted []string         `json:"outputOmitted,omitempty"`
	Execution     engine.Execution `json:"execution"`
	Budget        engine.Budget    `json:"budget,omitzero"`
	BudgetStatus  *BudgetStatus    `json:"budgetStatus,omitzero"`
	Usage         *UsageView       `json:"usage,omitzero"`
	Pause         *PauseView       `json:"pause,omitzero"`
	ParentRunID   string           `json:"parentRunId,omitzero"`
	ChildOf       *ChildOf         `json:"childOf,omitzero"`
	RerunOf       string           `json:"rerunOf,omitzero"`
	Attempt       int              `json:"attempt"`
	CreatedBy     string           `json:"createdBy,omitzero"`
	StartedAt     stamp.Time       `json:"startedAt,omitzero"`
	TimeoutAt     stamp.Time       `json:"timeoutAt,omitzero"`
	Concurrency   *PlaceView       `json:"concurrency,omitzero"`
	Deliveries    []Delivery       `json:"deliveries,omitempty"`
}

// PauseView says why a run is paused and what ends that.
type PauseView struct {
	Reason         string         `json:"reason"`
	Message        string         `json:"message,omitzero"`
	PausedAt       stamp.Time     `json:"pausedAt"`
	PausedBy       string         `json:"pausedBy"`
	Resumable      bool           `json:"resumable"`
	RequiredAction RequiredAction `json:"requiredAction"`
}

// RequiredAction is what a paused run needs.
type RequiredAction struct {
	Type  string `json:"type"`
	Label string `json:"label"`
}

// outputBudget is how much of a view may be outputs.
const outputBudget = 256 << 10

// Summary returns the run's summary as it stands.
func (r *Run) Summary() Summary {
	s := summarize(r.Turn, r.State.Outlook(r.Def))
	s.Seq, s.UpdatedAt = r.State.Seq, r.State.UpdatedAt
	return s
}

// View shows the run to the caller. Check Err after it.
func (r *Run) View() View {
	summary, start := r.Summary(), r.State.Start
	v := View{
		TimeoutAt: r.State.Deadline(r.Def), Concurrency: r.PlaceView(),
		Row: summary.Row(r.call), WorkflowID: start.Workflow, Phase: r.State.Phase(), CurrentStep: r.CurrentStep(), Progress: r.AllProgress(), Input: r.Params(),
		Execution: ShowExecution(start.Execution), Budget: start.Budget, Pause: r.PauseView(), ParentRunID: cmp.Or(start.Parent, summary.Parent), ChildOf: showChildOf(start.ChildOf), RerunOf: start.RerunOf,
		Attempt: start.Retries + 1, CreatedBy: r.State.CreatedBy, StartedAt: r.State.StartedAt(), BudgetStatus: r.BudgetStatus(), Usage: r.Usage(), Deliveries: r.Deliveries(),
	}
	if end := r.State.End; end != nil {
		v.Output, v.OutputOmitted = r.Outputs(outputBudget)
		if p := r.Promotion(); p != nil {
			v.Output = jsonx.Set(v.Output, "promotion", jsonx.Must(p))
		}
		if v.Status != Succeeded {
			v.Error = end.Reason
		}
		if v.Status.Failure() {
			v.FailedStep = end.Cause()
		}
	}
	return v
}

// Outputs returns the run's result as far as budget bytes go, and names the rest. That is its workflow's top-level output,
// or else maps completed steps to their outputs. The last steps come first for the budget, being what a run is for.
func (r *Run) Outputs(budget int) (outputs jsonx.Raw, omitted []string) {
	if end := r.State.End; end != nil && !end.Output.IsZero() {
		return within(r.Read(end.Output), budget)
	}
	var members []jsonx.Pair
	for _, step := range slices.Backward(r.Def.Steps) {
		if r.State.Of(step).Status != engine.Completed || step.Kind == definition.Finalizer {
			continue
		}
		if size := r.OutputSize(step) + len(step.Name); size > budget {
			omitted = append(omitted, step.Name)
		} else {
			budget -= size
			members = append(members, jsonx.Pair{Name: step.Name, Value: r.Preview(step)})
		}
	}
	slices.Reverse(members)
	slices.Reverse(omitted)
	return jsonx.Object(members...), omitted
}

// within returns those of an object's members that fit budget bytes, and names the others.
func within(object jsonx.Raw, budget int) (kept jsonx.Raw, omitted []string) {
	var members []jsonx.Pair
	for name, value := range jsonx.Members(object) {
		if size := len(jsonx.Must(name)) + len(value) + len(":,"); size > budget {
			omitted = append(omitted, name)
		} else {
			budget, members = budget-size, append(members, jsonx.Pair{Name: name, Value: value})
		}
	}
	return jsonx.Object(members...), omitted
}

// CurrentStep names the first step that is in progress or may start, if any.
func (r *Run) CurrentStep() string {
	if q := r.OpenQuestion(); q != nil {
		return q.Step
	}
	for _, step := range r.Def.Steps {
		if status := r.State.Of(step).Status; status != engine.Pending && !status.Settled() || r.Eligible(step) {
			return step.Name
		}
	}
	return ""
}

// PauseView returns why the run is paused, or nil.
func (r *Run) PauseView() *PauseView {
	if r.State.End != nil {
		return nil
	}
	for _, q := range r.State.Open {
		if q.Kind == engine.KindEscalation {
			return &PauseView{
				Reason: "escalation", Message: r.Text(q.Message), PausedAt: q.OpenedAt, PausedBy: "hub",
				RequiredAction: RequiredAction{"decide_approval", "Decide approval " + q.ID + "."},
			}
		}
	}
	p := r.State.Pause
	if p == nil {
		return nil
	}
	return &PauseView{
		Reason: p.Reason, Message: p.Message, PausedAt: p.At, PausedBy: cmp.Or(p.By, "hub"), Resumable: true,
		RequiredAction: RequiredAction{"resume", "Call resume_run when the run may go on."},
	}
}

// Links lead to a run's records.
type Links struct {
	StatusURL    string `json:"statusUrl"`
	EventsURL    string `json:"eventsUrl"`
	LogsURL      string `json:"logsUrl"`
	ArtifactsURL string `json:"artifactsUrl"`
	WebURL       string `json:"webUrl,omitzero"`
	DeepLink     string `json:"deepLink,omitzero"`
}

// Reply is what every hub tool that starts or changes a run answers.
type Reply struct {
	Run         View         `json:"run"`
	WaitingFor  engine.Party `json:"waitingFor,omitzero"`
	NextActions []Action     `json:"next_actions"`
	Links
}

// Reply shows the run with its links and next actions.
func (r *Run) Reply() (Reply, error) {
	view := r.View()
	reply := Reply{Run: view, WaitingFor: view.WaitingFor, NextActions: r.NextActions(r.Seq), Links: r.Links()}
	return reply, r.Err()
}

// Links returns the run's links.
func (r *Run) Links() Links {
	api, page := r.call.BaseURL+"/api/runs/"+r.State.ID, ConsoleURL(r.call, "runs", r.State.ID)
	return Links{api, api + "/events", api + "/logs", api + "/artifacts", page, page}
}

// ConsoleURL returns the console's page for a record, or "" where nothing serves one.
func ConsoleURL(call *ops.Call, kind, id string) string {
	if call.BaseURL == "" {
		return ""
	}
	return call.BaseURL + "/app/" + kind + "/" + ops.EscapeSegment(id)
}
