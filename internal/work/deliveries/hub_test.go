package deliveries_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/journal"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server whose worker moves only when the test drives it.
type hub struct {
	*testkit.Hub
	t     *testing.T
	clock *testkit.Clock
	token string
}

func newHub(t *testing.T, projectFile string, opts ...testkit.Option) hub {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "stepwell.yaml"), []byte(projectFile), 0o600); err != nil {
		t.Fatal(err)
	}
	h := hub{t: t, clock: testkit.NewClock(), token: testkit.OwnerToken}
	h.Hub = testkit.Start(t, append(opts, testkit.WithProject(dir), testkit.WithClock(h.clock), testkit.WithoutWorker(), testkit.WithManualScheduler())...)
	return h
}

const (
	bare  = "steps: {one: {description: d, execution: auto}}"
	agent = "steps: {one: {description: d, execution: agent}}"
)

// define creates a workflow that allows every hook. more are further members of its definition.
func (h hub) define(id, steps, more string) {
	h.t.Helper()
	source := jsonx.Must(fmt.Sprintf("id: %s\nname: %[1]s\nversion: 1\n%s", id, steps))
	h.call("create_workflow", `"workflow":%s`, jsonx.Merge(jsonx.Raw(fmt.Sprintf(`{"source":%s,"workflow":{"hooks":{"allowedProfiles":["*"]}}}`, source)), jsonx.Raw("{"+more+"}"))).want("error=")
}

func (h hub) as(scope string) hub {
	h.token = h.Mint(h.t, scope, scope)
	return h
}

func (h hub) call(tool, members string, args ...any) reply {
	h.t.Helper()
	object := jsonx.Raw("{" + fmt.Sprintf(members, args...) + "}")
	if h.Registry.Lookup(tool).NeedsKey {
		object = jsonx.Set(object, "idempotencyKey", jsonx.Must(rand.Text()))
	}
	return reply{h.CallAs(h.t, h.token, tool, object), h.t}
}

func (h hub) run(members string, args ...any) (id string) {
	h.t.Helper()
	return h.call("run_workflow", members, args...).want("error=").Get("run.id").Str
}

// drive does all that is due, and returns the run.
func (h hub) drive(id string) reply {
	h.t.Helper()
	h.Tick(h.t)
	if err := workers.Finish(h.t.Context(), h.App); err != nil {
		h.t.Fatal(err)
	}
	return reply{h.call("get_run_status", `"runId":%q`, id).Get("run"), h.t}
}

func (h hub) journal(id string) (text string) {
	h.t.Helper()
	for record, err := range journal.Records(h.t.Context(), h.Backends.DB.Begin(), id, 0, 100) {
		if err != nil {
			h.t.Fatal(err)
		}
		text += string(jsonx.Must(record.Entry))
	}
	return text
}

// hides fails if a view of the run shows the text.
func (h hub) hides(id, text string) {
	h.t.Helper()
	for tool := range strings.FieldsSeq("get_run_status get_run_handoff get_run_events get_run_timeline get_run_diagnostics get_run_logs get_run_flow") {
		if shown := h.call(tool, `"runId":%q`, id).Raw; strings.Contains(shown, text) {
			h.t.Errorf("%s shows %s: %s", tool, text, shown)
		}
	}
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

type heard struct {
	*http.Request
	body reply
}

type receiver struct {
	url      string
	t        *testing.T
	requests chan heard
}

// listen answers with the statuses in turn, and then with 200.
func listen(t *testing.T, statuses ...int) receiver {
	r, script := receiver{t: t, requests: make(chan heard, 32)}, make(chan int, len(statuses))
	for _, status := range statuses {
		script <- status
	}
	close(script)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.requests <- heard{req, reply{gjson.ParseBytes(body), t}}
		if status, ok := <-script; ok {
			w.Header().Set("Retry-After", "600")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}
		_, _ = io.WriteString(w, `{"ok":true}`)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// got returns the requests since it was last called, of which there must be n.
func (r receiver) got(n int) (list []heard) {
	r.t.Helper()
	if len(r.requests) != n {
		r.t.Fatalf("the receiver got %d requests, want %d", len(r.requests), n)
	}
	for range n {
		list = append(list, <-r.requests)
	}
	return list
}
