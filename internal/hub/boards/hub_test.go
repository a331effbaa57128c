package boards_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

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
	t     *testing.T
	token string
}

func newHub(t *testing.T, opts ...testkit.Option) hub {
	t.Helper()
	t.Parallel()
	h := hub{testkit.Start(t, append(opts, testkit.WithoutWorker(), testkit.WithManualScheduler())...), t, testkit.OwnerToken}
	for _, source := range []string{note, instant, doomed} {
		h.Register(t, source)
	}
	return h
}

// as returns the hub as a new token with one scope sees it. The token is named after the scope.
func (h hub) as(scope string) hub {
	h.token = h.Mint(h.t, scope, scope)
	return h
}

// call takes the members of the arguments as a format, and adds a key if the tool needs one.
func (h hub) call(tool, members string, values ...any) reply {
	h.t.Helper()
	args := jsonx.Raw("{" + fmt.Sprintf(members, values...) + "}")
	if h.Registry.Lookup(tool).NeedsKey {
		args = jsonx.Set(args, "idempotencyKey", jsonx.Must(rand.Text()))
	}
	got, err := h.Try(h.t.Context(), h.token, tool, args)
	if err != nil {
		// Arguments that break the schema are a JSON-RPC error, which tests check like any refusal.
		got = gjson.ParseBytes(jsonx.Set(nil, "error", jsonx.Must(err.Error())))
	}
	return reply{got, h.t}
}

func (h hub) item(members string) string {
	h.t.Helper()
	return h.call("create_factory_item", `"title":"Work"%s`, members).want("workItem.title=Work").Get("workItem.id").Str
}

func (h hub) get(item string) reply {
	h.t.Helper()
	return h.call("get_factory_item", `"workItemId":%q`, item)
}

func (h hub) move(item, status string) reply {
	h.t.Helper()
	return h.call("update_factory_item", `"workItemId":%q,"status":%q`, item, status)
}

func (h hub) run(workflow, item string) string {
	h.t.Helper()
	return h.call("run_workflow", `"id":%q,"workItemId":%q`, workflow, item).want("run.capabilitySlug="+workflow, "run.workItemId="+item).Get("run.id").Str
}

func (h hub) answer(run string) {
	h.t.Helper()
	h.call("execute_step", `"run_id":%q,"command":"write","params":{"ok":false}`, run)
}

type reply struct {
	gjson.Result
	t *testing.T
}

// want takes "path=value" pairs. An empty value matches an absent one.
func (r reply) want(pairs ...string) reply {
	r.t.Helper()
	for _, pair := range pairs {
		path, value, _ := strings.Cut(pair, "=")
		if got := r.Get(path).String(); got != value {
			r.t.Fatalf("%s is %.300q, want %.300q in %.2000s", path, got, value, r.Raw)
		}
	}
	return r
}

// refused checks that the reply is an error that mentions text.
func (r reply) refused(text string) reply {
	r.t.Helper()
	if !strings.Contains(r.Get("error").String(), text) {
		r.t.Fatalf("want an error with %q, got %.2000s", text, r.Raw)
	}
	return r
}
