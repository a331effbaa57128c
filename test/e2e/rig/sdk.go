package rig

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// sdkHub is a Hub whose tools are called by the official TypeScript SDK's client.
type sdkHub struct {
	Hub
	mu      sync.Mutex
	calls   io.Writer
	results *bufio.Reader
}

// ThroughSDK sends a hub's Call and Try through relay, the path of test/clients/relay.js. It needs Node.
func ThroughSDK(t testing.TB, hub Hub, relay string) Hub {
	t.Helper()
	cmd := exec.Command("node", relay, hub.As("").URL+"/mcp")
	cmd.Env, cmd.Stderr = []string{"STEPWELL_TOKEN=" + Token}, t.Output()
	calls, err := cmd.StdinPipe()
	must(t, err)
	results, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = calls.Close() // Wait says what went wrong.
		must(t, cmd.Wait())
	})
	return &sdkHub{Hub: hub, calls: calls, results: bufio.NewReader(results)}
}

func (h *sdkHub) Call(t testing.TB, tool string, args any) gjson.Result {
	t.Helper()
	result, err := h.Try(t.Context(), tool, args)
	must(t, err)
	return result
}

func (h *sdkHub) Try(_ context.Context, tool string, args any) (gjson.Result, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call := gjson.Get(fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, encode(args)), "@ugly")
	if _, err := fmt.Fprintln(h.calls, call.Raw); err != nil {
		return gjson.Result{}, err
	}
	line, err := h.results.ReadString('\n')
	result := gjson.Get(line, "structuredContent")
	if err == nil && !result.Exists() {
		err = fmt.Errorf("%s: %.2000s", tool, line)
	}
	return result, err
}
