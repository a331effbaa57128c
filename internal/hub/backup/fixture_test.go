package backup_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/testkit"
)

const (
	factsName      = "facts.json"
	secretValue    = "a throwaway value"
	endpointSecret = "a throwaway secret of an endpoint"
	artifactText   = "The text of an artifact."
	// The open run has done longSteps steps, which is past a checkpoint, and has one left.
	longSteps = 34
)

// largeText is stored apart from its journal.
var largeText = strings.Repeat("A long note. ", 1000)

// facts is what a fixture held when it was written. Its token and key open nothing else.
type facts struct {
	At       stamp.Time        `json:"at"`
	Token    string            `json:"token"`
	Ended    string            `json:"ended"`
	Open     string            `json:"open"`
	Gated    string            `json:"gated"`
	Gate     string            `json:"gate"`
	Artifact string            `json:"artifact"`
	Heads    map[string]string `json:"heads"`
	Reads    []reading         `json:"reads"`
}

type reading struct {
	Tool string `json:"tool"`
	Args string `json:"args"`
	Path string `json:"path"`
	Want string `json:"want"`
}

func copyFixture(t *testing.T) (home string, f facts) {
	t.Helper()
	home = t.TempDir()
	must(t, os.CopyFS(home, os.DirFS("testdata/format-1")))
	text, err := os.ReadFile(filepath.Join(home, factsName))
	must(t, err)
	must(t, jsonx.Unmarshal(text, &f))
	return home, f
}

// start runs a hub at the time when the fixture was written, so that nothing in it has expired.
func (f facts) start(t *testing.T, where testkit.Option) *testkit.Hub {
	t.Helper()
	clock := testkit.NewClock()
	clock.Set(f.At)
	return testkit.Start(t, where, testkit.WithClock(clock), testkit.WithoutWorker(), testkit.WithManualScheduler())
}

// check reads every record, and changes none.
func (f facts) check(t *testing.T, hub *testkit.Hub) {
	t.Helper()
	for _, r := range f.Reads {
		if reply := hub.Call(t, r.Tool, r.Args); reply.Get(r.Path).String() != r.Want {
			t.Errorf("%s: %s is not %q in %.600s", r.Tool, r.Path, r.Want, reply.Raw)
		}
	}
	for run, head := range f.Heads {
		if reply := hub.CallAs(t, f.Token, "verify_run", `{"runId":"`+run+`"}`); !reply.Get("valid").Bool() || reply.Get("headHash").Str != head {
			t.Errorf("want a valid chain that ends in %s, got %s", head, reply.Raw)
		}
	}
	if reply := call(t, hub, "get_step_output", `{"runId":%q,"step":"write"}`, f.Ended); reply.Get("output.text").Str != largeText {
		t.Errorf("the large output is %.300s", reply.Raw)
	}
	if value, _, err := hub.Secrets.Value(t.Context(), hub.Backends.DB.Begin(), "SAMPLE"); value != secretValue {
		t.Errorf("the secret is %q: %v", value, err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, hub.URL+"/api/artifacts/"+f.Artifact+"/download", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+f.Token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); string(text) != artifactText {
		t.Errorf("the artifact is %q: %v", text, err)
	}
}

// finish ends the open runs, and starts one through the endpoint.
func (f facts) finish(t *testing.T, hub *testkit.Hub) {
	t.Helper()
	call(t, hub, "execute_step", `{"run_id":%q,"command":"s%d","params":{}}`, f.Open, longSteps)
	call(t, hub, "submit_human_response", `{"run_id":%q,"gate_id":%q,"choice":"approve"}`, f.Gated, f.Gate)
	for run, head := range f.Heads {
		status := call(t, hub, "get_run_status", `{"runId":%q}`, run).Get("run.status").Str
		if chain := call(t, hub, "verify_run", `{"runId":%q,"head":%q}`, run, head); status != "succeeded" || !chain.Get("valid").Bool() {
			t.Errorf("the run is %s: %s", status, chain.Raw)
		}
	}
	call(t, hub, "submit_workflow_endpoint", `{"endpointSlug":"notes","secret":%q,"payload":{"feedback":"Shorter."}}`, endpointSecret)
}

// call fails the test on a refusal.
func call(t *testing.T, hub *testkit.Hub, tool, args string, values ...any) gjson.Result {
	t.Helper()
	reply := hub.Call(t, tool, fmt.Sprintf(args, values...))
	if reply.Get("error").Str != "" || reply.Get("error_code").Str != "" || reply.Get("status").Int() >= http.StatusBadRequest {
		t.Fatalf("%s: %.600s", tool, reply.Raw)
	}
	return reply
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
