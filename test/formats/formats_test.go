// Package formats_test opens what each release has stored. README.md says how the data was made.
package formats_test

import (
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/cloud"
	"github.com/stepwell/stepwell/internal/app/embedded"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/backup"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue/local"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

// release is an unpacked copy of what a release left, with what its server said just before it was killed.
type release struct {
	dir string

	At             stamp.Time           `json:"at"`
	Token          string               `json:"token"`
	Secrets        map[string]string    `json:"secrets"`
	EndpointSecret string               `json:"endpointSecret"`
	Artifact       string               `json:"artifact"`
	Runs           map[string]storedRun `json:"runs"`
	Reads          []struct {
		Tool string    `json:"tool"`
		Args jsonx.Raw `json:"args"`
		Path string    `json:"path"`
		Want jsonx.Raw `json:"want"`
	} `json:"reads"`
}

type storedRun struct {
	ID     string `json:"id"`
	Head   string `json:"head"`
	Status string `json:"status"`
	// Ends is the status that the run must end with; empty takes any.
	Ends string `json:"ends"`
	// Choice answers its gate, where approve does not.
	Choice string `json:"choice"`
}

func unpack(t *testing.T, path string) *release {
	t.Helper()
	const methodBzip2 = 12
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	archive.RegisterDecompressor(methodBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	r := &release{dir: t.TempDir()}
	must(t, os.CopyFS(r.dir, archive))
	must(t, jsonx.Unmarshal(r.file(t, "facts.json"), r))
	return r
}

func (r *release) file(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	must(t, err)
	return data
}

func (r *release) names() []string { return slices.Sorted(maps.Keys(r.Runs)) }

func eachRelease(t *testing.T, test func(*testing.T, *release)) {
	paths, _ := filepath.Glob("testdata/format-*.zip")
	if len(paths) == 0 {
		t.Fatal("testdata holds no release")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, unpack(t, path)) })
	}
}

func TestExportsVerify(t *testing.T) {
	eachRelease(t, func(t *testing.T, r *release) {
		for name, stored := range r.Runs {
			v, err := run.VerifyExport(bytes.NewReader(r.file(t, "exports/"+name+".jsonl")), stored.Head)
			if err != nil || !v.Valid || v.HeadHash != stored.Head {
				t.Errorf("%s: %+v, %v", name, v, err)
			}
		}
	})
}

func TestStoresOpenAndTheirRunsEnd(t *testing.T) {
	eachRelease(t, func(t *testing.T, r *release) {
		b := r.open(t)
		r.check(t, b)
		r.finish(t, b)
	})
}

func TestBackupsRestoreOntoDynamoDBAndTheirRunsEnd(t *testing.T) {
	eachRelease(t, func(t *testing.T, r *release) {
		stack := awstest.Start(t)
		for _, setting := range stack.Env() {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		b, err := cloud.Open(t.Context(), app.Settings{Table: stack.Table, Bucket: stack.Bucket, QueueURL: stack.QueueURL})
		must(t, err)
		wakeUps := local.New()
		t.Cleanup(wakeUps.Close)
		b.Queue = wakeUps

		data := r.file(t, "backup.tar")
		archive, err := backup.Check(bytes.NewReader(data), int64(len(data)))
		must(t, err)
		target, err := backup.NewHub(b.DB, b.Keys)
		must(t, err)
		must(t, target.Restore(t.Context(), archive))
		r.check(t, b)
		r.finish(t, b)
	})
}

func (r *release) open(t *testing.T) app.Backends {
	t.Helper()
	b, err := embedded.Open(filepath.Join(r.dir, "home"), stamp.Now)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

// still starts a hub at the moment when the release stopped, in which nothing moves by itself.
func (r *release) still(t *testing.T, b app.Backends) *testkit.Hub {
	clock := testkit.NewClock()
	clock.Set(r.At)
	return testkit.New(t, testkit.WithBackends(b), testkit.WithClock(clock))
}

// check wants the answers that the release gave.
func (r *release) check(t *testing.T, b app.Backends) {
	hub := r.still(t, b)
	for _, read := range r.Reads {
		want := gjson.ParseBytes(read.Want)
		if got := call(t, hub, read.Tool, "%s", read.Args).Get(read.Path); !reflect.DeepEqual(got.Value(), want.Value()) {
			t.Errorf("%s gives %.600s at %s, and gave %.600s", read.Tool, got.Raw, read.Path, want.Raw)
		}
	}
	for name, run := range r.Runs {
		if v := hub.As(r.Token).Do(t, "verify_run", `{"runId":"`+run.ID+`"}`); !v.Get("valid").Bool() || v.Get("headHash").Str != run.Head {
			t.Errorf("%s: want a valid chain that ends in %s, got %s", name, run.Head, v.Raw)
		}
		if got := call(t, hub, "get_run_status", `{"runId":%q}`, run.ID).Get("run.status").Str; got != run.Status {
			t.Errorf("%s is %s, and was %s", name, got, run.Status)
		}
		for _, tool := range []string{"get_run_timeline", "get_run_logs", "get_run_handoff"} {
			call(t, hub, tool, `{"runId":%q}`, run.ID)
		}
	}
	// A list decodes every record in it, and fails on a member that it no longer knows.
	for _, tool := range strings.Fields(`list_workflows list_workflow_bundles search_artifacts list_run_drafts list_schedules
		list_approvals list_pending_approvals search_knowledge list_hooks get_menu get_dashboard list_attention_runs
		list_workflow_endpoints get_usage_summary list_runners list_repo_options list_factory_items list_boards get_update_status`) {
		call(t, hub, tool, "{}")
	}
	for name, want := range r.Secrets {
		if got, _, err := hub.Secrets.Value(t.Context(), b.DB.Begin(), name); got != want {
			t.Errorf("the secret %s is %q: %v", name, got, err)
		}
	}
	if text := call(t, hub, "download_artifact", `{"artifactId":%q}`, r.Artifact); !strings.Contains(text.Raw, `"The text of an artifact."`) {
		t.Errorf("the artifact is %s", text.Raw)
	}
}

// call fails the test on a refusal.
func call(t *testing.T, hub *testkit.Hub, tool, args string, values ...any) testkit.Reply {
	t.Helper()
	reply := hub.Do(t, tool, args, values...)
	if reply.Get("error").Str != "" || reply.Get("error_code").Str != "" {
		t.Fatalf("%s %v: %.600s", tool, values, reply.Raw)
	}
	return reply
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
