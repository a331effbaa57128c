package engine

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	// pageBytes weighs the size of checkpoints, which hold the recent outcomes, against the number of pages.
	pageBytes = 128 << 10
	// MaxGathered is the most of a step's results that can be read at once.
	MaxGathered = 4 << 20
)

// page moves a step's recent outcomes out of the state, once there are enough or, if last, more than a few.
func (t *Turn) page(task Task, last bool) {
	fan := t.State.For(task).Fan
	if fan.RecentBytes >= pageBytes || last && fan.RecentBytes > InlineLimit {
		t.about(task, Event{Paged: t.paged(fan.Recent)})
	}
}

// paged stores outcomes as a page of results and one of failures.
func (t *Turn) paged(outcomes []Outcome) (pages []Page) {
	for _, failed := range []bool{false, true} {
		some := slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return (o.Error != nil) != failed })
		if slices.SortFunc(some, byItem); len(some) > 0 {
			pages = append(pages, Page{Outcomes: t.placeApart(jsonx.Must(some)), Items: Span{some[0].Item, some[len(some)-1].Item + 1}, Failed: failed})
		}
	}
	return pages
}

func byItem(a, b Outcome) int { return cmp.Compare(a.Item, b.Item) }

// outcomes returns, in order, the results or the failures among some items. It loads only the pages that may hold them.
func (t *Turn) outcomes(fan *Fan, items Span, failed bool) (found []Outcome) {
	add := func(outcomes []Outcome) {
		for _, o := range outcomes {
			if (o.Error != nil) == failed && items[0] <= o.Item && o.Item < items[1] {
				found = append(found, o)
			}
		}
	}
	for _, page := range fan.Pages {
		if page.Failed != failed || page.Items[1] <= items[0] || items[1] <= page.Items[0] {
			continue
		}
		if raw := t.Read(page.Outcomes); raw != nil {
			var outcomes []Outcome
			t.fail(jsonx.UnmarshalStored(raw, &outcomes))
			add(outcomes)
		}
	}
	add(fan.Recent)
	slices.SortFunc(found, byItem)
	return found
}

func (t *Turn) results(fan *Fan, first, n int) []Outcome {
	return t.outcomes(fan, Span{first, first + n}, false)
}

func (t *Turn) failures(fan *Fan) []Outcome { return t.outcomes(fan, Span{1, fan.Total + 1}, true) }

// FailuresFrom returns the outcomes of the failed items from first on, in order. It loads no result.
func (t *Turn) FailuresFrom(fan *Fan, first int) []Outcome {
	return t.outcomes(fan, Span{first, fan.Total + 1}, true)
}

// firstFailure returns the failure of the item with the lowest number, or nothing.
func (t *Turn) firstFailure(fan *Fan) []Outcome {
	first := fan.Total + 1
	for _, page := range fan.Pages {
		if page.Failed {
			first = min(first, page.Items[0])
		}
	}
	for _, o := range fan.Recent {
		if o.Error != nil {
			first = min(first, o.Item)
		}
	}
	return t.outcomes(fan, Span{first, first + 1}, true)
}

// Outcomes returns how up to n items ended, from the one numbered first. Items that are not over are left out.
func (t *Turn) Outcomes(fan *Fan, first, n int) []Outcome {
	all := append(t.results(fan, first, n), t.outcomes(fan, Span{first, first + n}, true)...)
	slices.SortFunc(all, byItem)
	return all
}

// size returns about how long a member of the step's output is, or with "" the whole, without reading it.
func (f *Fan) size(field string) (size int) {
	if field == "" || field == "results" {
		size += f.Bytes + len("null,")*(f.Total-f.Done) + f.Done
	}
	if f.Failed == 0 || field != "" && field != "failed" {
		return size
	}
	for _, page := range f.Pages {
		if page.Failed {
			size += page.Outcomes.Len()
		}
	}
	for _, o := range f.Recent {
		if o.Error != nil {
			size += len(o.Error.Message) + len(o.Error.Details) + 2*outcomeBytes
		}
	}
	return size
}

// fits reports whether a member of the step's output, or with "" the whole, can be read at once.
func (f *Fan) fits(field string) bool { return f.size(field) <= MaxGathered }

// Gatherable reports whether the step's whole output can be read at once.
func (f *Fan) Gatherable() bool { return f.fits("") }

// AboutAsMany returns how many items, at least one, take so many bytes if they are of the average size.
func (f *Fan) AboutAsMany(bytes int) int { return max(1, bytes*f.Total/max(1, f.size(""))) }

// Holder returns the step whose output a bare step passes on, or else the step itself.
func (t *Turn) Holder(step *definition.Step) *definition.Step {
	return cmp.Or(t.Def.Step(t.State.Of(step).Source), step)
}

// Whole reports whether Output and Preview give all of a step's output.
func (t *Turn) Whole(step *definition.Step) bool {
	fan := t.State.Of(t.Holder(step)).Fan
	return fan == nil || fan.Gatherable()
}

const (
	// glimpseBytes is how much of a list or of its results a card or a prompt shows.
	glimpseBytes = 128 << 10
	// editableBytes leaves room in a request for a correction of all the results.
	editableBytes = 512 << 10
	glimpseItems  = 20
	glimpseNote   = "There are too many results to show here. get_step_output pages through them."
)

// Glimpse is Preview for a reader. Of many results it has the counts and the first few, and says so.
func (t *Turn) Glimpse(step *definition.Step) jsonx.Raw {
	room := glimpseBytes
	if step.Gate != nil && step.Gate.Edit {
		room = editableBytes
	}
	if fan := t.State.Of(t.Holder(step)).Fan; fan != nil && fan.size("") > room {
		return t.glimpse(fan)
	}
	return t.Preview(step)
}

func (t *Turn) glimpse(fan *Fan) jsonx.Raw {
	var first []jsonx.Raw
	room := glimpseBytes
	for _, o := range t.results(fan, 1, min(glimpseItems, fan.AboutAsMany(room))) {
		if room -= o.Output.Len(); room < 0 {
			break
		}
		first = append(first, t.Read(o.Output))
	}
	return jsonx.Must(struct {
		Note   string      `json:"note"`
		Count  int         `json:"count"`
		Failed int         `json:"failed_count"`
		First  []jsonx.Raw `json:"first_results"`
	}{glimpseNote, fan.Total, fan.Failed, first})
}

// firstOf returns the first values, as many as a card shows, and how many are left out.
func firstOf(values []jsonx.Raw) (first []jsonx.Raw, more int) {
	room := glimpseBytes
	for i, value := range values {
		if room -= len(value) + len(","); room < 0 {
			return values[:i], len(values) - i
		}
	}
	return values, 0
}

// gathered returns a spread step's output, or only its member field. If that is too large, it has only the count and a note.
func (t *Turn) gathered(fan *Fan, field string) jsonx.Raw {
	var members []jsonx.Pair
	if !fan.fits(field) {
		members, field = append(members, jsonx.Pair{Name: "note", Value: jsonx.Must(glimpseNote)}), "count"
	}
	if field == "" || field == "results" {
		list, results := make([]byte, 1, fan.Bytes+5*fan.Total+2), t.results(fan, 1, fan.Total)
		list[0] = '['
		for item := 1; item <= fan.Total; item++ {
			result := jsonx.Raw("null")
			if len(results) > 0 && results[0].Item == item {
				if raw := t.Read(results[0].Output); raw != nil {
					result = raw
				}
				results = results[1:]
			}
			if list = append(list, result...); item < fan.Total {
				list = append(list, ',')
			}
		}
		members = append(members, jsonx.Pair{Name: "results", Value: append(list, ']')})
	}
	members = append(members, jsonx.Pair{Name: "count", Value: strconv.AppendInt(nil, int64(fan.Total), 10)})
	if field == "" || field == "failed" {
		type failure struct {
			Index int          `json:"index"`
			Error *fault.Error `json:"error"`
		}
		var failed []failure
		for _, o := range t.failures(fan) {
			failed = append(failed, failure{o.Item - 1, o.Error})
		}
		members = append(members, jsonx.Pair{Name: "failed", Value: jsonx.Must(failed)})
	}
	return jsonx.Object(members...)
}
