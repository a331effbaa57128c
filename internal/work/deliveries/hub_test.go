package deliveries_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/journal"
	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server whose worker moves only when the test drives it.
type hub struct {
	*testkit.Hub
	t *testing.T
}

func newHub(t *testing.T, projectFile string, opts ...testkit.Option) hub {
	t.Helper()
	return hub{testkit.New(t, append(opts, testkit.WithProject(testkit.Folder(t, "stepwell.yaml", projectFile)))...), t}
}

const (
	bare  = "steps: {one: {description: d, execution: auto}}"
	agent = "steps: {one: {description: d, execution: agent}}"
)

// define creates a workflow that allows every hook. more are further members of its definition.
func (h hub) define(id, steps, more string) {
	h.t.Helper()
	source := jsonx.Must(testkit.Workflow(id, steps))
	h.Do(h.t, "create_workflow", `"workflow":%s`, jsonx.Merge(jsonx.Raw(fmt.Sprintf(`{"source":%s,"workflow":{"hooks":{"allowedProfiles":["*"]}}}`, source)), jsonx.Raw("{"+more+"}"))).Want("error=")
}

func (h hub) as(scope string) hub {
	h.Hub = h.As(h.Mint(h.t, scope, scope))
	return h
}

func (h hub) run(members string, args ...any) (id string) {
	h.t.Helper()
	return h.Do(h.t, "run_workflow", members, args...).Want("error=").Get("run.id").Str
}

// drive does all that is due, and returns the run.
func (h hub) drive(id string) testkit.Reply {
	h.t.Helper()
	h.Settle(h.t)
	return h.Do(h.t, "get_run_status", `"runId":%q`, id).Get("run")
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
		if shown := h.Do(h.t, tool, `"runId":%q`, id).Raw; strings.Contains(shown, text) {
			h.t.Errorf("%s shows %s: %s", tool, text, shown)
		}
	}
}

// listen answers with the statuses in turn, each asking for a wait and pointing elsewhere, and then with 200.
func listen(t *testing.T, statuses ...int) *testkit.Service {
	answer := testkit.Statuses(statuses...)
	return testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.Header().Set("Location", "/elsewhere")
		answer(w, r)
	})
}
