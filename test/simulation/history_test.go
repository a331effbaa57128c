package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// history is what any caller can read of a run, once all is over.
type history struct {
	id, status string
	// row is the run in list_runs, and view the run in get_run_status.
	row, view gjson.Result
	events    []event
	messages  []string
	// parent is the run that this one retries, or nil.
	parent *history
	// began is the place among the events of each step's first attempt, and outcome how each step settled.
	began     map[string]int
	outcome   map[string]string
	questions []*question

	// The rest is for a flow.
	*facts
	turns      []turn
	beginnings map[task]beginning
	outputs    map[task]gjson.Result
}

type event struct{ kind, step, status string }

type question struct {
	id, kind, step string
	asked          time.Time
	// opened is its place among the events.
	pass, opened int
	// The rest is set once it is closed. choice stays empty if none was made.
	closed  time.Time
	place   int
	choice  string
	expired bool
}

func (e event) settles() bool {
	return e.kind == "workflow.step" && (e.status == "completed" || e.status == "kept" || e.status == "skipped" || e.status == "failed")
}

// histories reads every run, oldest first.
func (w *world) histories() (all []*history) {
	byID, parents := map[string]*history{}, map[*history]string{}
	for _, row := range w.listRuns() {
		h := &history{id: row.Get("id").Str, row: row, began: map[string]int{}, outcome: map[string]string{}}
		h.view = w.ask("get_run_status", object{"runId": h.id}).Get("run")
		h.status, parents[h] = h.view.Get("status").Str, h.view.Get("rerunOf").Str
		if w.plan.isFlow() {
			h.facts, h.beginnings, h.outputs = w.facts(h.id), map[task]beginning{}, map[task]gjson.Result{}
		}
		for more := true; more; {
			page := w.ask("get_run_events", object{"runId": h.id, "afterSeq": len(h.events), "limit": 1000, "everyItem": true})
			for _, e := range page.Get("events").Array() {
				if w.note(h, e); w.plan.isFlow() {
					w.noteTurn(h, e)
				}
			}
			more = page.Get("nextCursor").Str != ""
		}
		all, byID[h.id] = append(all, h), h
		w.seen["runs "+h.status]++
		if len(h.began) > 100 {
			w.seen["runs that ran over 100 steps"]++
		}
	}
	for h, parent := range parents {
		h.parent = byID[parent]
	}
	return all
}

func (w *world) note(h *history, raw gjson.Result) {
	data := raw.Get("data")
	e, place := event{raw.Get("type").Str, data.Get("step").Str, data.Get("status").Str}, len(h.events)
	h.events, h.messages = append(h.events, e), append(h.messages, raw.Get("message").Str)
	if _, ok := h.began[e.step]; !ok && e.kind == "workflow.step" && e.status == "started" {
		h.began[e.step] = place
	}
	switch id := data.Get("approvalId").Str; {
	case e.settles():
		h.outcome[e.step] = e.status
	case e.kind == "approval.requested":
		h.questions = append(h.questions, &question{id: id, kind: data.Get("reason").Str, step: e.step, asked: raw.Get("createdAt").Time(), pass: int(data.Get("pass").Int()), opened: place})
	case e.kind == "approval.voted", e.kind == "approval.timer_elapsed" && e.step == "" && !data.Get("choice").Exists():
		// The question stays open.
	case strings.HasPrefix(e.kind, "approval."):
		q := h.question(id)
		if q == nil || !q.closed.IsZero() {
			w.fail(settlesOnce, "run %s closes a question that is not open: %s", h.id, raw.Raw)
			return
		}
		q.closed, q.place, q.choice, q.expired = raw.Get("createdAt").Time(), place, data.Get("choice").Str, e.kind == "approval.timer_elapsed"
		h.events[place].status = q.choice
	}
}

func (h *history) question(id string) *question {
	for _, q := range h.questions {
		if q.id == id {
			return q
		}
	}
	return nil
}

// gateOf returns what the run asked at a step's gate, or at its hold if the name is empty. It is nil if it did not ask.
func (h *history) gateOf(stepName string) *question {
	for _, q := range h.questions {
		if q.step == stepName && q.kind != "escalation" {
			return q
		}
	}
	return nil
}

// decision is gateOf for a question that was answered.
func (h *history) decision(stepName string) *question {
	if q := h.gateOf(stepName); q != nil && q.choice != "" {
		return q
	}
	return nil
}

// escalated counts the lost attempts at a step that a person answered with the choice.
func (h *history) escalated(s *step, choice string) (n int) {
	for _, q := range h.questions {
		if q.step == s.name && q.kind == "escalation" && q.choice == choice {
			n++
		}
	}
	return n
}

// completed reports whether the run did the step to its end. One whose gate shows its output is done, whatever the answer.
func (h *history) completed(s *step) bool {
	return h.outcome[s.name] == "completed" || s.gate != nil && !s.gate.first && slices.Contains(h.events, event{"workflow.step", s.name, "gated"})
}

func (h *history) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "run %s, %s, retry of %q", h.id, h.status, h.view.Get("rerunOf").Str)
	for i, message := range h.messages {
		fmt.Fprintf(&b, "\n%4d %s", i, message)
	}
	return b.String()
}
