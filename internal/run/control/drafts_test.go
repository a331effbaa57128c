package control_test

import (
	"testing"
	"time"
)

func TestADraftGathersInputAndStartsOneRun(t *testing.T) {
	h := newHub(t, strict)
	h.REST(t, h.Token, "POST", "/api/runners/register", `{"name":"far","tags":["remote"],"agent":true}`)
	draft := `"draftId":` + h.Do(t, "create_run_draft", `"id":"w","input":{"repo":"r","extra":1},"executionMode":"remote"`).Want("draft.status=needs_input").Get("draft.id").Raw
	h.Do(t, "submit_run_draft", draft).Want("status=422", "negotiation.questions.#=2")
	h.Do(t, "update_run_draft", draft+`,"input":{"count":2,"extra":null}`).
		Want("draft.status=ready", `draft.input={"repo":"r","count":2}`, "draft.options.executionMode=remote")
	run := h.Do(t, "submit_run_draft", draft+`,"idempotencyKey":"k"`).Want("draft.status=submitted", "run.input.count=2", "run.execution.mode=remote").Get("run.id").Str
	h.Do(t, "submit_run_draft", draft+`,"idempotencyKey":"k"`).Want("run.id=" + run)
	for _, tool := range []string{"submit_run_draft", "update_run_draft", "discard_run_draft"} {
		h.Do(t, tool, draft).Want("status=409", "draft.runId="+run)
	}
	h.wantRuns(1)
}

func TestDraftsAreListedFilteredAndDiscarded(t *testing.T) {
	h := newHub(t, strict)
	h.Do(t, "create_run_draft", `"id":"none"`).Want("status=404")
	h.Do(t, "get_run_draft", `"id":"none"`).Want("status=404")
	first := h.Do(t, "create_run_draft", good).Get("draft.id").Raw
	h.Clock.Advance(time.Second)
	blocked := h.Do(t, "create_run_draft", good+`,"budget":{"x":1}`).Get("draft.id").Raw
	h.Do(t, "submit_run_draft", `"id":`+blocked).Want("status=409", "negotiation.blockers.0.code=budget_invalid")
	h.Clock.Advance(time.Second)
	h.Do(t, "discard_run_draft", `"id":`+first)
	h.Do(t, "list_run_drafts", "").Want(`drafts.#.status=["discarded","blocked"]`)
	h.Do(t, "list_run_drafts", `"status":"blocked","workflow":"w"`).Want("drafts.#.id=[" + blocked + "]")
	h.Do(t, "update_run_draft", `"id":`+blocked+`,"budget":{}`).Want("draft.status=ready")
}
