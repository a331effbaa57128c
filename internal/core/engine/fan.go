package engine

import (
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// maxResultBytes is the most that a step's items may produce between them.
const maxResultBytes = 256 << 20

// list evaluates a step's for_each.in.
func (t *Turn) list(step *definition.Step) (jsonx.Raw, *fault.Error) {
	if cleared := t.State.Of(step).Cleared; cleared != nil {
		return t.Read(cleared.Input), nil
	}
	s := t.Scope(t.State.Task(step))
	list, err := step.ForEach.In.Value(s)
	switch err = s.Problem(err); {
	case err != nil:
		return nil, invalid(err.Code, "The for_each of step %q cannot start: %s", step.Name, err.Message)
	case list.Kind() != '[':
		return nil, invalid("FOR_EACH_NOT_A_LIST", "The for_each of step %q needs a list, but %s is %s.", step.Name, step.ForEach.In, brief(list))
	}
	return list, nil
}

// spread fixes a step's list, after asking about it if the step asks first.
func (t *Turn) spread(step *definition.Step) {
	task := t.State.Task(step)
	list, err := t.list(step)
	if err != nil {
		t.failStep(task, err)
		return
	}
	total := countItems(step, len(jsonx.Elements(list)))
	switch {
	case total > definition.MaxItems:
		t.failStep(task, invalid("FOR_EACH_TOO_MANY", "The for_each of step %q has %d items, and the limit is %d. Set batch, or filter the list.", step.Name, total, definition.MaxItems))
	case t.State.mustAsk(step):
		t.askFirst(step, list)
	default:
		t.about(task, Event{Spread: &Spreading{List: t.Keep(list), Total: total, Todo: []Span{{1, total + 1}}}})
		t.tend(step)
	}
}

func countItems(step *definition.Step, elements int) int {
	size := max(step.ForEach.Batch, 1)
	return (elements + size - 1) / size
}

// itemOf returns the item with a number, from 1.
func (t *Turn) itemOf(step *definition.Step, list Value, number int) jsonx.Raw {
	elements, size := t.elements(list), step.ForEach.Batch
	switch {
	case countItems(step, len(elements)) < number:
		return nil // The list could not be loaded, which voids the turn.
	case size == 0:
		return elements[number-1].Raw
	default:
		return jsonx.List(elements[(number-1)*size : min(number*size, len(elements))])
	}
}

func (t *Turn) tendFans() {
	for _, step := range t.Def.Fans {
		if t.State.Of(step).Status == Spread {
			t.tend(step)
		}
	}
}

// tend opens as many of a spread step's items as may be open, and settles the step once none is left.
func (t *Turn) tend(step *definition.Step) {
	task := t.State.Task(step)
	fan := func() *Fan { return t.State.Of(step).Fan }
	barred := t.barredBy(step)
	stopped := func() bool {
		return t.State.End != nil || barred != nil || fan().Failed > step.ForEach.Tolerated(fan().Total) || fan().Bytes > maxResultBytes
	}
	lost := t.escalateItems(task)
	// An item may fail as it opens, which makes room for the next.
	for !lost && !stopped() && t.State.moving() && t.err == nil {
		numbers := fan().next(step.ForEach.Concurrency - len(fan().Open))
		if len(numbers) == 0 {
			break
		}
		if len(t.Events) >= turnEvents {
			t.postpone()
			break
		}
		t.about(task, Event{Opened: len(numbers)})
		for _, n := range numbers {
			t.beginItem(Task{step, task.Pass, n})
		}
		t.page(task, false)
	}
	if stopped() {
		for _, item := range slices.Clone(fan().Open) {
			if item.unstarted() || t.State.End != nil && !item.outlivesEnd() {
				t.about(Task{step, task.Pass, item.Item}, Event{Skipped: &Skip{Kind: SkipRunEnded}})
			}
		}
	}
	over := len(fan().Open) == 0 && (stopped() || len(fan().Todo) == 0)
	if t.page(task, over); over {
		t.gather(task, barred)
	}
}

// turnEvents bounds an entry when items end as fast as they open, in however many steps and passes.
// It leaves room for the reports of the most items that a worker has at once.
const turnEvents = 2500

// barredBy returns a gate whose refusal stops the step, or nil. A trigger rule may have let the step start before it.
func (t *Turn) barredBy(step *definition.Step) *definition.Step {
	for _, gate := range t.Def.Gates {
		if t.refused(gate) && slices.Contains(t.Def.Stops(gate, t.choice(gate)), step.Index) {
			return gate
		}
	}
	return nil
}

// unstarted reports whether nobody has begun on an open item.
func (s *Step) unstarted() bool {
	return (s.Status == Pending || s.Status == Waiting) && len(s.Attempts) == 0 && s.Taken == nil
}

func (t *Turn) beginItem(task Task) {
	if err := t.typo(task); err != nil {
		t.failStep(task, err)
		return
	}
	if task.Kind != definition.Agent && task.InputSchema != nil {
		if violations := task.InputSchema.Validate(t.itemInput(task)); len(violations) > 0 {
			t.failStep(task, invalid("VALIDATION_INPUT_SCHEMA", "The item's input does not fit the input_schema of step %q: %s.", task.Name, Explain(violations)))
			return
		}
	}
	t.begin(task)
}

// gather settles a step whose items are over.
func (t *Turn) gather(task Task, barred *definition.Step) {
	fan := t.State.For(task).Fan
	switch tolerated := task.ForEach.Tolerated(fan.Total); {
	case fan.Failed > tolerated:
		first := Outcome{Error: fault.Invalid("")}
		if failures := t.firstFailure(fan); len(failures) > 0 {
			first = failures[0]
		}
		t.failStep(task, denied("FOR_EACH_FAILED", "%d of the %d items of step %q failed, and it tolerates %d. Item %d: %s",
			fan.Failed, fan.Total, task.Name, tolerated, first.Item-1, first.Error.Message).With(struct {
			Index int          `json:"index"`
			Error *fault.Error `json:"error"`
		}{first.Item - 1, first.Error}))
	case fan.Bytes > maxResultBytes:
		t.failStep(task, invalid("FOR_EACH_TOO_LARGE", "The results of step %q pass %d MiB. Have each item return less.", task.Name, maxResultBytes>>20))
	case fan.Done+fan.Failed < fan.Total && barred != nil:
		t.about(task, Event{Skipped: &Skip{Kind: SkipNoGoAhead, BlockingDeps: []BlockingDep{{barred.Name, Completed}}}})
		t.settled(task.Step)
	case fan.Done+fan.Failed < fan.Total:
		t.about(task, Event{Skipped: &Skip{Kind: SkipRunEnded}})
	default:
		t.produce(task, &Produced{Warning: fan.Warning})
	}
}

// escalateItems asks one question about all of a step's lost items, once no
// other can join them. It reports whether any item is lost.
func (t *Turn) escalateItems(task Task) bool {
	var lost, indexes []int
	running := false
	for _, item := range t.State.For(task).Fan.Open {
		if running = running || item.Status == Running; item.Status == Lost {
			lost, indexes = append(lost, item.Item), append(indexes, item.Item-1)
		}
	}
	if lost != nil && !running && t.State.End == nil && !t.State.asksAbout(task.Step) && t.hasRoom() {
		t.ask(task.Name, &Asked{Kind: KindEscalation, Items: lost}, lostMessage(fmt.Sprintf("The items %s of step %q were", jsonx.Must(indexes), task.Name), "them"), 0)
	}
	return lost != nil
}

// Answerable reports whether a caller may answer an agent's task, or give an auto step its input, now.
func (t *Turn) Answerable(task Task) bool {
	if task.Item == 0 {
		return task.Pass == t.State.Of(task.Step).Pass && t.Eligible(task.Step)
	}
	st := t.State.For(task)
	return st != untouched && st.Status == Pending && task.Kind == definition.Agent && t.State.moving()
}
