package control_test

import (
	"testing"
	"time"
)

func TestADraftGathersInputAndStartsOneRun(t *testing.T) {
	h := newHub(t, strict)
	h.REST(t, h.token, "POST", "/api/runners/register", `{"name":"far","tags":["remote"],"agent":true}`)
	draft := `"draftId":` + h.call("create_run_draft", `"id":"w","input":{"repo":"r","extra":1},"executionMode":"remote"`).want("draft.status=needs_input").Get("draft.id").Raw
	h.call("submit_run_draft", draft).want("status=422", "negotiation.questions.#=2")
	h.call("update_run_draft", draft+`,"input":{"count":2,"extra":null}`).
		want("draft.status=ready", `draft.input={"repo":"r","count":2}`, "draft.options.executionMode=remote")
	run := h.call("submit_run_draft", draft+`,"idempotencyKey":"k"`).want("draft.status=submitted", "run.input.count=2", "run.execution.mode=remote").Get("run.id").Str
	h.call("submit_run_draft", draft+`,"idempotencyKey":"k"`).want("run.id=" + run)
	for _, tool := range []string{"submit_run_draft", "update_run_draft", "discard_run_draft"} {
		h.call(tool, draft).want("status=409", "draft.runId="+run)
	}
	h.wantRuns(1)
}

func TestDraftsAreListedFilteredAndDiscarded(t *testing.T) {
	h := newHub(t, strict)
	h.call("create_run_draft", `"id":"none"`).want("status=404")
	h.call("get_run_draft", `"id":"none"`).want("status=404")
	first := h.call("create_run_draft", good).Get("draft.id").Raw
	h.clock.Advance(time.Second)
	blocked := h.call("create_run_draft", good+`,"budget":{"x":1}`).Get("draft.id").Raw
	h.call("submit_run_draft", `"id":`+blocked).want("status=409", "negotiation.blockers.0.code=budget_invalid")
	h.clock.Advance(time.Second)
	h.call("discard_run_draft", `"id":`+first)
	h.call("list_run_drafts", "").want(`drafts.#.status=["discarded","blocked"]`)
	h.call("list_run_drafts", `"status":"blocked","workflow":"w"`).want("drafts.#.id=[" + blocked + "]")
	h.call("update_run_draft", `"id":`+blocked+`,"budget":{}`).want("draft.status=ready")
}
