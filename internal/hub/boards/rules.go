package boards

import (
	"reflect"
	"slices"

	"github.com/stepwell/stepwell/internal/hub/boards/items"
)

// rule is what a board asks of a move between two statuses: that it is not made, or who makes it.
func (b *Board) rule(from, to items.Status) (barred bool, allow *Allow) {
	source, target := b.laneOf(from), b.laneOf(to)
	if source.ID == target.ID {
		return false, nil
	}
	if i := slices.IndexFunc(source.Transitions, func(t Transition) bool { return t.To == target.ID }); i >= 0 {
		allow = &source.Transitions[i].Allow
	}
	return !target.Guard.admits(from), allow
}

// loosens reports whether b drops or rewrites a rule of was, or takes items out of its reach.
func (b *Board) loosens(was *Board) bool {
	narrowed := b.Project != was.Project && b.Project != ""
	for _, from := range items.Statuses {
		for _, to := range items.Statuses {
			wasBarred, wasAllowed := was.rule(from, to)
			barred, allowed := b.rule(from, to)
			kept := barred || !wasBarred && allowed != nil && wasAllowed != nil && reflect.DeepEqual(allowed.plain(), wasAllowed.plain())
			if (wasBarred || wasAllowed != nil) && (narrowed || !kept) {
				return true
			}
		}
	}
	return false
}

// plain is the same for two spellings of one Allow.
func (a *Allow) plain() []any {
	return []any{a.manual(), sorted(a.Workflows), sorted(a.RunOrigins), sorted(a.Actors), sorted(a.ActorRoles)}
}

func sorted[T ~string](list []T) []T { return slices.Sorted(slices.Values(list)) }

// mayEnter reports whether the actor may bring an item onto the board with a status. The
// board has not seen how it came by that, so no rule may stand between any lane and this one.
func (b *Board) mayEnter(status items.Status, m items.Move) bool {
	if m.By.Is(items.Human) || m.New && status == items.Intake {
		return true
	}
	return !slices.ContainsFunc(items.Statuses, func(from items.Status) bool {
		barred, allow := b.rule(from, status)
		return barred || allow != nil && !allow.admits(m.By)
	})
}
