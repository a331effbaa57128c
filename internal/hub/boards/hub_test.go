package boards_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	note = `
id: note
name: Note
version: 1
steps:
  write: {description: Write., execution: agent}
`
	instant = `
id: instant
name: Instant
version: 1
steps:
  pass: {description: Pass., execution: auto}
`
	doomed = `
id: doomed
name: Doomed
version: 1
steps:
  write: {description: Write., execution: agent}
  check: {description: Check., execution: guard, depends_on: [write], abort_unless: "write.ok == true"}
`
)

// hub is a server in which nothing happens until the test says so.
type hub struct {
	*testkit.Hub
	t *testing.T
}

func newHub(t *testing.T, opts ...testkit.Option) hub {
	t.Helper()
	t.Parallel()
	h := hub{testkit.New(t, append(opts, testkit.WithSystemClock())...), t}
	for _, source := range []string{note, instant, doomed} {
		h.Register(t, source)
	}
	return h
}

// as returns the hub as a new token with one scope sees it. The token is named after the scope.
func (h hub) as(scope string) hub {
	h.Hub = h.As(h.Mint(h.t, scope, scope))
	return h
}

// try is Do for arguments that may break the schema, which it reports like any refusal.
func (h hub) try(tool, members string, values ...any) testkit.Reply {
	got, err := h.Try(h.t, tool, members, values...)
	if err != nil {
		return testkit.JSON(h.t, jsonx.Set(nil, "error", jsonx.Must(err.Error())))
	}
	return got
}

func (h hub) item(members string) string {
	h.t.Helper()
	return h.Do(h.t, "create_factory_item", `"title":"Work"%s`, members).Want("workItem.title=Work").Get("workItem.id").Str
}

func (h hub) get(item string) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, "get_factory_item", `"workItemId":%q`, item)
}

func (h hub) move(item, status string) testkit.Reply {
	h.t.Helper()
	return h.try("update_factory_item", `"workItemId":%q,"status":%q`, item, status)
}

func (h hub) run(workflow, item string) string {
	h.t.Helper()
	return h.Do(h.t, "run_workflow", `"id":%q,"workItemId":%q`, workflow, item).Want("run.capabilitySlug="+workflow, "run.workItemId="+item).Get("run.id").Str
}

func (h hub) answer(run string) {
	h.t.Helper()
	h.Do(h.t, "execute_step", `"run_id":%q,"command":"write","params":{"ok":false}`, run)
}
