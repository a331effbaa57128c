package boards

import (
	"cmp"
	"context"
	_ "embed"
	"net/http"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/schedules"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Definition is a board in a form that another hub can import. The format is Runyard's.
type Definition struct {
	Kind    string `json:"kind" enum:"runyard.board"`
	Version int    `json:"version" min:"1" max:"1"`
	Slug    string `json:"slug" max:"64"`
	Title   string `json:"title" required:"true" max:"120"`
	Settings
	// Replacing 15 schedules with 15 others takes 90 of a commit's 100 writes.
	Schedules []Schedule `json:"schedules,omitzero" max:"15" doc:"Replace the board's schedules; leave it out to keep them"`
}

// Schedule is one of a definition's schedules. Its slug is short enough for its name to fit a schedule's.
type Schedule struct {
	Slug        string     `json:"slug" required:"true" max:"48"`
	Workflow    string     `json:"workflow" required:"true" max:"200"`
	Cron        string     `json:"cron,omitzero" max:"200"`
	RunAt       stamp.Time `json:"runAt,omitzero"`
	Name        string     `json:"name,omitzero" max:"120" doc:"Stands in for a missing description"`
	Timezone    string     `json:"timezone,omitzero" max:"64"`
	Input       jsonx.Raw  `json:"input,omitzero"`
	Enabled     *bool      `json:"enabled,omitzero" doc:"Left out, a new schedule is on and an old one stays as it is"`
	Description string     `json:"description,omitzero" max:"2000"`
	LaneID      string     `json:"laneId,omitzero" max:"64"`
}

func (b *Board) definition() *Definition {
	return &Definition{
		Kind: "runyard.board", Version: 1, Slug: b.Slug, Title: b.Title,
		Settings: Settings{
			Description: &b.Description, Project: &b.Project, Lanes: b.Lanes, IsDefault: &b.IsDefault,
			DefaultWorkflows: append([]string{}, b.DefaultWorkflows...),
		},
	}
}

type definitionOut struct {
	Definition *Definition `json:"definition"`
}

func export(ctx context.Context, call *ops.Call, in *Ref) (*definitionOut, error) {
	b, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	return &definitionOut{b.definition()}, nil
}

//go:embed example.json
var exampleJSON []byte

// exampleAlias is the slug by which Runyard's clients ask for the example.
const exampleAlias = "runyard-development-factory"

func example() (*Board, error) {
	b := new(Board)
	return b, jsonx.Unmarshal(exampleJSON, b)
}

type exampleIn struct {
	Slug string `json:"slug" required:"true" alias:"id" doc:"software-delivery"`
}

func getExample(_ context.Context, _ *ops.Call, in *exampleIn) (*definitionOut, error) {
	b, err := example()
	if err == nil && in.Slug != b.Slug && in.Slug != exampleAlias {
		err = fault.NotFound("There is no example %.64q. Ask for %s.", in.Slug, b.Slug)
	}
	return &definitionOut{b.definition()}, err
}

type summary struct {
	Slug            string `json:"slug"`
	Title           string `json:"title"`
	Description     string `json:"description"`
	Project         string `json:"project"`
	LaneCount       int    `json:"laneCount"`
	TransitionCount int    `json:"transitionCount"`
	ScheduleCount   int    `json:"scheduleCount"`
}

func (b *Board) summary() summary {
	return summary{b.Slug, b.Title, b.Description, b.Project, len(b.Lanes), len(b.edges()), len(b.Schedules)}
}

type definitionsOut struct {
	Definitions []summary `json:"definitions"`
	Examples    []summary `json:"examples"`
}

func listDefinitions(ctx context.Context, call *ops.Call, in *struct{}) (*definitionsOut, error) {
	all, err := list(ctx, call, in)
	if err != nil {
		return nil, err
	}
	b, err := example()
	out := &definitionsOut{Examples: []summary{b.summary()}}
	for _, b := range all.Boards {
		out.Definitions = append(out.Definitions, b.summary())
	}
	return out, err
}

type importIn struct {
	Definition Definition `json:"definition" required:"true"`
	Slug       string     `json:"slug" max:"64" doc:"In place of the definition's"`
}

// The values of an action.
const (
	created = "created"
	updated = "updated"
	removed = "removed"
)

type scheduleChange struct {
	Slug     string          `json:"slug"`
	Action   string          `json:"action"`
	LaneID   string          `json:"laneId,omitzero"`
	Schedule *schedules.View `json:"schedule,omitzero"`
}

type importOut struct {
	Action    string           `json:"action"`
	Board     *Board           `json:"board"`
	Schedules []scheduleChange `json:"schedules"`
	Warnings  []string         `json:"warnings,omitempty"`
}

// RESTStatus is 201 for a new board.
func (o *importOut) RESTStatus() int {
	if o.Action == created {
		return http.StatusCreated
	}
	return 0
}

func (s *Service) importDefinition(ctx context.Context, call *ops.Call, in *importIn) (*importOut, error) {
	d := &in.Definition
	b := newBoard(call, cmp.Or(in.Slug, d.Slug))
	old, err := lookup(ctx, call, b.Slug)
	if err != nil {
		return nil, err
	}
	out := &importOut{Action: created, Board: b}
	if old != nil {
		out.Action, b.CreatedBy, b.CreatedAt, b.IsDefault, b.Schedules = updated, old.CreatedBy, old.CreatedAt, old.IsDefault, old.Schedules
	}
	b.apply(&d.Title, d.Settings)
	if d.Schedules != nil {
		if err := s.reconcile(ctx, call, d.Schedules, out); err != nil {
			return nil, err
		}
	} else if len(b.Schedules) > 0 {
		// An export has no schedules, and importing one again must not delete them.
		out.Warnings = append(out.Warnings, `The definition says nothing of schedules, so the board keeps its own. "schedules": [] removes them.`)
	}
	return out, s.save(ctx, call, b, old)
}

func (b *Board) scheduleName(slug string) string { return "board:" + b.Slug + ":" + slug }

// reconcile makes the board's schedules the wanted ones. Package schedules refuses a caller that is no admin.
func (s *Service) reconcile(ctx context.Context, call *ops.Call, wanted []Schedule, out *importOut) error {
	b, before := out.Board, out.Board.Schedules
	b.Schedules = nil
	for _, sc := range wanted {
		if err := sc.check(b); err != nil {
			return err
		}
		// Upsert keeps what it is not given, so each default is spelled out.
		saved, err := s.Schedules.Upsert(ctx, call, &schedules.Request{Name: b.scheduleName(sc.Slug), Workflow: sc.Workflow, Settings: schedules.Settings{
			Cron: sc.Cron, RunAt: sc.RunAt, Timezone: cmp.Or(sc.Timezone, "UTC"), Input: run.Object(sc.Input),
			Description: new(cmp.Or(sc.Description, sc.Name)), Enabled: sc.Enabled,
		}})
		if known := fault.As(err); known != nil {
			return fault.New(known.Status, known.Code, "Schedule %q: %s", sc.Slug, known.Message)
		} else if err != nil {
			return err
		}
		change := scheduleChange{sc.Slug, updated, sc.LaneID, saved.Schedule}
		if saved.Created {
			change.Action = created
		}
		b.Schedules, out.Schedules = append(b.Schedules, sc.Slug), append(out.Schedules, change)
		for _, warning := range saved.Warnings {
			out.Warnings = append(out.Warnings, "Schedule "+sc.Slug+": "+warning)
		}
	}
	for _, slug := range before {
		if !slices.Contains(b.Schedules, slug) {
			if err := s.Schedules.Remove(ctx, call, b.scheduleName(slug)); err != nil {
				return err
			}
			out.Schedules = append(out.Schedules, scheduleChange{Slug: slug, Action: removed})
		}
	}
	var changes []string
	for _, change := range out.Schedules {
		changes = append(changes, "schedule "+change.Slug+" "+change.Action)
	}
	call.Detail = strings.Join(changes, ", ")
	return nil
}

func (sc *Schedule) check(b *Board) error {
	switch {
	case slices.Contains(b.Schedules, sc.Slug):
		return fault.Invalid("Two schedules have the slug %q. Give each its own.", sc.Slug)
	case sc.Cron == "" && sc.RunAt == 0:
		return fault.Invalid("Give schedule %q a cron or a runAt.", sc.Slug)
	case sc.LaneID != "" && !hasLane(b.Lanes, sc.LaneID):
		return fault.Invalid("Schedule %q names the lane %q, which the board does not have.", sc.Slug, sc.LaneID)
	}
	return checkSlug("The schedule's slug", sc.Slug)
}

type importPreview struct {
	summary
	Action     string           `json:"action"`
	Schedules  []scheduleChange `json:"schedules"`
	NeedsAdmin bool             `json:"needsAdmin"`
}

type validateOut struct {
	Valid      bool          `json:"valid"`
	Definition *Definition   `json:"definition"`
	Preview    importPreview `json:"preview"`
	Warnings   []string      `json:"warnings,omitempty"`
}

// validate imports into a transaction that never commits, so the two cannot disagree.
func (s *Service) validate(ctx context.Context, call *ops.Call, in *importIn) (*validateOut, error) {
	trial := &ops.Call{Origin: ops.Origin{Caller: ops.Owner}, Now: call.Now, Tx: call.Tx.DB().Begin()}
	out, err := s.importDefinition(ctx, trial, in)
	if err != nil {
		return nil, err
	}
	for i := range out.Schedules {
		out.Schedules[i].Schedule = nil
	}
	d := out.Board.definition()
	d.Schedules = in.Definition.Schedules
	return &validateOut{true, d, importPreview{out.Board.summary(), out.Action, out.Schedules, len(out.Schedules) > 0}, out.Warnings}, nil
}
