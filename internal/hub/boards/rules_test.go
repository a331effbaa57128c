package boards_test

import "testing"

const shippedByHand = `"project":"ops","lanes":[
	{"id":"review","label":"Review","statuses":["review"],"transitions":[{"to":"done","allow":{"manual":true}}]},
	{"id":"done","label":"Done","statuses":["shipped"]}]`

func TestOnlyAPersonMakesAManualMove(t *testing.T) {
	h := newHub(t)
	h.call("create_board", `"slug":"b","title":"B",`+shippedByHand).want("board.slug=b")
	item := h.item(`,"project":"ops","status":"review"`)
	agent := h
	for name, scopes := range map[string][]string{"default": nil, "machine": {"api", "runner"}} {
		agent.token = h.Mint(t, name, scopes...)
		agent.call("update_factory_item", `"workItemId":%q,"status":"shipped","actorRole":"human"`, item).want("code=move_forbidden")
	}
	agent.call("update_factory_item", `"workItemId":%q,"project":"misc"`, item).want("workItem.project=misc")
	agent.move(item, "shipped").want("workItem.status=shipped")
	agent.call("update_factory_item", `"workItemId":%q,"project":"ops"`, item).want("code=move_forbidden")
	h.move(h.item(`,"project":"ops","status":"review"`), "shipped").want("workItem.status=shipped")
}

func TestOnlyAPersonLoosensABoard(t *testing.T) {
	h := newHub(t)
	h.call("create_board", `"slug":"b","title":"B",`+shippedByHand).want("board.slug=b")
	agent := h.as("mcp")
	const open = `"lanes":[{"id":"all","label":"All","statuses":["review","shipped"]}]`
	agent.call("update_board", `"boardSlug":"b",`+open).want("status=403")
	agent.call("update_board", `"boardSlug":"b","project":"misc"`).want("status=403")
	agent.call("import_board_definition", `"definition":{"slug":"b","title":"B",`+open+`}`).want("status=403")
	agent.call("update_board", `"boardSlug":"b","title":"Renamed",`+shippedByHand).want("board.title=Renamed")
	h.call("update_board", `"boardSlug":"b",`+open).want("board.lanes.#=1")
}

func TestAnAgentCreatesNoItemPastAGuard(t *testing.T) {
	h := newHub(t)
	h.call("create_board", `"slug":"b","title":"B"`).want("board.slug=b")
	agent := h.as("mcp")
	agent.call("create_factory_item", `"title":"Work","status":"shipped"`).want("code=move_forbidden")
	agent.item(`,"status":"ready"`)
}
