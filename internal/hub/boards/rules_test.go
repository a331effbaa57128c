package boards_test

import (
	"testing"
)

const shippedByHand = `"project":"ops","lanes":[
	{"id":"review","label":"Review","statuses":["review"],"transitions":[{"to":"done","allow":{"manual":true}}]},
	{"id":"done","label":"Done","statuses":["shipped"]}]`

func TestOnlyAPersonMakesAManualMove(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"b","title":"B",`+shippedByHand).Want("board.slug=b")
	item := h.item(`,"project":"ops","status":"review"`)
	agent := h
	for name, scopes := range map[string][]string{"default": nil, "machine": {"api", "runner"}} {
		agent.Hub = h.As(h.Mint(t, name, scopes...))
		agent.Do(t, "update_factory_item", `"workItemId":%q,"status":"shipped","actorRole":"human"`, item).Want("code=move_forbidden")
	}
	agent.Do(t, "update_factory_item", `"workItemId":%q,"project":"misc"`, item).Want("workItem.project=misc")
	agent.move(item, "shipped").Want("workItem.status=shipped")
	agent.Do(t, "update_factory_item", `"workItemId":%q,"project":"ops"`, item).Want("code=move_forbidden")
	h.move(h.item(`,"project":"ops","status":"review"`), "shipped").Want("workItem.status=shipped")
}

func TestOnlyAPersonLoosensABoard(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"b","title":"B",`+shippedByHand).Want("board.slug=b")
	agent := h.as("mcp")
	const open = `"lanes":[{"id":"all","label":"All","statuses":["review","shipped"]}]`
	agent.Do(t, "update_board", `"boardSlug":"b",`+open).Want("status=403")
	agent.Do(t, "update_board", `"boardSlug":"b","project":"misc"`).Want("status=403")
	agent.Do(t, "import_board_definition", `"definition":{"slug":"b","title":"B",`+open+`}`).Want("status=403")
	agent.Do(t, "update_board", `"boardSlug":"b","title":"Renamed",`+shippedByHand).Want("board.title=Renamed")
	h.Do(t, "update_board", `"boardSlug":"b",`+open).Want("board.lanes.#=1")
}

func TestAnAgentCreatesNoItemPastAGuard(t *testing.T) {
	h := newHub(t)
	h.Do(t, "create_board", `"slug":"b","title":"B"`).Want("board.slug=b")
	agent := h.as("mcp")
	agent.Do(t, "create_factory_item", `"title":"Work","status":"shipped"`).Want("code=move_forbidden")
	agent.item(`,"status":"ready"`)
}
