package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Spreading fixes a step's list.
type Spreading struct {
	List  Value `json:"list"`
	Total int   `json:"total"`
	// Todo holds the items that are yet to be opened.
	Todo []Span `json:"todo,omitempty"`
	// Done and Failed count the items that are over, and Bytes their outputs. A retry starts with some.
	Done   int `json:"done,omitzero"`
	Failed int `json:"failed,omitzero"`
	Bytes  int `json:"bytes,omitzero"`
}

// Span is the item numbers from its first up to, and without, its second.
type Span [2]int

// Fan is a step's way through its list. It holds the items under way and the
// last few outcomes; the others are in pages, so its size hardly follows the list's.
type Fan struct {
	Spreading
	// Open is in the order of Step.Item.
	Open   []*Step   `json:"open,omitempty"`
	Recent []Outcome `json:"recent,omitempty"`
	// RecentBytes is about the size of Recent.
	RecentBytes int    `json:"recent_bytes,omitzero"`
	Pages       []Page `json:"pages,omitempty"`
	// Warning holds the items' warnings, each once, up to about warningBytes.
	Warning string `json:"warning,omitzero"`

	// copiedIn is one more than the entry that made this copy, and may therefore change it.
	copiedIn int64
}

// Outcome is how an item ended.
type Outcome struct {
	Item   int          `json:"item"`
	Output Value        `json:"output,omitzero"`
	Error  *fault.Error `json:"error,omitzero"`
	// NotesAt is the entry that holds the item's trace, debug output or warning, if it has any.
	NotesAt int64 `json:"notes_at,omitzero"`
}

// Status is Completed or Failed.
func (o Outcome) Status() Status {
	if o.Error != nil {
		return Failed
	}
	return Completed
}

// Page is a list of outcomes, all results or all failures.
type Page struct {
	Outcomes Value `json:"outcomes"`
	// Items covers the page's numbers. Items end out of order, so pages overlap.
	Items  Span `json:"items"`
	Failed bool `json:"failed,omitzero"`
}

// Foremost returns the state of the open item that tells most of how a step stands: a blocked one, else one
// that is claimed, else the first. A step without open items tells of itself.
func (s *Step) Foremost() *Step {
	items := s.items()
	if len(items) == 0 {
		return s
	}
	i := slices.IndexFunc(items, func(item *Step) bool { return item.Block != nil && !item.Block.Expected })
	if i < 0 {
		i = slices.IndexFunc(items, func(item *Step) bool { return item.Claim != nil })
	}
	return items[max(i, 0)]
}

// next returns the numbers of up to n items that are next to open.
func (f *Fan) next(n int) (numbers []int) {
	for _, span := range f.Todo {
		for i := span[0]; i < span[1]; i++ {
			if len(numbers) >= n {
				return numbers
			}
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// find returns an item's place in Open.
func (f *Fan) find(item int) (int, bool) {
	if f == nil {
		return 0, false
	}
	return slices.BinarySearchFunc(f.Open, item, func(st *Step, item int) int { return cmp.Compare(st.Item, item) })
}

// editFan gives a step's state a Fan that may be changed. One entry copies it once, however many items it is about.
func editFan(step *Step, entry *Entry) (*Fan, error) {
	if step.Fan == nil {
		return nil, fmt.Errorf("a step has items before it has a list")
	}
	if step.Fan.copiedIn != entry.Seq+1 {
		fan := *step.Fan
		fan.Open, fan.Recent, fan.Pages, fan.copiedIn = slices.Clone(fan.Open), slices.Clip(fan.Recent), slices.Clip(fan.Pages), entry.Seq+1
		step.Fan = &fan
	}
	return step.Fan, nil
}

func (s *State) applyToFan(step *Step, entry *Entry, e *Event) error {
	if e.Spread != nil {
		step.Status, step.Since, step.Fan = Spread, entry.At, &Fan{Spreading: *e.Spread}
		step.Fan.Todo = slices.DeleteFunc(slices.Clone(e.Spread.Todo), func(span Span) bool { return span[0] >= span[1] })
		return nil
	}
	fan, err := editFan(step, entry)
	if err != nil {
		return err
	}
	if e.Paged != nil {
		fan.Pages, fan.Recent, fan.RecentBytes = append(fan.Pages, e.Paged...), nil, 0
		return nil
	}
	numbers := fan.next(e.Opened)
	if len(numbers) != e.Opened {
		return fmt.Errorf("step %q has fewer than %d items left", e.Step, e.Opened)
	}
	for _, n := range numbers {
		fan.Open = append(fan.Open, &Step{Item: n, Pass: step.Pass, Seq: entry.Seq, At: entry.At, Since: entry.At})
	}
	next := numbers[len(numbers)-1] + 1
	if fan.Todo = slices.DeleteFunc(slices.Clone(fan.Todo), func(span Span) bool { return span[1] <= next }); len(fan.Todo) > 0 {
		fan.Todo[0][0] = max(fan.Todo[0][0], next)
	}
	return nil
}

const warningBytes = 4 << 10

// outcomeBytes is about what an outcome takes beside its output.
const outcomeBytes = 40

// applyToItem applies an event as it would to a step, and takes the item out of Open if that settles it.
func (s *State) applyToItem(step *Step, item int, entry *Entry, apply func(*Step) error) error {
	fan, err := editFan(step, entry)
	i, open := fan.find(item)
	if err != nil || !open {
		return cmp.Or(err, fmt.Errorf("item %d is not open", item))
	}
	st := fan.Open[i].edited(entry)
	if err := apply(st); err != nil {
		return err
	}
	if fan.Open[i] = st; !st.Status.Settled() {
		return nil
	}
	fan.Open = slices.Delete(fan.Open, i, i+1)
	if len(fan.Warning) < warningBytes && !strings.Contains(fan.Warning, st.Warning) {
		fan.Warning = strings.TrimSpace(fan.Warning + " " + st.Warning)
	}
	switch st.Status {
	case Completed:
		fan.Done, fan.Bytes, fan.RecentBytes = fan.Done+1, fan.Bytes+st.Output.Len(), fan.RecentBytes+len(st.Output.JSON)+len(st.Output.SHA256)+outcomeBytes
		outcome := Outcome{Item: item, Output: st.Output, NotesAt: st.NotesAt}
		if st.Warning != "" {
			outcome.NotesAt = entry.Seq
		}
		fan.Recent = append(fan.Recent, outcome)
	case Failed:
		// An error is measured as it is stored, or a reader of the journal would count otherwise than its writer.
		fan.Failed, fan.RecentBytes = fan.Failed+1, fan.RecentBytes+len(jsonx.Must(st.Error))+outcomeBytes
		fan.Recent = append(fan.Recent, Outcome{Item: item, Error: st.Error})
	default:
	}
	return nil
}
