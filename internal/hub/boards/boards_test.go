package boards_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestBoardRecords(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"all","title":"All","isDefault":true`).Want("board.lanes.#=7", "board.isDefault=true")
	h.Do(t, "create_board", `"slug":"site","title":"Site","project":"site"`)
	h.try("create_board", `"slug":"site","title":"Again"`).Refused("already")
	h.try("create_board", `"slug":"a/b","title":"Bad"`).Refused("lower-case")
	h.Do(t, "update_board", `"slug":"site","isDefault":true`).Want("board.title=Site", "board.project=site")
	h.Do(t, "list_boards", "").Want("boards.#.isDefault=[false,true]")
	h.item(`,"project":"site","status":"blocked"`)
	h.item(`,"project":"site","status":"archived"`)
	h.item("")
	h.Do(t, "get_board", `"slug":"all"`).Want("lanes.#.count=[1,0,0,0,1,0,0]", "workItems.#=2")
	h.Do(t, "get_board", `"slug":"site","includeArchived":true`).Want("lanes.#.count=[0,0,0,0,1,0,0]", "workItems.#=2")

	const a = `{"id":"a","label":"A","statuses":["intake"]`
	for lanes, problem := range map[string]string{
		a + `},` + a + `}`: "Two lanes",
		a + `},{"id":"b","label":"B","statuses":["intake"]}`:                                      "List it once",
		a + `,"transitions":[{"to":"a"}]}`:                                                        "another lane",
		a + `,"transitions":[{"to":"z"}]}`:                                                        "another lane",
		a + `,"guard":{"allowFromStatuses":["nope"]}}`:                                            "not one of",
		a + `,"trigger":{"mode":"auto"}}`:                                                         "no workflow",
		a + `,"trigger":{"workflow":"note","input":{"x":"` + strings.Repeat("x", 25<<10) + `"}}}`: "24 KiB",
	} {
		h.try("update_board", `"slug":"site","lanes":[%s]`, lanes).Refused(problem)
	}
}

func TestChangingTheProjectDodgesNoGuard(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"site","title":"Site","project":"site"`)
	inside, outside := h.item(`,"project":"site"`), h.item("")
	for item, project := range map[string]string{inside: "other", outside: "site"} {
		change := fmt.Sprintf(`"status":"shipped","project":%q,"owner":"ops"`, project)
		status, got := h.REST(t, h.Token, "PATCH", "/api/work-items/"+item, "{"+change+"}")
		if status != http.StatusConflict || got.Get("board").Str != "site" {
			t.Errorf("to project %s: %d %s", project, status, got.Raw)
		}
		h.Do(t, "preview_factory_item_status_move", `"id":%q,"status":"shipped","project":%q`, item, project).Want("ok=false")
		h.get(item).Want("workItem.status=intake", "workItem.owner=")
	}
	h.move(outside, "shipped").Want("workItem.status=shipped")
	for _, status := range []string{"review", "shipped", "accepted"} {
		h.move(inside, status).Want("workItem.status=" + status)
	}
}

const ruled = `"lanes":[
	{"id":"doing","label":"Doing","statuses":["running"],"transitions":[{"to":"review","allow":%s}]},
	{"id":"review","label":"Review","statuses":["review"]}]`

func TestWhoMayMakeATransition(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"b","title":"B"`)
	person, agent, runner := h.as("approvals"), h.as("mcp"), h.as("runner")
	byRun := fmt.Sprintf(`,"runId":%q`, h.run("note", ""))
	for _, c := range []struct {
		allow string
		by    hub
		claim string
		ok    bool
	}{
		{`{}`, person, "", true},
		{`{}`, h, "", true},
		{`{}`, agent, "", false},
		{`{}`, agent, `,"actorRole":"human"`, false},
		{`{}`, runner, `,"actorRole":"manual"`, false},
		{`{"manual":false}`, person, "", false},
		{`{"actors":["mcp"]}`, agent, "", true},
		{`{"actors":["mcp"]}`, person, "", false},
		{`{"actorRoles":["runner"]}`, runner, "", true},
		{`{"actorRoles":["runner"]}`, h, "", false},
		{`{"workflows":["note"]}`, h, byRun, true},
		{`{"workflows":["note"]}`, person, byRun, false},
		{`{"runOrigins":["schedule"]}`, h, byRun, false},
		{`{"runOrigins":["schedule"]}`, h, `,"runOrigin":"schedule"`, true},
	} {
		h.Do(t, "update_board", `"slug":"b",`+ruled, c.allow)
		if got := c.by.Do(t, "check_board_transition", `"slug":"b","fromStatus":"running","toStatus":"review"%s`, c.claim); got.Get("ok").Raw != fmt.Sprint(c.ok) {
			t.Errorf("allow %s, claim %s: %s", c.allow, c.claim, got.Raw)
		}
	}
	h.Do(t, "check_board_transition", `"slug":"b","fromStatus":"review","toStatus":"running"`).Want("ok=true", "unrestricted=true")
	h.Do(t, "describe_board_transitions", `"slug":"b"`).Want("transitions.0.from=doing", "transitions.0.to=review", "transitions.0.allow.manual=false")
}

func TestBoardsRuleRunsWithoutFailingThem(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"b","title":"B",`+ruled, `{"workflows":["instant"]}`)
	item := h.item("")
	h.answer(h.run("note", item))
	h.get(item).Want("runs.0.status=succeeded", "workItem.status=running", "events.0.type=work_item.move_refused")
	h.run("instant", item)
	h.get(item).Want("workItem.status=review")
}

func TestTheExampleImportsAndExports(t *testing.T) {
	h := newHub(t)
	agent := h.as("mcp")
	definition := h.Do(t, "get_example_board_definition", `"slug":"runyard-development-factory"`).Get("definition").Raw
	agent.Do(t, "validate_board_definition", `"definition":%s`, definition).Want("valid=true", "preview.action=created", "warnings=")
	h.Do(t, "list_board_definitions", "").Want("definitions.#=0", "examples.0.slug=software-delivery")
	for _, want := range []int{http.StatusCreated, http.StatusOK} {
		if status, got := h.REST(t, agent.Token, "POST", "/api/board-definitions/import", `{"definition":`+definition+`}`); status != want {
			t.Fatalf("got %d %s", status, got.Raw)
		}
	}
	h.Do(t, "export_board_definition", `"slug":"software-delivery"`).Want("definition=" + definition)
	agent.Do(t, "import_board_definition", `"slug":"copy","definition":%s`, definition).Want("action=created", "board.slug=copy")
	h.try("validate_board_definition", `"definition":%s`, jsonx.Set(jsonx.Raw(definition), "version", jsonx.Raw("2"))).Refused("version")

	item := h.item(`,"status":"triaged"`)
	agent.Do(t, "preview_factory_item_status_move", `"id":%q,"status":"ready"`, item).Want("ok=false", "boards.#=2", "boards.0.trigger=")
	h.Do(t, "preview_factory_item_status_move", `"id":%q,"status":"ready"`, item).Want("ok=true", "boards.0.trigger.workflow=build-change")
	agent.move(item, "ready").Refused("A person picks")
	h.move(item, "ready").Want("workItem.status=ready", "workItem.runs.total=0")
}

func TestImportReconcilesSchedules(t *testing.T) {
	h := newHub(t)
	const definition = `"definition":{"slug":"b","title":%q,"schedules":[%s]}`
	daily := func(prefix string, n int) string {
		var all []string
		for i := range n {
			all = append(all, fmt.Sprintf(`{"slug":"%s%d","workflow":"note","cron":"@daily"}`, prefix, i))
		}
		return strings.Join(all, ",")
	}
	writer := h.as("api")
	writer.Do(t, "validate_board_definition", definition, "B", daily("a", 1)).Want("valid=true", "preview.needsAdmin=true")
	writer.try("import_board_definition", definition, "B", daily("a", 1)).Refused("admin")
	writer.Do(t, "import_board_definition", definition, "B", "").Want("action=created")
	h.Do(t, "list_schedules", "").Want("schedules.#=0")

	id := h.Do(t, "import_board_definition", definition, "B", `{"slug":"a0","workflow":"note","cron":"@hourly","timezone":"Asia/Tokyo"},`+daily("b", 1)).
		Want("schedules.0.schedule.name=board:b:a0").Get("schedules.0.schedule.id").Str
	h.Do(t, "import_board_definition", definition, "B", daily("a", 2)).
		Want(`schedules.#.action=["updated","created","removed"]`, "schedules.0.schedule.id="+id, "schedules.0.schedule.timezone=UTC")

	writer.try("import_board_definition", definition, "Lost", "").Refused("admin")
	for schedules, problem := range map[string]string{
		daily("c", 1) + `,{"slug":"x","workflow":"none","cron":"@daily"}`: `none`,
		daily("c", 1) + "," + daily("c", 1):                               "Two schedules",
		`{"slug":"x","workflow":"note","cron":"@daily","laneId":"none"}`:  "does not have",
		daily("c", 16): "at most 15",
	} {
		h.try("validate_board_definition", definition, "Lost", schedules).Refused(problem)
		h.try("import_board_definition", definition, "Lost", schedules).Refused(problem)
	}
	exported := h.Do(t, "export_board_definition", `"slug":"b"`).Want("definition.title=B").Get("definition").Raw
	writer.Do(t, "import_board_definition", `"definition":%s`, exported).Want("action=updated", "warnings.#=1")
	h.Do(t, "list_schedules", "").Want("schedules.#=2")

	h.Do(t, "import_board_definition", definition, "B", daily("d", 15))
	h.Do(t, "import_board_definition", `"idempotencyKey":"k",`+definition, "B", daily("e", 15)).Want("schedules.#=30")
	h.Do(t, "import_board_definition", definition, "B", "").Want("schedules.#=15")
	h.Do(t, "list_schedules", "").Want("schedules.#=0")
}
