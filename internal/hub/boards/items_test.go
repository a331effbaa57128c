package boards_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

func TestItemRecords(t *testing.T) {
	clock := testkit.NewClock()
	h := newHub(t, testkit.WithClock(clock))
	first := h.item(`,"project":"site","owner":"ops","dueAt":"2030-01-31T17:00:00Z","description":"` + strings.Repeat("é", 4000) + `"`)
	h.get(first).want("workItem.status=intake", "workItem.type=feature", "workItem.priority=normal", "workItem.requester=owner", "workItem.clipped=")
	clock.Advance(time.Second)
	second := h.item(`,"type":"bug"`)
	h.call("list_work_items", "").want("workItems.0.id="+second, "workItems.1.clipped=true")
	clock.Advance(time.Second)
	h.call("update_work_item", `"itemId":%q,"owner":"","dueAt":"","title":"Fix the footer"`, first).want("workItem.owner=", "workItem.dueAt=", "workItem.project=site")
	h.get(first).want(`events.0.data.fields=["title","owner","dueAt"]`)
	for _, filter := range []string{`"q":"FOOTER"`, `"project":"site"`, `"type":"feature"`, `"limit":1`} {
		h.call("list_factory_items", "%s", filter).want("workItems.#=1", "workItems.0.id="+first)
	}
	h.move(second, "archived")
	h.call("list_factory_items", "").want("workItems.#=1")
	h.call("list_factory_items", `"includeArchived":true`).want("workItems.#=2")
	h.call("list_factory_items", `"status":"archived"`).want("workItems.#=1", "workItems.0.id="+second)

	h.call("create_factory_item", `"title":" "`).refused("title")
	h.call("update_factory_item", `"id":%q,"dueAt":"soon"`, first).refused("not a time")
	h.move(first, "done").refused("must be one of")
	h.get("wi_none").refused("list_factory_items")
	h.call("set_secret", `"key":"KEY","value":"a stored secret"`)
	if got := h.call("update_factory_item", `"id":%q,"nextAction":"use a stored secret"`, first); strings.Contains(got.Raw, "stored secret") {
		t.Errorf("a secret was kept: %s", got.Get("workItem.nextAction"))
	}
}

func TestAnItemShowsItsLatestEvents(t *testing.T) {
	h := newHub(t)
	item := h.item("")
	for i := range 205 {
		h.call("update_factory_item", `"id":%q,"nextAction":"%d"`, item, i)
	}
	h.get(item).want("events.#=200", "events.0.seq=206", "workItem.eventCount=206", "truncated=true")
}

func TestAnItemFollowsItsRuns(t *testing.T) {
	h := newHub(t)
	item := h.item("")
	a, b := h.run("note", item), h.run("note", item)
	h.call("pause_run", `"runId":%q`, a)
	h.get(item).want("workItem.status=waiting", "workItem.runs.attention=1")
	h.call("resume_run", `"runId":%q`, a)
	h.answer(a)
	h.get(item).want("workItem.status=running", "workItem.runs.attention=0", "workItem.runs.byStatus.running=1")
	h.answer(b)
	h.get(item).want("workItem.status=review", `workItem.runs.byStatus={"succeeded":2}`, "runs.#=2", "events.0.data.runId="+b)

	failed := h.run("doomed", item)
	h.answer(failed)
	if reason := h.get(item).want("workItem.status=blocked").Get("workItem.blockedReason").Str; !strings.Contains(reason, failed) {
		t.Errorf("blockedReason is %q", reason)
	}
	h.run("instant", item)
	h.get(item).want("workItem.status=review", "workItem.blockedReason=")
	h.move(item, "shipped")
	h.run("note", item)
	h.get(item).want("workItem.status=shipped", "workItem.runs.total=5")

	h.run("note", "")
	h.call("list_runs", `"workItem":%q,"limit":2`, item).want("runs.#=2", "total=5")
	h.call("list_runs", `"workItem":%q,"workflow":"note","status":"succeeded"`, item).want("runs.#=2")
	for _, tool := range []string{"get_run_status", "get_run_handoff"} {
		h.call(tool, `"runId":%q`, a).want("workItem.id="+item, "workItem.status=shipped")
	}
}

func TestLinkingMovesARunBetweenItems(t *testing.T) {
	h := newHub(t)
	from, to := h.item(""), h.item("")
	run := h.run("note", from)
	h.answer(run)
	h.call("put_artifact", `"runId":%q,"name":"note.txt","content":"A note."`, run)
	for range 2 {
		h.call("link_work_item_run", `"id":%q,"runId":%q`, to, run).want("linked=true", "workItem.status=review", "workItem.runs.total=1")
	}
	h.get(to).want("artifacts.0.name=note.txt")
	h.get(from).want("workItem.runs.total=0", "runs.#=0", "events.0.type=work_item.run_unlinked")
	h.call("link_factory_item_run", `"id":"wi_none","runId":%q`, run).refused("no work item")
	h.call("unlink_factory_item_run", `"id":%q,"runId":%q`, from, run).refused("not linked")
	h.call("unlink_factory_item_run", `"id":%q,"runId":%q`, to, run).want("linked=false", "workItem.runs.total=0")
	h.call("get_run_status", `"runId":%q`, run).want("run.workItemId=", "workItem=", "events.@reverse.0.type=run.unlinked")
}

func TestDraftsRerunsAndRetriesCarryTheItem(t *testing.T) {
	h := newHub(t)
	item := h.item("")
	draft := h.call("create_run_draft", `"id":"doomed","factoryItemId":%q`, item).Get("draft.id").Str
	run := h.call("submit_run_draft", `"id":%q`, draft).want("run.workItemId=" + item).Get("run.id").Str
	h.answer(run)
	h.call("retry_run", `"runId":%q,"fromStep":"write"`, run).want("run.workItemId=" + item)
	again := h.call("rerun_workflow_run", `"runId":%q`, run).want("run.workItemId=" + item).Get("run.id").Str

	h.call("delete_factory_item", `"id":%q`, item).want("deleted=true")
	h.answer(again)
	h.call("get_run_status", `"runId":%q`, again).want("run.status=blocked_by_gate", "workItem=")
	h.call("rerun_workflow_run", `"runId":%q`, again).want("run.status=running", "run.workItemId=")
	h.get(item).refused("no work item")
	status, got := h.REST(t, h.token, "POST", "/api/workflows/note/run", fmt.Sprintf(`{"workItemId":%q}`, item), "Idempotency-Key", "k")
	if status != http.StatusBadRequest || got.Get("code").Str != "work_item_not_found" {
		t.Errorf("got %d %s", status, got.Raw)
	}
}

// overtaking runs a rival just before the next commit that writes an item.
type overtaking struct {
	store.Backend
	rival atomic.Pointer[func()]
}

func (o *overtaking) Commit(ctx context.Context, writes []store.Write) error {
	if slices.ContainsFunc(writes, func(w store.Write) bool { return strings.HasPrefix(w.Item.PK, "item#") }) {
		if rival := o.rival.Swap(nil); rival != nil {
			(*rival)()
		}
	}
	return o.Backend.Commit(ctx, writes)
}

func TestRacingWritersLoseNothing(t *testing.T) {
	o := new(overtaking)
	h := newHub(t, testkit.WithBackend(func(b store.Backend) store.Backend {
		o.Backend = b
		return o
	}))
	overtake := func(tool, args string, values ...any) {
		o.rival.Store(new(func() {
			if got, err := h.Try(t.Context(), h.token, tool, fmt.Sprintf(args, values...)); err != nil || got.Get("error").Exists() {
				t.Errorf("%s: %v %s", tool, err, got.Raw)
			}
		}))
	}
	item := h.item("")
	overtake("update_factory_item", `{"id":%q,"owner":"ops"}`, item)
	h.call("update_factory_item", `"id":%q,"priority":"high"`, item).want("workItem.owner=ops", "workItem.priority=high", "workItem.eventCount=3")

	overtake("update_factory_item", `{"id":%q,"nextAction":"Read it"}`, item)
	run := h.run("note", item)
	h.get(item).want("workItem.nextAction=Read it", "workItem.status=running", "workItem.runs.total=1")

	overtake("execute_step", `{"run_id":%q,"command":"write","params":{}}`, run)
	h.call("update_factory_item", `"id":%q,"type":"bug"`, item).want("workItem.type=bug", "workItem.status=review", "workItem.runs.byStatus.succeeded=1")

	h.move(item, "ready")
	overtake("create_board", `{"slug":"late","title":"Late"}`)
	h.move(item, "shipped").refused("Board late")
}
