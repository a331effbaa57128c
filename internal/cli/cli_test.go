package cli_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stepwell/stepwell/internal/cli"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"stepwell": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("STEPWELL_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("EXAMPLES", examples)
			env.Values[scriptKey{}] = &script{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"start": command((*script).start), "stop": command((*script).stop),
			"tool": command((*script).tool), "capture": command((*script).capture),
			"slow-service": command((*script).slowService), "await-service": command((*script).awaitService),
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
			},
			"aws": func(ts *testscript.TestScript, _ bool, _ []string) {
				for _, pair := range awstest.Start(t).Env() {
					name, value, _ := strings.Cut(pair, "=")
					ts.Setenv(name, value)
				}
			},
		},
	})
}

type scriptKey struct{}

// script is one script's server and mock service.
type script struct {
	server *exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
	called chan struct{}
}

func command(run func(*script, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) { run(ts.Value(scriptKey{}).(*script), ts, args) }
}

// start runs stepwell until its first line, which may set $URL and $PORT.
func (s *script) start(ts *testscript.TestScript, args []string) {
	server := exec.Command("stepwell", args...)
	s.stderr.Reset()
	server.Dir, server.Stderr = ts.MkAbs("."), &s.stderr
	for _, name := range strings.Fields(`STEPWELL_HOME STEPWELL_TOKEN REALM_SERVE_TOKEN AWS_EC2_METADATA_DISABLED GOCOVERDIR`) {
		server.Env = append(server.Env, name+"="+ts.Getenv(name))
	}
	stdout, err := server.StdoutPipe()
	ts.Check(err)
	ts.Check(server.Start())
	ts.Defer(func() { _, _ = server.Process.Kill(), server.Wait() })
	s.server, s.stdout = server, bufio.NewReader(stdout)
	line, err := s.stdout.ReadString('\n')
	if err != nil {
		ts.Fatalf("it ended with %v: %s", server.Wait(), &s.stderr)
	}
	address, err := url.Parse(regexp.MustCompile(`http://\S+`).FindString(line))
	ts.Check(err)
	ts.Setenv("URL", address.String())
	ts.Setenv("PORT", address.Port())
	fmt.Fprint(ts.Stdout(), line)
}

// stop sends INT or TERM, wants exit code 0, and gives the rest of the output.
func (s *script) stop(ts *testscript.TestScript, args []string) {
	ts.Check(s.server.Process.Signal(map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM}[args[0]]))
	_, err := io.Copy(ts.Stdout(), s.stdout)
	ts.Check(err)
	err = s.server.Wait()
	fmt.Fprint(ts.Stderr(), s.stderr.String())
	ts.Check(err)
}

// tool NAME JSON calls the server with $BEARER, and prints the status and the reply.
// With a third argument it sends the call in a batch, where it does not wait for steps.
func (s *script) tool(ts *testscript.TestScript, args []string) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, args[0], args[1])
	if len(args) > 2 {
		body = "[" + body + "]"
	}
	request, err := http.NewRequest(http.MethodPost, ts.Getenv("URL"), strings.NewReader(body))
	ts.Check(err)
	request.Header.Set("Authorization", "Bearer "+ts.Getenv("BEARER"))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	ts.Check(err)
	fmt.Fprintf(ts.Stdout(), "%d %s\n", response.StatusCode, reply)
}

// capture NAME REGEXP sets a variable to the first group that matches in stdout.
func (s *script) capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// slowService starts a service at $SERVICE that answers only once the server has stopped listening.
func (s *script) slowService(ts *testscript.TestScript, _ []string) {
	s.called = make(chan struct{})
	called := sync.OnceFunc(func() { close(s.called) })
	address := net.JoinHostPort("127.0.0.1", ts.Getenv("PORT"))
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called()
		for range time.Tick(5 * time.Millisecond) {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				break
			}
			conn.Close()
			if r.Context().Err() != nil {
				return
			}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"late":true}`)
	}))
	ts.Defer(func() {
		service.CloseClientConnections()
		service.Close()
	})
	ts.Setenv("SERVICE", service.URL)
}

func (s *script) awaitService(ts *testscript.TestScript, _ []string) {
	select {
	case <-s.called:
	case <-time.After(20 * time.Second):
		ts.Fatalf("the service was never called")
	}
}
