package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit/modeltest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

const servicesToken = "the-token-of-every-service"

// world is a hub, a scratch copy of the examples, and stand-ins for all that they call.
type world struct {
	rig.Hub
	agent   rig.Agent
	model   *modeltest.Server
	project string
	// tickets is how many the helpdesk has.
	tickets int

	routes *http.ServeMux
	mu     sync.Mutex
	// writes are "METHOD path body", since they were last checked.
	writes []string
	keys   map[string]bool
}

func newWorld(t *testing.T, way rig.Way) *world {
	w := &world{model: modeltest.New(t), project: rig.Copy(t, examples), tickets: 500, routes: http.NewServeMux(), keys: map[string]bool{}}
	if way.Name == "lambda" {
		w.tickets = 50 // The emulators are slow.
	}
	services := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+servicesToken {
			t.Errorf("%s came without the token", r.URL)
		}
		body, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodGet && !w.record(r, body) {
			t.Errorf("%s %s came with an Idempotency-Key that was used before", r.Method, r.URL)
		}
		rw.Header().Set("Content-Type", "application/json")
		w.routes.ServeHTTP(rw, r)
	}))
	t.Cleanup(services.Close)
	settings := w.read(t, "stepwell.yaml")
	rig.Write(t, w.project, "stepwell.yaml", regexp.MustCompile(`https://\S+`).ReplaceAllString(settings, services.URL))

	w.Hub = way.Start(t, w.model.Env("anthropic")...)
	w.agent = rig.Agent{Hub: w.Hub}
	storeSecret(t, w, modeltest.KeyName("anthropic"), modeltest.Key)
	for _, system := range []string{"GITHUB", "CI", "HELPDESK", "DIRECTORY", "BOOKS"} {
		storeSecret(t, w, system+"_TOKEN", servicesToken)
	}
	return w
}

// record notes a write, and reports whether its key is new.
func (w *world) record(r *http.Request, body []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes = append(w.writes, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body)))
	key := r.Header.Get("Idempotency-Key")
	used := w.keys[key]
	w.keys[key] = true
	return !used
}

func (w *world) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(w.project, name))
	must(t, err)
	return string(text)
}

// install registers an example. edits are texts in it and their replacements, in turn.
func (w *world) install(t *testing.T, id string, edits ...string) {
	t.Helper()
	source := w.read(t, id+"/workflow.yaml")
	for pair := range slices.Chunk(edits, 2) {
		contains(t, source, pair[0])
	}
	dir := filepath.Join(w.project, id)
	rig.Write(t, dir, "workflow.yaml", strings.NewReplacer(edits...).Replace(source))
	w.Register(t, dir)
}

// serve answers a route with each reply in turn, and then with the last. A reply is a status, a space and a body.
func (w *world) serve(route string, replies ...string) {
	w.routes.HandleFunc(route, func(rw http.ResponseWriter, _ *http.Request) {
		w.mu.Lock()
		code, body, _ := strings.Cut(replies[0], " ")
		replies = replies[min(1, len(replies)-1):]
		w.mu.Unlock()
		status, _ := strconv.Atoi(code)
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
	})
}

// serveList answers a route with pages of JSON values.
func (w *world) serveList(route string, items []string, size int) {
	w.routes.HandleFunc(route, func(rw http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("from"))
		to := min(from+size, len(items))
		if to < len(items) {
			rw.Header().Set("Link", fmt.Sprintf(`<http://%s%s?from=%d>; rel="next"`, r.Host, r.URL.Path, to))
		}
		_, _ = fmt.Fprintf(rw, "[%s]", strings.Join(items[from:to], ","))
	})
}

// written returns the writes since it was last called.
func (w *world) written() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes := w.writes
	w.writes = nil
	return writes
}

// wrote expects exactly these writes since the last check, in any order.
func (w *world) wrote(t *testing.T, want ...string) {
	t.Helper()
	got := w.written()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("the services got:\n%.3000s\nwant:\n%.3000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// until has the agent go on to the first reply that has something at a path.
func (w *world) until(t *testing.T, reply gjson.Result, path string) gjson.Result {
	t.Helper()
	for calls := 0; !reply.Get(path).Exists(); calls++ {
		if calls == 50 {
			t.Fatalf("no reply had %s; the last is %.2000s", path, reply.Raw)
		}
		reply = step(t, w.agent, reply)
	}
	return reply
}

// launch starts a run that nobody attends.
func (w *world) launch(t *testing.T, workflow, input string) (runID string) {
	t.Helper()
	reply := w.Call(t, "run_workflow", fmt.Sprintf(`{"id":%q,"input":%s,"idempotencyKey":"%d"}`, workflow, input, time.Now().UnixNano()))
	expect(t, reply, "run.capabilitySlug", workflow)
	return reply.Get("run.id").Str
}

// watch calls a tool about a run after each piece of news, until done accepts the reply. The scheduler ticks
// meanwhile, since a kill can lose a wake-up.
func (w *world) watch(t *testing.T, runID, tool, what string, done func(gjson.Result) bool) gjson.Result {
	t.Helper()
	// The limit only turns a hang into a message.
	for limit, since := time.Now().Add(3*time.Minute), "2020-01-01T00:00:00Z"; ; {
		news := w.Call(t, "wait_for_run", fmt.Sprintf(`{"runId":%q,"timeoutSeconds":1,"since":%q}`, runID, since))
		since = news.Get("nextSince").Str
		reply := w.Call(t, tool, fmt.Sprintf(`{"runId":%q}`, runID))
		switch {
		case done(reply):
			return reply
		case time.Now().After(limit):
			t.Fatalf("%s never came: %.3000s", what, reply.Raw)
		case news.Get("reason").Str == "ended":
			// Only finalizers are left, and wait_for_run does not wait for them.
			if soon := time.Now().Add(15 * time.Second); soon.Before(limit) {
				limit = soon
			}
			time.Sleep(50 * time.Millisecond)
		case news.Get("timedOut").Bool():
			w.Tick(t)
		}
	}
}

// reach waits until a run's status has a value at a path.
func (w *world) reach(t *testing.T, runID, path, want string) gjson.Result {
	t.Helper()
	return w.watch(t, runID, "get_run_status", path+" "+want, func(status gjson.Result) bool { return status.Get(path).String() == want })
}

// ends waits for a run to end with a status, and verifies its journal.
func (w *world) ends(t *testing.T, runID, status string) gjson.Result {
	t.Helper()
	ended := w.reach(t, runID, "run.status", status)
	expect(t, w.Call(t, "verify_run", fmt.Sprintf(`{"runId":%q}`, runID)), "valid", "true")
	return ended
}
