package awstest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Function is one execution environment of a Lambda function. Its process starts with its
// first invocation, and takes one at a time.
type Function struct {
	emulator, binary, dir string
	env                   []string
	logs                  logBuffer

	invoking sync.Mutex
	mu       sync.Mutex // guards process, so that Restart can interrupt an invocation
	process  *process
}

// Function builds ./functions/NAME and gives it the environment that template.yaml does, then
// env. The test fails at its end if the function made a call that its role does not allow.
func (s *Stack) Function(t testing.TB, name string, env ...string) *Function {
	t.Helper()
	return s.function(t, name, "functions/"+name, env)
}

func (s *Stack) function(t testing.TB, name, pkg string, env []string) *Function {
	t.Helper()
	spec, role := s.template.function(t, name), s.template.policy(t, name)
	f := &Function{emulator: emulatorBinary(t), binary: Binary(t, pkg), dir: t.TempDir()}
	recorder := httptest.NewServer(s.serveInvoke(t, name, forward(s.Endpoint, func(r *http.Request, body []byte) {
		s.record(name, classify(r, body))
	})))
	for key, value := range spec.Environment.Variables {
		f.env = append(f.env, key+"="+value)
	}
	// The last value wins, so the template's empty AWS_ENDPOINT_URL must come before this one.
	f.env = append(f.env, sdkEnv(recorder.URL)...)
	f.env = append(f.env,
		"AWS_LAMBDA_FUNCTION_NAME="+name,
		fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", spec.Timeout),
		fmt.Sprint("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=", spec.MemorySize))
	f.env = append(f.env, env...)

	t.Cleanup(func() {
		f.Restart()
		recorder.Close()
		for _, need := range role.denied(s.Calls(name)) {
			t.Errorf("template.yaml does not allow the %s function %s on %s", name, need.Action, need.Resource)
		}
		if t.Failed() {
			t.Logf("%s logs:\n%s", name, f.Logs())
		}
	})
	return f
}

// Invoke sends an event, which is encoded as JSON, and returns the reply. An error that the
// function returns, a crash and a timeout are all errors.
func (f *Function) Invoke(event any) ([]byte, error) {
	return f.invoke(context.Background(), event, false)
}

func (f *Function) invoke(ctx context.Context, event any, fresh bool) ([]byte, error) {
	payload, err := jsonx.Marshal(event)
	if err != nil {
		return nil, err
	}
	f.invoking.Lock()
	defer f.invoking.Unlock()
	if fresh {
		f.Restart()
	}
	p, err := f.running()
	if err != nil {
		return nil, err
	}
	url := "http://" + p.address + "/2015-03-31/functions/function/invocations"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || isFailure(reply) {
		return reply, fmt.Errorf("the function failed: %s", reply)
	}
	return reply, nil
}

// isFailure reads the body, because the emulator answers 200 to a function's error, and to a
// timeout with plain text.
func isFailure(reply []byte) bool {
	var failure struct {
		Type string `json:"errorType"`
	}
	return bytes.HasPrefix(reply, []byte("Task timed out")) || jsonx.Unmarshal(reply, &failure) == nil && failure.Type != ""
}

// Restart ends the function's process, so that the next invocation is a cold start. An
// invocation in progress fails.
func (f *Function) Restart() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.process != nil {
		f.process.stop()
		f.process = nil
	}
}

// Logs is everything that the function and the emulator have printed, across restarts.
// Output can trail a reply; after Restart it is complete.
func (f *Function) Logs() string { return f.logs.String() }

// process is the emulator, which runs the function as its child.
type process struct {
	address string
	cmd     *exec.Cmd
	exited  chan struct{}
}

func (f *Function) running() (*process, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.process != nil {
		return f.process, nil
	}
	addresses, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(f.emulator, "--log-level", "error",
		"--runtime-interface-emulator-address", addresses[0], "--runtime-api-address", addresses[1], f.binary)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = f.dir, f.env, &f.logs, &f.logs
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{addresses[0], cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The logs say why it ended.
		close(p.exited)
	}()
	// The emulator gives no sign that it is listening.
	for {
		select {
		case <-p.exited:
			return nil, fmt.Errorf("aws-lambda-rie did not start:\n%s", f.Logs())
		case <-time.After(2 * time.Millisecond):
		}
		if conn, err := net.Dial("tcp", p.address); err == nil {
			f.process = p
			return p, conn.Close()
		}
	}
}

// stop lets the emulator kill the function before it exits itself.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It fails only if the emulator has gone.
	<-p.exited
}

// freeAddresses returns two distinct loopback addresses: the emulator cannot report port 0's.
func freeAddresses() (addresses [2]string, err error) {
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return addresses, err
		}
		defer listener.Close()
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
