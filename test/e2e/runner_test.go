package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// yard is a hub, a git remote, and the means to start runners that have clones of it.
type yard struct {
	rig.Hub
	token, remote, seed string
}

func newYard(t *testing.T, way rig.Way) *yard {
	y := &yard{Hub: way.Start(t), remote: t.TempDir(), seed: t.TempDir()}
	y.token = y.Call(t, "create_token", `{"name":"runners","scopes":["runner"]}`).Get("token.token").Str
	git(t, y.remote, "init", "--bare", "--initial-branch=main")
	git(t, y.seed, "init", "--initial-branch=main")
	y.commit(t, "README", "A ledger.\n")
	return y
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

// commit changes a file on the remote's main, as a person would.
func (y *yard) commit(t *testing.T, name, content string) {
	t.Helper()
	rig.Write(t, y.seed, name, content)
	git(t, y.seed, "add", ".")
	git(t, y.seed, "commit", "-m", "Write "+name)
	git(t, y.seed, "push", y.remote, "main")
}

// runner starts a runner whose file is config, beside a clone in ./clone and the given script in ./do.sh.
func (y *yard) runner(t *testing.T, name, config, script string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	git(t, dir, "clone", y.remote, "clone")
	rig.Write(t, dir, "do.sh", script)
	if !strings.Contains(config, "lease_seconds") {
		config = "lease_seconds: 6\n" + config
	}
	rig.Write(t, dir, "stepwell-runner.yaml", config)
	cmd := exec.Command(awstest.Binary(t, "cmd/stepwell"), "runner", "--name", name) //nolint:noctx // The cleanup stops it.
	cmd.Dir, cmd.Stderr = dir, t.Output()
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "STEPWELL_HUB_URL=" + y.As("").URL, "STEPWELL_HUB_TOKEN=" + y.token}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			stopRunner(t, cmd)
		}
	})
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	contains(t, line, "Runner "+name)
	return cmd
}

func stopRunner(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); err != nil {
		t.Errorf("the runner did not end well: %v", err)
	}
}

func (y *yard) define(t *testing.T, source string) {
	t.Helper()
	dir := t.TempDir()
	rig.Write(t, dir, "workflow.yaml", source)
	y.Register(t, dir)
}

// launch returns the arguments that name a new run.
func (y *yard) launch(t *testing.T, workflow, input string) (ref, id string) {
	t.Helper()
	reply := y.Call(t, "run_workflow", fmt.Sprintf(`{"id":%q,"input":%s,"idempotencyKey":%q}`, workflow, input, uuid.NewString()))
	if id = reply.Get("run.id").Str; id == "" {
		t.Fatal(reply.Raw)
	}
	return fmt.Sprintf(`{"runId":%q}`, id), id
}

// until ticks, and calls a tool, until a part of its reply holds the text. Other processes give no better signal.
func (y *yard) until(t *testing.T, tool, args, path, want string) gjson.Result {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(250 * time.Millisecond) {
		y.Tick(t)
		reply := y.Call(t, tool, args)
		if strings.Contains(reply.Get(path).String(), want) {
			return reply
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s never held %q: %.3000s\n%s", path, want, reply.Raw, y.Call(t, "get_run_logs", args).Get("text").Str)
		}
	}
}

// promote promotes a run, and expects the outcome.
func (y *yard) promote(t *testing.T, ref, want string) {
	t.Helper()
	args := `{"note":"--amend $(touch x)",` + ref[1:]
	if _, emulated := y.Hub.(*rig.LambdaHub); !emulated {
		expect(t, y.Call(t, "promote_run", args), "promotion.status", want)
		return
	}
	// The emulator takes one request at a time, so a call that waited would hold up the runner. A batch never waits.
	reply := y.HTTP(t, "POST", "/mcp", `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"promote_run","arguments":`+args+`}}]`,
		"Accept", "application/json, text/event-stream")
	contains(t, reply.Body, `"promotion":`)
	y.until(t, "get_run_status", ref, "run.output.promotion.status", want)
}

const ledgerRunner = `
handlers: {edit: [sh, ./do.sh]}
repos: {ledger: {path: clone, checks: [[test, "!", -e, BROKEN]]}}
`

const twoEdits = `
id: edits
name: Edits
version: 1
steps:
  first: {description: Edit., execution: auto, handler: edit}
  second: {description: Edit more., execution: auto, handler: edit, depends_on: [first], idempotent: %t}
`

const (
	appendStep = `echo "$STEPWELL_STEP" >> notes.txt; echo "did $STEPWELL_STEP" >&2` + "\n"
	// hangInSecond leaves a mess, and ends once nobody reads what it prints.
	hangInSecond = appendStep + `[ "$STEPWELL_STEP" = first ] && exit; touch mess; while echo hanging >&2; do sleep 1; done`
)

func TestARunnersWorkIsPromoted(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		y := newYard(t, way)
		y.define(t, fmt.Sprintf(twoEdits, false))
		runner := y.runner(t, "one", ledgerRunner, appendStep+`
[ "$STEPWELL_STEP" = first ] || exit 0
echo "A report." > "$STEPWELL_ARTIFACTS_DIR/report.txt"
head -c 900000 /dev/zero > "$STEPWELL_ARTIFACTS_DIR/big.bin"`)
		expect(t, y.Call(t, "list_repo_options", nil), "options.#.value", `["ledger"]`)
		ref, _ := y.launch(t, "edits", `{"repo":"ledger"}`)
		y.until(t, "get_run_status", ref, "run.status", "succeeded")
		contains(t, y.Call(t, "get_run_logs", ref).Get("text").Str, "first: did first", "second: did second")
		contains(t, y.Call(t, "get_run_artifacts", ref).Get("artifacts.#.[name,sizeBytes]").Raw, `["big.bin",900000]`, `["report.txt",10]`)

		for _, obstacle := range []struct{ file, status string }{{"notes.txt", "conflict"}, {"BROKEN", "checks_failed"}} {
			y.commit(t, obstacle.file, "In the way.\n")
			before := git(t, y.remote, "rev-parse", "main")
			y.promote(t, ref, obstacle.status)
			if after := git(t, y.remote, "rev-parse", "main"); after != before {
				t.Fatalf("a promotion that ended as %s moved main", obstacle.status)
			}
			must(t, os.Remove(filepath.Join(y.seed, obstacle.file)))
		}
		y.commit(t, "README", "A better ledger.\n")
		y.promote(t, ref, "promoted")
		expect(t, y.Call(t, "get_run_status", ref), "run.output.promotion.commit", git(t, y.remote, "rev-parse", "main"))
		contains(t, git(t, y.remote, "show", "main:notes.txt", "main:README"), "first\nsecond\nA better ledger.")
		contains(t, git(t, y.remote, "log", "-1", "main"), "--amend $(touch x)")
		expect(t, y.Call(t, "promote_run", ref), "code", "not_promotable")

		stopRunner(t, runner)
		expect(t, y.Call(t, "list_runners", nil), "runners.0.status", "offline")
		clone := filepath.Join(runner.Dir, "clone")
		if left := git(t, y.remote, "branch", "--list", "stepwell/*") + git(t, clone, "status", "--porcelain"); left != "" || strings.Contains(git(t, clone, "worktree", "list"), "\n") {
			t.Errorf("a branch, a change or a worktree is left: %s", left)
		}
	})
}

func TestASecondRunnerFinishesAKilledIdempotentStep(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		y := newYard(t, way)
		y.define(t, fmt.Sprintf(twoEdits, true))
		doomed := y.runner(t, "one", ledgerRunner, hangInSecond)
		ref, _ := y.launch(t, "edits", `{"repo":"ledger"}`)
		y.until(t, "get_run_logs", ref, "text", "hanging")
		must(t, doomed.Process.Kill())
		_ = doomed.Wait() // It reports the signal.

		y.runner(t, "two", ledgerRunner, appendStep)
		y.until(t, "get_run_status", ref, "run.status", "succeeded")
		y.promote(t, ref, "promoted")
		if got := git(t, y.remote, "ls-tree", "--name-only", "main") + "|" + git(t, y.remote, "show", "main:notes.txt"); got != "README\nnotes.txt|first\nsecond" {
			t.Errorf("main holds %q", got)
		}
	})
}

func TestALostStepIsEscalatedAndItsLateReportChangesNothing(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		y := newYard(t, way)
		y.define(t, fmt.Sprintf(twoEdits, false))
		// The proxy cuts the runner off at its second report, and keeps that report.
		late, direct := make(chan string, 1), y.As(y.token)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if strings.HasSuffix(r.URL.Path, "/report") && gjson.GetBytes(body, "output.step").Str == "second" {
				late <- string(body)
				<-r.Context().Done()
				return
			}
			reply := direct.HTTP(t, r.Method, r.URL.Path, string(body))
			w.WriteHeader(reply.Status)
			_, _ = io.WriteString(w, reply.Body)
		}))
		defer proxy.Close()
		doomed := (&yard{rerouted{y.Hub, proxy.URL}, y.token, y.remote, y.seed}).runner(t, "one", ledgerRunner, appendStep+`echo "{\"data\":{\"step\":\"$STEPWELL_STEP\"}}"`)
		ref, id := y.launch(t, "edits", `{"repo":"ledger"}`)
		var report string
		select {
		case report = <-late:
		case <-time.After(time.Minute):
			t.Error("the second report never came")
		}
		must(t, doomed.Process.Kill())
		_ = doomed.Wait() // It reports the signal.

		y.runner(t, "two", ledgerRunner, appendStep)
		paused := y.until(t, "get_run_status", ref, "run.pause.reason", "escalation")
		head := y.Call(t, "verify_run", ref).Get("headHash").Str
		expect(t, gjson.Parse(direct.HTTP(t, "POST", "/api/runs/"+id+"/report", report).Body), "accepted", "false")
		expect(t, y.Call(t, "verify_run", ref), "headHash", head)

		y.Call(t, "approve_run", fmt.Sprintf(`{"approvalId":%q,"choice":"retry","idempotencyKey":"k"}`, paused.Get("approvals.0.id").Str))
		y.until(t, "get_run_status", ref, "run.status", "succeeded")
		// The lost attempt had pushed its commit, which the new one replaces.
		if got := git(t, y.remote, "show", "stepwell/"+id+":notes.txt"); got != "first\nsecond" {
			t.Errorf("the run's branch holds %q", got)
		}
	})
}

// rerouted is a hub whose clients go to another address.
type rerouted struct {
	rig.Hub
	url string
}

func (r rerouted) As(token string) *rig.Client { return rig.Dial(r.url, token) }
