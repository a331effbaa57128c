package control_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server with one workflow, w, in which nothing happens until the test says so.
type hub struct {
	*testkit.Hub
	t     *testing.T
	clock *testkit.Clock
	token string
}

// newHub takes the workflow's YAML from after its version. Steps need no description.
func newHub(t *testing.T, source string, opts ...testkit.Option) hub {
	t.Helper()
	h := hub{t: t, clock: testkit.NewClock(), token: testkit.OwnerToken}
	h.Hub = testkit.Start(t, append(opts, testkit.WithClock(h.clock), testkit.WithoutWorker(), testkit.WithManualScheduler())...)
	h.Register(t, complete(source))
	return h
}

func complete(source string) string {
	return "id: w\nname: W\nversion: 1\n" + strings.ReplaceAll(source, "{execution:", "{description: d, execution:")
}

// as returns the hub as a new token sees it.
func (h hub) as(name string, scopes ...string) hub {
	h.token = h.Mint(h.t, name, scopes...)
	return h
}

// call adds a fresh idempotency key to a tool that needs one.
func (h hub) call(tool, members string) reply {
	h.t.Helper()
	args := jsonx.Raw("{" + members + "}")
	if op := h.Registry.Lookup(tool); op != nil && op.NeedsKey && jsonx.Member(args, "idempotencyKey") == nil {
		args = jsonx.Set(args, "idempotencyKey", jsonx.Must(rand.Text()))
	}
	return reply{h.CallAs(h.t, h.token, tool, args), h.t}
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
