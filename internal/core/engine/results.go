package engine

import (
	"cmp"
	"slices"
	"strconv"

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

// Outcomes returns how up to n items ended, from the one numbered first. Items that are not over are left out.
func (t *Turn) Outcomes(fan *Fan, first, n int) []Outcome {
	all := append(t.results(fan, first, n), t.outcomes(fan, Span{first, first + n}, true)...)
	slices.SortFunc(all, byItem)
	return all
}

// Gatherable reports whether the results are small enough to be read at once.
func (f *Fan) Gatherable() bool { return f.Bytes <= MaxGathered }

// gathered returns a spread step's output, or only its member field. Results that are not Gatherable are left out.
func (t *Turn) gathered(fan *Fan, field string) jsonx.Raw {
	var members []jsonx.Pair
	if (field == "" || field == "results") && fan.Gatherable() {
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
