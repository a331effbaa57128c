package definition

import "slices"

// Downstream marks, by place, the given steps and all that depend on them or await them.
func (d *Definition) Downstream(from ...int) []bool {
	return d.reach(from, func(s *Step) []int { return slices.Concat(s.Feeds, s.Releases) })
}

// Upstream marks, by place, the given steps and all that they depend on.
func (d *Definition) Upstream(from ...int) []bool {
	return d.reach(from, func(s *Step) []int { return s.Needs })
}

func (d *Definition) reach(from []int, next func(*Step) []int) []bool {
	reached := make([]bool, len(d.Steps))
	for todo := slices.Clone(from); len(todo) > 0; todo = todo[1:] {
		if i := todo[0]; !reached[i] {
			reached[i], todo = true, append(todo, next(d.Steps[i])...)
		}
	}
	return reached
}
