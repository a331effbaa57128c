package views

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
)

const typeItems = "workflow.items"

// itemEvents is embedded in the arguments of the operations that list events.
type itemEvents struct {
	EveryItem bool `json:"everyItem" unlisted:"true" doc:"Give each event of each item, not their counts"`
}

// tally counts events about one step's items, with no other kind of event between them.
type tally struct {
	Step string `json:"step"`
	Pass int    `json:"pass,omitzero"`
	// FirstSeq is the first event that is counted.
	FirstSeq  int64 `json:"firstSeq"`
	Opened    int   `json:"opened,omitzero"`
	Started   int   `json:"started,omitzero"`
	Completed int   `json:"completed,omitzero"`
	Failed    int   `json:"failed,omitzero"`
	Skipped   int   `json:"skipped,omitzero"`
	// Setbacks are refused answers, and attempts that were lost, blocked or are to be made again.
	Setbacks int `json:"setbacks,omitzero"`
	// Trouble is the message of the last failure or setback.
	Trouble string `json:"trouble,omitzero"`

	merged bool
}

// tallyOf counts one event, or returns nil for one that is not about items.
func tallyOf(e *engine.Event, worded *Event, pass int) *tally {
	if e.Item == 0 && e.Opened == 0 && e.Paged == nil {
		return nil
	}
	t := &tally{Step: e.Step, Pass: pass, Opened: e.Opened}
	switch {
	case e.Claimed != nil:
		t.Started = 1
	case e.Produced != nil:
		t.Completed = 1
	case e.Skipped != nil:
		t.Skipped = 1
	case e.Failed != nil && e.Failed.RetryAt == 0:
		t.Failed, t.Trouble = 1, worded.Message
	case worded.trouble:
		t.Setbacks, t.Trouble = 1, worded.Message
	}
	return t
}

func (t *tally) add(earlier *tally) {
	t.FirstSeq, t.merged = earlier.FirstSeq, true
	t.Opened, t.Started, t.Completed = t.Opened+earlier.Opened, t.Started+earlier.Started, t.Completed+earlier.Completed
	t.Failed, t.Skipped, t.Setbacks = t.Failed+earlier.Failed, t.Skipped+earlier.Skipped, t.Setbacks+earlier.Setbacks
	if t.Trouble == "" {
		t.Trouble = earlier.Trouble
	}
}

func (t *tally) message() string {
	var counts []string
	for i, n := range []int{t.Opened, t.Started, t.Completed, t.Failed, t.Skipped, t.Setbacks} {
		if n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", []string{"opened", "started", "completed", "failed", "skipped", "set back"}[i]))
		}
	}
	if counts == nil {
		counts = []string{"under way"}
	}
	return strings.TrimSuffix("Items of "+taskName(t.Step, t.Pass, nil)+": "+strings.Join(counts, ", ")+"; "+t.Trouble, "; ")
}

// add puts an event at the end of a page. One about items takes in the count before it, so that items never crowd out the rest.
func add(page []Event, e Event) []Event {
	for i := len(page) - 1; e.tally != nil && i >= 0 && page[i].tally != nil; i-- {
		if earlier := page[i].tally; earlier.Step == e.tally.Step {
			e.tally.add(earlier)
			page = slices.Delete(page, i, i+1)
			break
		}
	}
	return append(page, e)
}

// counted words the events of a page that stand for several.
func counted(page []Event) []Event {
	for i := range page {
		if e := &page[i]; e.tally != nil && e.tally.merged {
			worded := event(typeItems, e.tally.message(), e.tally)
			e.Type, e.Message, e.Data, e.trouble = worded.Type, worded.Message, worded.Data, e.tally.Trouble != ""
		}
	}
	return page
}
