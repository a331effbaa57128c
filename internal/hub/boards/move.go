package boards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/ops"
)

// verdict is what one board says to a move.
type verdict struct {
	Board string `json:"board"`
	OK    bool   `json:"ok"`
	// Reason says why the move is refused.
	Reason string `json:"reason,omitzero"`
	// Unrestricted says that no transition covers an allowed move.
	Unrestricted bool  `json:"unrestricted,omitzero"`
	Transition   *edge `json:"transition,omitzero"`
	// FromLane and ToLane are empty for a status that the board does not show.
	FromLane string `json:"fromLane,omitzero"`
	ToLane   string `json:"toLane,omitzero"`
	// Trigger is the run that the board proposes after the move.
	Trigger *Trigger `json:"trigger,omitzero"`
}

// edge is a transition with the lane that it leaves.
type edge struct {
	From string `json:"from"`
	Transition
}

func newEdge(from string, t Transition) *edge {
	t.Allow.Manual = new(t.Allow.manual())
	return &edge{from, t}
}

// laneOf returns the zero Lane, which has no rules, for a status that the board does not show.
func (b *Board) laneOf(status items.Status) Lane {
	if i := slices.IndexFunc(b.Lanes, func(l Lane) bool { return slices.Contains(l.Statuses, status) }); i >= 0 {
		return b.Lanes[i]
	}
	return Lane{}
}

func (b *Board) judge(m items.Move) verdict {
	from, to := b.laneOf(m.From), b.laneOf(m.To)
	v := verdict{Board: b.Slug, FromLane: from.ID, ToLane: to.ID}
	refuse := func(why string) verdict {
		v.Reason = fmt.Sprintf("Board %s refuses the move from %s to %s. %s", b.Slug, m.From, m.To, why)
		return v
	}
	entering := m.New || b.Project != "" && len(m.Projects) > 0 && m.Projects[0] != b.Project
	if entering && !b.mayEnter(m.From, m) {
		v.Reason = fmt.Sprintf("Board %s has rules on the way to %s, so only a person may bring an item onto it with that status. Start it in intake, and move it from there.", b.Slug, m.From)
		return v
	}
	if from.ID == to.ID {
		v.OK, v.Unrestricted = true, true
		return v
	}
	if i := slices.IndexFunc(from.Transitions, func(t Transition) bool { return t.To == to.ID }); i >= 0 {
		v.Transition = newEdge(from.ID, from.Transitions[i])
	}
	if !to.Guard.admits(m.From) {
		return refuse(cmp.Or(to.Guard.Message, "The guard of lane "+to.ID+" takes no item from there; get_board shows it."))
	}
	if t := v.Transition; t != nil && !t.Allow.admits(m.By) {
		return refuse(cmp.Or(t.Message, "It is not open to this "+string(m.By.Role)+"; describe_board_transitions says who may make it."))
	}
	v.OK, v.Unrestricted = true, v.Transition == nil
	if t := to.Trigger; t != nil && t.Mode != triggerOff {
		v.Trigger = &Trigger{cmp.Or(t.Mode, "suggest"), t.Workflow, t.Label, t.Input}
	}
	return v
}

// verdicts asks every board that covers the item, and returns the first refusal too.
func verdicts(ctx context.Context, call *ops.Call, m items.Move) (all []verdict, refusal *verdict, err error) {
	covering, err := load(ctx, call.Tx, func(_, project string) bool { return project == "" || slices.Contains(m.Projects, project) })
	for _, b := range covering {
		v := b.judge(m)
		if all = append(all, v); !v.OK && refusal == nil {
			refusal = &v
		}
	}
	return all, refusal, err
}

// Permit returns a fault for a move that a board forbids.
func Permit(ctx context.Context, call *ops.Call, m items.Move) error {
	_, refusal, err := verdicts(ctx, call, m)
	if err != nil {
		return err
	}
	// Every run that moves an item would clash over the guard. Its move counts as made before a change of the rules that overlaps it.
	if !m.Follows {
		directories.Guard(call.Tx, directoryID)
	}
	if refusal != nil {
		return fault.Conflict("%s", refusal.Reason).Coded("move_forbidden").With(refusal)
	}
	return nil
}

type previewIn struct {
	items.Ref
	Status  items.Status `json:"status" alias:"toStatus,to" required:"true" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived"`
	Project *string      `json:"project" max:"120" doc:"The item's new project, if that changes too"`
	items.Claim
}

// ruling is the part of a reply that a preview and a check share.
type ruling struct {
	FromStatus items.Status `json:"fromStatus"`
	ToStatus   items.Status `json:"toStatus"`
	Actor      items.Actor  `json:"actor"`
	Error      string       `json:"error,omitzero"`
	Warnings   []string     `json:"warnings,omitempty"`
}

type previewOut struct {
	OK bool `json:"ok"`
	ruling
	Item   *items.Item `json:"workItem"`
	Boards []verdict   `json:"boards"`
}

func (s *Service) preview(ctx context.Context, call *ops.Call, in *previewIn) (*previewOut, error) {
	it, err := in.Find(ctx, call)
	if err != nil {
		return nil, err
	}
	by, warnings, err := s.Items.Actor(ctx, call, in.Claim)
	if err != nil {
		return nil, err
	}
	projects := []string{it.Project, strings.TrimSpace(*cmp.Or(in.Project, &it.Project))}
	all, refusal, err := verdicts(ctx, call, items.Move{From: it.Status, To: in.Status, Projects: projects, By: by})
	return &previewOut{refusal == nil, ruling{it.Status, in.Status, by, cmp.Or(refusal, &verdict{}).Reason, warnings}, it, all}, err
}

type checkIn struct {
	Ref
	FromStatus items.Status `json:"fromStatus" required:"true" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived"`
	ToStatus   items.Status `json:"toStatus" required:"true" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived"`
	items.Claim
}

type checkOut struct {
	verdict
	ruling
}

func (s *Service) check(ctx context.Context, call *ops.Call, in *checkIn) (*checkOut, error) {
	b, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	by, warnings, err := s.Items.Actor(ctx, call, in.Claim)
	v := b.judge(items.Move{From: in.FromStatus, To: in.ToStatus, By: by})
	return &checkOut{v, ruling{in.FromStatus, in.ToStatus, by, v.Reason, warnings}}, err
}

type transitionsOut struct {
	Board       *Board  `json:"board"`
	Transitions []*edge `json:"transitions"`
}

func (b *Board) edges() (all []*edge) {
	for _, lane := range b.Lanes {
		for _, t := range lane.Transitions {
			all = append(all, newEdge(lane.ID, t))
		}
	}
	return all
}

func describeTransitions(ctx context.Context, call *ops.Call, in *Ref) (*transitionsOut, error) {
	b, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	return &transitionsOut{b, b.edges()}, nil
}
