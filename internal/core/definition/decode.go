package definition

import (
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Decode restores a Definition from its JSON. It repeats none of Load's checks,
// and compiles each schema on first use.
func Decode(data []byte) (*Definition, error) {
	d := new(Definition)
	if err := jsonx.UnmarshalStored(data, d); err != nil {
		return nil, fmt.Errorf("read stored workflow: %w", err)
	}
	if err := d.link(); err != nil {
		return nil, fmt.Errorf("read stored workflow %q: %w", d.ID, err)
	}
	return d, nil
}

// link fills in the fields that follow from the stored ones.
func (d *Definition) link() error {
	d.byName = make(map[string]*Step, len(d.Steps))
	for i, s := range d.Steps {
		if s == nil {
			return fmt.Errorf("step %d is null", i)
		}
		s.Index = i
		d.byName[s.Name] = s
		if s.ForEach != nil {
			d.Fans = append(d.Fans, s)
		}
		if s.Kind == Child {
			d.Children = append(d.Children, s)
		}
		if s.Wait != nil {
			d.Waits = append(d.Waits, s)
		}
		if s.Gate != nil {
			d.Gates, s.Gate.goAheads = append(d.Gates, s), s.Gate.GoAheads()
		}
	}
	for _, s := range d.Steps {
		for _, name := range s.DependsOn {
			need := d.byName[name]
			if need == nil {
				return fmt.Errorf("step %q depends on the unknown step %q", s.Name, name)
			}
			s.Needs = append(s.Needs, need.Index)
			need.Feeds = append(need.Feeds, s.Index)
		}
		for _, c := range slices.Concat(s.When, s.Preconditions, s.AbortUnless) {
			if c == nil {
				return fmt.Errorf("step %q has a null condition", s.Name)
			}
			for _, p := range c.paths() {
				if read := d.byName[p.step]; read != nil && p.readsChoice() {
					read.ChoiceRead = true
				}
			}
		}
	}
	return d.linkLoops()
}
