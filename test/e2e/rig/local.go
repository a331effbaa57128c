package rig

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

// LocalHub is one process of the stepwell binary. Its data is in a folder of its own, unless
// its environment names a STEPWELL_HOME or an awstest.Stack.
type LocalHub struct {
	*Client
	cli
	args []string
	// connect points the client at a process that has just started, and returns what asks it to end.
	connect func(t testing.TB, stdin io.WriteCloser, stdout io.Reader) (stop func() error)

	process *exec.Cmd
	stop    func() error
	stderr  io.Writer
	// log is a file with a copy of stderr.
	log string
}

var address = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// Serve starts `stepwell serve`.
func Serve(t testing.TB, env ...string) *LocalHub {
	t.Helper()
	h := &LocalHub{Client: Dial("", Token), cli: newCLI(t, env), args: []string{"serve", "--port", "0"}}
	h.connect = func(t testing.TB, _ io.WriteCloser, stdout io.Reader) func() error {
		line, err := bufio.NewReader(stdout).ReadString('\n')
		if h.URL = address.FindString(line); h.URL == "" {
			t.Errorf("stepwell serve printed %q and no address: %v", line, err)
		}
		return func() error { return h.process.Process.Signal(syscall.SIGTERM) }
	}
	return h.open(t)
}

// Stdio starts `stepwell mcp`, and makes the handshake.
func Stdio(t testing.TB, env ...string) *LocalHub {
	t.Helper()
	return StdioIn(t, t.TempDir(), nil, env...)
}

// StdioIn is Stdio started in a folder, with flags.
func StdioIn(t testing.TB, dir string, flags []string, env ...string) *LocalHub {
	t.Helper()
	h := &LocalHub{Client: &Client{}, cli: newCLI(t, env), args: append([]string{"mcp"}, flags...)}
	h.dir = dir
	return h.overStdio(t)
}

// StdioFrom starts the server of an entry in a client's config, as that client would. env is all
// that the process inherits.
func StdioFrom(t testing.TB, entry gjson.Result, env ...string) *LocalHub {
	t.Helper()
	h := &LocalHub{Client: &Client{}, cli: cli{entry.Get("command").Str, t.TempDir(), env}}
	for _, arg := range entry.Get("args").Array() {
		h.args = append(h.args, arg.Str)
	}
	for name, value := range entry.Get("env").Map() {
		h.env = append(h.env, name+"="+value.Str)
	}
	return h.overStdio(t)
}

func (h *LocalHub) overStdio(t testing.TB) *LocalHub {
	t.Helper()
	h.connect = func(t testing.TB, stdin io.WriteCloser, stdout io.Reader) func() error {
		h.pipe = newPipe(stdin, stdout)
		_, err := h.exchange(t.Context(), "initialize", Initialize)
		if err == nil {
			_, err = io.WriteString(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
		}
		if err != nil {
			t.Errorf("stepwell mcp did not start: %v", err)
		}
		return stdin.Close
	}
	return h.open(t)
}

// Initialize is the params of an `initialize` request.
const Initialize = `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"rig","version":"1"}}`

func (h *LocalHub) open(t testing.TB) *LocalHub {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	must(t, err)
	t.Cleanup(func() { _ = log.Close() })
	h.stderr, h.log = io.MultiWriter(t.Output(), log), log.Name()
	h.start(t)
	t.Cleanup(func() {
		// The server would wait for a connection that was dialled and never used.
		web.CloseIdleConnections()
		if err := errors.Join(h.stop(), h.process.Wait()); err != nil {
			t.Errorf("stepwell %s did not end well: %v", h.args[0], err)
		}
	})
	return h
}

func (h *LocalHub) start(t testing.TB) {
	t.Helper()
	h.process = h.command(context.Background(), h.args...)
	h.process.Stderr = h.stderr
	stdin, err := h.process.StdinPipe()
	must(t, err)
	stdout, err := h.process.StdoutPipe()
	must(t, err)
	must(t, h.process.Start())
	h.stop = h.connect(t, stdin, stdout)
}

// Pid is the id of the process that now serves.
func (h *LocalHub) Pid() int { return h.process.Process.Pid }

// Tick implements Hub. The process ticks by itself, each second.
func (h *LocalHub) Tick(testing.TB) {}

// Crash implements Hub, with SIGKILL. The URL changes.
func (h *LocalHub) Crash(t testing.TB) {
	t.Helper()
	must(t, h.process.Process.Signal(os.Kill))
	_ = h.process.Wait() // It reports the signal.
	h.start(t)
}

// Ended waits for a process that has been asked to end, and expects it to end well. It calls meanwhile, then starts a new one on the same data.
func (h *LocalHub) Ended(t testing.TB, meanwhile func()) {
	t.Helper()
	if err := h.process.Wait(); err != nil {
		t.Errorf("stepwell %s did not end well: %v", h.args[0], err)
	}
	meanwhile()
	h.start(t)
}

// pipe matches a stdio server's replies to their requests.
type pipe struct {
	stdin   io.Writer
	waiting sync.Map // id → chan gjson.Result
	ended   chan struct{}
	// err says why the pipe ended.
	err error
}

func newPipe(stdin io.Writer, stdout io.Reader) *pipe {
	p := &pipe{stdin: stdin, ended: make(chan struct{})}
	go func() {
		p.err = p.read(bufio.NewReader(stdout))
		close(p.ended)
	}()
	return p
}

func (p *pipe) read(lines *bufio.Reader) error {
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return err
		}
		reply := gjson.Parse(line)
		caller, ok := p.waiting.LoadAndDelete(reply.Get("id").Int())
		if !ok || !gjson.Valid(line) {
			return errors.New("stdout holds something other than a reply: " + line)
		}
		caller.(chan gjson.Result) <- reply
	}
}

func (p *pipe) exchange(ctx context.Context, id int64, message string) (gjson.Result, error) {
	replied := make(chan gjson.Result, 1)
	p.waiting.Store(id, replied)
	if _, err := io.WriteString(p.stdin, message+"\n"); err != nil {
		return gjson.Result{}, err
	}
	select {
	case reply := <-replied:
		return reply, nil
	case <-p.ended:
		return gjson.Result{}, p.err
	case <-ctx.Done():
		return gjson.Result{}, ctx.Err()
	}
}
