package backup_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
	testkit.Must(t, os.CopyFS(home, os.DirFS("testdata/format-1")))
	text, err := os.ReadFile(filepath.Join(home, factsName))
	testkit.Must(t, err)
	testkit.Must(t, jsonx.Unmarshal(text, &f))
	return home, f
}

// start runs a hub at the time when the fixture was written, so that nothing in it has expired.
func (f facts) start(t *testing.T, where testkit.Option) *testkit.Hub {
	t.Helper()
	clock := testkit.NewClock()
	clock.Set(f.At)
	return testkit.New(t, where, testkit.WithClock(clock))
}

// check reads every record, and changes none.
func (f facts) check(t *testing.T, hub *testkit.Hub) {
	t.Helper()
	for _, r := range f.Reads {
		if reply := hub.Do(t, r.Tool, r.Args); reply.Get(r.Path).String() != r.Want {
			t.Errorf("%s: %s is not %q in %.600s", r.Tool, r.Path, r.Want, reply.Raw)
		}
	}
	for run, head := range f.Heads {
		if reply := hub.As(f.Token).Do(t, "verify_run", `{"runId":"`+run+`"}`); !reply.Get("valid").Bool() || reply.Get("headHash").Str != head {
			t.Errorf("want a valid chain that ends in %s, got %s", head, reply.Raw)
		}
	}
	if reply := hub.Do(t, "get_step_output", `{"runId":%q,"step":"write"}`, f.Ended).OK(); reply.Get("output.text").Str != largeText {
		t.Errorf("the large output is %.300s", reply.Raw)
	}
	if value, _, err := hub.Secrets.Value(t.Context(), hub.Backends.DB.Begin(), "SAMPLE"); value != secretValue {
		t.Errorf("the secret is %q: %v", value, err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, hub.URL+"/api/artifacts/"+f.Artifact+"/download", nil)
	testkit.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+f.Token)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); string(text) != artifactText {
		t.Errorf("the artifact is %q: %v", text, err)
	}
}

// finish ends the open runs, and starts one through the endpoint.
func (f facts) finish(t *testing.T, hub *testkit.Hub) {
	t.Helper()
	hub.Do(t, "execute_step", `{"run_id":%q,"command":"s%d","params":{}}`, f.Open, longSteps).OK()
	hub.Do(t, "submit_human_response", `{"run_id":%q,"gate_id":%q,"choice":"approve"}`, f.Gated, f.Gate).OK()
	for run, head := range f.Heads {
		status := hub.Do(t, "get_run_status", `{"runId":%q}`, run).OK().Get("run.status").Str
		if chain := hub.Do(t, "verify_run", `{"runId":%q,"head":%q}`, run, head).OK(); status != "succeeded" || !chain.Get("valid").Bool() {
			t.Errorf("the run is %s: %s", status, chain.Raw)
		}
	}
	hub.Do(t, "submit_workflow_endpoint", `{"endpointSlug":"notes","secret":%q,"payload":{"feedback":"Shorter."}}`, endpointSecret).OK()
}
