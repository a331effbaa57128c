//go:build unix

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

// serviceFlow registers the workflow `w`, whose steps may use the service `api`.
func serviceFlow(t *testing.T, hub rig.Hub, service http.HandlerFunc, steps string) {
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	rig.Write(t, dir, "stepwell.yaml", fmt.Sprintf("adapters: {api: {use: http, config: {base_url: %q}}}", server.URL))
	rig.Write(t, dir, "workflow.yaml", "id: w\nname: W\nversion: 1\nservices: {api: {adapter: api}}\nsteps: {"+steps+"}")
	hub.Register(t, dir)
}

func TestASignalEndsClaimsAndLetsTheStepInFlightFinish(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB, ...string) *rig.LocalHub{"serve": rig.Serve, "mcp": rig.Stdio} {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
			t.Run(name+" "+signal.String(), func(t *testing.T) {
				t.Parallel()
				hub := open(t)
				var calls atomic.Int32
				waiting, leave := context.WithCancel(t.Context())
				defer leave()
				const write = "description: d, execution: auto, uses_service: api, service_method: create, operation: x"
				serviceFlow(t, hub, func(http.ResponseWriter, *http.Request) {
					if calls.Add(1) == 1 {
						_ = syscall.Kill(hub.Pid(), signal)
						// Nothing shows that a signal has been handled, nor that a step has not been claimed.
						time.Sleep(500 * time.Millisecond)
						time.AfterFunc(500*time.Millisecond, leave)
					}
				}, "a: {"+write+"}, b: {depends_on: [a], "+write+"}")
				_, _ = hub.Try(waiting, "start_run", `{"workflow_id":"w"}`)
				hub.Ended(t, func() {
					if calls.Load() != 1 {
						t.Errorf("%d calls were made before the restart, want 1", calls.Load())
					}
				})
				ref := fmt.Sprintf(`{"runId":%s}`, hub.Call(t, "list_runs", nil).Get("runs.0.id").Raw)
				(&yard{Hub: hub}).until(t, "get_run_status", ref, "run.status", "succeeded")
				if calls.Load() != 2 {
					t.Errorf("%d calls were made, want 2", calls.Load())
				}
			})
		}
	}
}

// relayed is a hub that runners reach at another address.
type relayed struct {
	rig.Hub
	url string
}

func (r relayed) As(token string) *rig.Client { return rig.Dial(r.url, token) }

func TestARunnerThatIsCutOffKillsItsCommandAndNeverRepeatsIt(t *testing.T) {
	t.Parallel()
	y := newYard(t, rig.OverHTTP[0])
	target, err := url.Parse(y.As("").URL)
	must(t, err)
	var deaf atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(target)
	// The hub still hears the polls and renews the lease, so the runner's own deadline alone can stop the command.
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !deaf.Load() || !strings.HasSuffix(r.URL.Path, "/heartbeat") {
			proxy.ServeHTTP(w, r)
			return
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(relay.Close)
	y.Hub = relayed{y.Hub, relay.URL}
	y.define(t, "id: w\nname: W\nversion: 1\nsteps: {s: {description: d, execution: auto, handler: work}}")
	pids := filepath.Join(t.TempDir(), "pids")
	ref, _ := y.launch(t, "w", `{}`)
	y.runner(t, "one", "handlers: {work: [sh, ./do.sh]}",
		`trap '' TERM; echo $$ >> '`+pids+`'; i=0; while sleep 1; do i=$((i+1)); echo "second $i" >&2; done`)
	y.until(t, "get_run_logs", ref, "text", "second 7") // Past the first lease.
	deaf.Store(true)
	started, err := os.ReadFile(pids)
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(started)))
	must(t, err)
	for deadline := time.Now().Add(30 * time.Second); syscall.Kill(pid, 0) == nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the command outlived its lease")
		}
	}
	deaf.Store(false)
	y.until(t, "get_run_status", ref, "run.status", "paused")
	if again, _ := os.ReadFile(pids); string(again) != string(started) {
		t.Errorf("the command ran again: %s", again)
	}
}
