package simulation

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// approvers are the people who decide, and the callers who only try to.
type approvers struct{ votes []*vote }

// vote is recorded when it is sent, as it may count although no reply comes.
type vote struct {
	question, choice string
	ticket           string
	by               caller
	sent             int
	acknowledged     bool
}

// decide has people answer an open question. After the storm they agree.
func (w *world) decide(run string, question gjson.Result) {
	id, terms := question.Get("gate_id").Str, w.plan.terms(question.Get("kind").Str, question.Get("step_name").Str)
	if terms == nil {
		w.fail(goAhead, "run %s asks what its workflow does not: %s", run, question.Raw)
		return
	}
	choice := pick(w.rng, terms.choices()...)
	if terms.yes != nil && w.rng.IntN(10+len(w.plan.steps)) > 5 {
		choice = pick(w.rng, terms.yes...)
	}
	if slices.Equal(terms.no, reworkMenu.no) && w.plan.isFlow() && w.oneIn(3) {
		choice = "request_changes"
	}
	if w.faultRate > 0 {
		for range 1 + w.rng.IntN(terms.quorum) {
			w.vote(run, id, terms, choice, caller{})
		}
		return
	}
	for _, person := range callersWho(terms.admits)[:terms.votesFor(choice)] {
		w.vote(run, id, terms, choice, person)
	}
}

func (w *world) vote(run, id string, terms *gate, choice string, by caller) {
	req := &request{tool: "submit_human_response", args: object{"run_id": run, "gate_id": id, "choice": choice}, by: by}
	switch hubs := (object{"approvalId": id, "comment": w.remark()}); {
	case w.oneIn(2):
	case terms.goesAhead(choice):
		req.tool, req.args, hubs["choice"] = "approve_run", hubs, choice
	case choice == "reject":
		req.tool, req.args = "reject_run", hubs
	case choice == "request_changes":
		req.tool, req.args = "request_changes_run", hubs
	case terms != escalation && terms.votesFor(choice) == 1 && w.oneIn(4):
		req.tool, req.args, choice = "reject_run", hubs, "reject" // Whether or not the gate offers it.
	}
	v := &vote{question: id, choice: choice, sent: w.moment()}
	if terms.form && terms.goesAhead(choice) {
		v.ticket = fmt.Sprint("ticket ", v.sent)
		req.args["values"] = object{"ticket": v.ticket}
	}
	req.heard = func(gjson.Result) { v.acknowledged = true }
	w.submit(req, terms.admits)
	v.by, w.approvers.votes = req.by, append(w.approvers.votes, v)
}
