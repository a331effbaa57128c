package boards_test

import (
	"testing"
)

func TestAMoveFromAnOldStatusIsRefused(t *testing.T) {
	h := newHub(t)
	item := h.Do(t, "create_factory_item", `"title":"First","status":"review"`).Get("workItem.id").Str
	h.Do(t, "update_factory_item", `"id":%q,"title":"Second","status":"ready","expectedStatus":"intake"`, item).
		Want("status=409", "code=status_changed", "workItem.status=review", "workItem.title=First")
	for range 2 {
		h.Do(t, "update_factory_item", `"id":%q,"status":"ready","expectedStatus":"review"`, item).Want("workItem.status=ready")
	}
}
