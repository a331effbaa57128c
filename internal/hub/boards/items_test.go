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
	h.get(first).Want("workItem.status=intake", "workItem.type=feature", "workItem.priority=normal", "workItem.requester=owner", "workItem.clipped=")
	clock.Advance(time.Second)
	second := h.item(`,"type":"bug"`)
	h.Do(t, "list_work_items", "").Want("workItems.0.id="+second, "workItems.1.clipped=true")
	clock.Advance(time.Second)
	h.Do(t, "update_work_item", `"itemId":%q,"owner":"","dueAt":"","title":"Fix the footer"`, first).Want("workItem.owner=", "workItem.dueAt=", "workItem.project=site")
	h.get(first).Want(`events.0.data.fields=["title","owner","dueAt"]`)
	for _, filter := range []string{`"q":"FOOTER"`, `"project":"site"`, `"type":"feature"`, `"limit":1`} {
		h.Do(t, "list_factory_items", "%s", filter).Want("workItems.#=1", "workItems.0.id="+first)
	}
	h.move(second, "archived")
	h.Do(t, "list_factory_items", "").Want("workItems.#=1")
	h.Do(t, "list_factory_items", `"includeArchived":true`).Want("workItems.#=2")
	h.Do(t, "list_factory_items", `"status":"archived"`).Want("workItems.#=1", "workItems.0.id="+second)

	h.try("create_factory_item", `"title":" "`).Refused("title")
	h.try("update_factory_item", `"id":%q,"dueAt":"soon"`, first).Refused("not a time")
	h.move(first, "done").Refused("must be one of")
	h.get("wi_none").Refused("list_factory_items")
	h.Do(t, "set_secret", `"key":"KEY","value":"a stored secret"`)
	if got := h.Do(t, "update_factory_item", `"id":%q,"nextAction":"use a stored secret"`, first); strings.Contains(got.Raw, "stored secret") {
		t.Errorf("a secret was kept: %s", got.Get("workItem.nextAction"))
	}
}

func TestAnItemShowsItsLatestEvents(t *testing.T) {
	h := newHub(t)
	item := h.item("")
	for i := range 205 {
		h.Do(t, "update_factory_item", `"id":%q,"nextAction":"%d"`, item, i)
	}
	h.get(item).Want("events.#=200", "events.0.seq=206", "workItem.eventCount=206", "truncated=true")
}

func TestAnItemFollowsItsRuns(t *testing.T) {
	h := newHub(t)
	item := h.item("")
	a, b := h.run("note", item), h.run("note", item)
	h.Do(t, "pause_run", `"runId":%q`, a)
	h.get(item).Want("workItem.status=waiting", "workItem.runs.attention=1")
	h.Do(t, "resume_run", `"runId":%q`, a)
	h.answer(a)
	h.get(item).Want("workItem.status=running", "workItem.runs.attention=0", "workItem.runs.byStatus.running=1")
	h.answer(b)
	h.get(item).Want("workItem.status=review", `workItem.runs.byStatus={"succeeded":2}`, "runs.#=2", "events.0.data.runId="+b)

	failed := h.run("doomed", item)
	h.answer(failed)
	if reason := h.get(item).Want("workItem.status=blocked").Get("workItem.blockedReason").Str; !strings.Contains(reason, failed) {
		t.Errorf("blockedReason is %q", reason)
	}
	h.run("instant", item)
	h.get(item).Want("workItem.status=review", "workItem.blockedReason=")
	h.move(item, "shipped")
	h.run("note", item)
	h.get(item).Want("workItem.status=shipped", "workItem.runs.total=5")

	h.run("note", "")
	h.Do(t, "list_runs", `"workItem":%q,"limit":2`, item).Want("runs.#=2", "total=5")
	h.Do(t, "list_runs", `"workItem":%q,"workflow":"note","status":"succeeded"`, item).Want("runs.#=2")
	for _, tool := range []string{"get_run_status", "get_run_handoff"} {
		h.Do(t, tool, `"runId":%q`, a).Want("workItem.id="+item, "workItem.status=shipped")
	}
}

func TestLinkingMovesARunBetweenItems(t *testing.T) {
	h := newHub(t)
	from, to := h.item(""), h.item("")
	run := h.run("note", from)
	h.answer(run)
	h.Do(t, "put_artifact", `"runId":%q,"name":"note.txt","content":"A note."`, run)
	for range 2 {
		h.Do(t, "link_work_item_run", `"id":%q,"runId":%q`, to, run).Want("linked=true", "workItem.status=review", "workItem.runs.total=1")
	}
	h.get(to).Want("artifacts.0.name=note.txt")
	h.get(from).Want("workItem.runs.total=0", "runs.#=0", "events.0.type=work_item.run_unlinked")
	h.try("link_factory_item_run", `"id":"wi_none","runId":%q`, run).Refused("no work item")
	h.try("unlink_factory_item_run", `"id":%q,"runId":%q`, from, run).Refused("not linked")
	h.Do(t, "unlink_factory_item_run", `"id":%q,"runId":%q`, to, run).Want("linked=false", "workItem.runs.total=0")
	h.Do(t, "get_run_status", `"runId":%q`, run).Want("run.workItemId=", "workItem=", "events.@reverse.0.type=run.unlinked")
}

func TestDraftsRerunsAndRetriesCarryTheItem(t *testing.T) {
	h := newHub(t)
	item := h.item("")
	draft := h.Do(t, "create_run_draft", `"id":"doomed","factoryItemId":%q`, item).Get("draft.id").Str
	run := h.Do(t, "submit_run_draft", `"id":%q`, draft).Want("run.workItemId=" + item).Get("run.id").Str
	h.answer(run)
	h.Do(t, "retry_run", `"runId":%q,"fromStep":"write"`, run).Want("run.workItemId=" + item)
	again := h.Do(t, "rerun_workflow_run", `"runId":%q`, run).Want("run.workItemId=" + item).Get("run.id").Str

	h.Do(t, "delete_factory_item", `"id":%q`, item).Want("deleted=true")
	h.answer(again)
	h.Do(t, "get_run_status", `"runId":%q`, again).Want("run.status=blocked_by_gate", "workItem=")
	h.Do(t, "rerun_workflow_run", `"runId":%q`, again).Want("run.status=running", "run.workItemId=")
	h.get(item).Refused("no work item")
	status, got := h.REST(t, h.Token, "POST", "/api/workflows/note/run", fmt.Sprintf(`{"workItemId":%q}`, item), "Idempotency-Key", "k")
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
			if got, err := h.Try(t, tool, args, values...); err != nil || got.Get("error").Exists() {
				t.Errorf("%s: %v %s", tool, err, got.Raw)
			}
		}))
	}
	item := h.item("")
	overtake("update_factory_item", `{"id":%q,"owner":"ops"}`, item)
	h.Do(t, "update_factory_item", `"id":%q,"priority":"high"`, item).Want("workItem.owner=ops", "workItem.priority=high", "workItem.eventCount=3")

	overtake("update_factory_item", `{"id":%q,"nextAction":"Read it"}`, item)
	run := h.run("note", item)
	h.get(item).Want("workItem.nextAction=Read it", "workItem.status=running", "workItem.runs.total=1")

	overtake("execute_step", `{"run_id":%q,"command":"write","params":{}}`, run)
	h.Do(t, "update_factory_item", `"id":%q,"type":"bug"`, item).Want("workItem.type=bug", "workItem.status=review", "workItem.runs.byStatus.succeeded=1")

	h.move(item, "ready")
	overtake("create_board", `{"slug":"late","title":"Late"}`)
	h.move(item, "shipped").Refused("Board late")
}
