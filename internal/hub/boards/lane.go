package boards

import (
	"cmp"
	"slices"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
)

// Lane is a column of a board. A status is in at most one.
type Lane struct {
	ID          string         `json:"id" required:"true" min:"1" max:"64"`
	Label       string         `json:"label" required:"true" min:"1" max:"120"`
	Statuses    []items.Status `json:"statuses" required:"true" min:"1" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived"`
	Hint        string         `json:"hint,omitzero" max:"500"`
	Trigger     *Trigger       `json:"trigger,omitzero"`
	Guard       *Guard         `json:"guard,omitzero"`
	Transitions []Transition   `json:"transitions,omitempty" max:"9"`
}

// Trigger is a run to propose when an item enters a lane. The hub starts none: Mode is advice to its client.
type Trigger struct {
	Mode     string    `json:"mode,omitzero" enum:"none,suggest,confirm,auto" doc:"suggest by default"`
	Workflow string    `json:"workflow,omitzero" max:"200"`
	Label    string    `json:"label,omitzero" max:"120"`
	Input    jsonx.Raw `json:"input,omitzero"`
}

const triggerOff = "none"

// Guard limits the statuses from which an item may enter a lane.
type Guard struct {
	AllowFrom []items.Status `json:"allowFromStatuses,omitempty"`
	DenyFrom  []items.Status `json:"denyFromStatuses,omitempty"`
	Message   string         `json:"message,omitzero" max:"500"`
}

// Transition limits who may move an item from its lane to another.
type Transition struct {
	To      string `json:"to" required:"true" max:"64" doc:"Another lane's id"`
	Allow   Allow  `json:"allow" doc:"Any one entry suffices"`
	Message string `json:"message,omitzero" max:"500"`
}

// Allow says who may make a transition.
type Allow struct {
	Manual     *bool        `json:"manual,omitzero" doc:"Admits people; true when no list is given"`
	Workflows  []string     `json:"workflows,omitempty" max:"50"`
	RunOrigins []string     `json:"runOrigins,omitempty" max:"50"`
	Actors     []string     `json:"actors,omitempty" max:"50" doc:"Names of tokens"`
	ActorRoles []items.Role `json:"actorRoles,omitempty" enum:"manual,human,agent,runner,schedule,workflow,system"`
}

func (g *Guard) admits(from items.Status) bool {
	return g == nil || (len(g.AllowFrom) == 0 || slices.Contains(g.AllowFrom, from)) && !slices.Contains(g.DenyFrom, from)
}

func (a *Allow) manual() bool {
	return *cmp.Or(a.Manual, new(len(a.Workflows)+len(a.RunOrigins)+len(a.Actors)+len(a.ActorRoles) == 0))
}

func (a *Allow) admits(by items.Actor) bool {
	listed := func(list []string, name string) bool { return name != "" && slices.Contains(list, name) }
	return a.manual() && by.Is(items.Human) || slices.ContainsFunc(a.ActorRoles, by.Is) ||
		listed(a.Workflows, by.Workflow) || listed(a.RunOrigins, by.RunOrigin) || listed(a.Actors, by.Name)
}

func defaultLanes() []Lane {
	lane := func(id, label string, statuses ...items.Status) Lane {
		return Lane{ID: id, Label: label, Statuses: statuses}
	}
	shipped := lane("shipped", "Shipped", items.Shipped, items.Accepted)
	shipped.Guard = &Guard{AllowFrom: []items.Status{items.Review}, Message: "Move the item to review before you ship it."}
	return []Lane{
		lane("intake", "Intake", items.Intake), lane("triaged", "Triaged", items.Triaged), lane("ready", "Ready", items.Ready),
		lane("running", "Running", items.Running), lane("attention", "Needs attention", items.Waiting, items.Blocked),
		lane("review", "Review", items.Review), shipped,
	}
}

func hasLane(lanes []Lane, id string) bool {
	return slices.ContainsFunc(lanes, func(l Lane) bool { return l.ID == id })
}

// checkLanes refuses lanes whose rules could be read in two ways, or could never apply.
func checkLanes(lanes []Lane) error {
	holder := map[items.Status]string{}
	for i, lane := range lanes {
		if hasLane(lanes[:i], lane.ID) {
			return fault.Invalid("Two lanes have the id %q. Give each its own.", lane.ID)
		}
		for _, status := range lane.Statuses {
			if other := holder[status]; other != "" {
				return fault.Invalid("The status %s is in lane %q and again in lane %q. List it once.", status, other, lane.ID)
			}
			holder[status] = lane.ID
		}
		if err := lane.check(lanes); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lane) check(lanes []Lane) error {
	if t := l.Trigger; t != nil && t.Mode != triggerOff && t.Workflow == "" {
		return fault.Invalid("The trigger of lane %q has no workflow. Name one, or set its mode to none.", l.ID)
	}
	if g := l.Guard; g != nil {
		for _, status := range slices.Concat(g.AllowFrom, g.DenyFrom) {
			if !slices.Contains(items.Statuses, status) {
				return fault.Invalid("The guard of lane %q names %.40q, which is not one of the statuses %s.", l.ID, status, items.Statuses)
			}
		}
	}
	for i, t := range l.Transitions {
		if t.To == l.ID || !hasLane(lanes, t.To) {
			return fault.Invalid("Lane %q has a transition to %q. Give the id of another lane.", l.ID, t.To)
		}
		if slices.ContainsFunc(l.Transitions[:i], func(earlier Transition) bool { return earlier.To == t.To }) {
			return fault.Invalid("Lane %q has two transitions to %q. Join their allow lists.", l.ID, t.To)
		}
	}
	return nil
}
