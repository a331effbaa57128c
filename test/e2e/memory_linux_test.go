package e2e

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

var measureMemory = flag.Bool("memory", false, "run TestPeakMemory, which moves gigabytes")

const fetchStep = "{description: d, execution: auto, uses_service: api, operation: x}"

// largeReplies answers each call, after two seconds, with 3.5 MB of its own.
func largeReplies() http.HandlerFunc {
	var calls atomic.Int32
	text := strings.Repeat("x", 3_500_000)
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(2 * time.Second)
		fmt.Fprintf(w, `{"n":%d,"text":"%s"}`, calls.Add(1), text)
	}
}

func TestPeakMemory(t *testing.T) {
	if !*measureMemory {
		t.Skip("needs -memory")
	}
	measure := func(name string, load func(*testing.T, *yard)) {
		t.Run(name, func(t *testing.T) {
			hub := rig.Serve(t)
			load(t, &yard{Hub: hub})
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", hub.Pid()))
			must(t, err)
			kB, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
			if t.Logf("peak RSS: %d MB", kB*1024/1e6); kB*1024 > 400e6 {
				t.Fail()
			}
		})
	}
	measure("steps", func(t *testing.T, y *yard) {
		serviceFlow(t, y, largeReplies(), listOf(240, "s%[1]d: "+fetchStep))
		ref, _ := y.launch(t, "w", `{}`)
		y.until(t, "list_runs", `{}`, "runs.0.status", "succeeded")
		y.Call(t, "get_run_status", ref)
		y.Call(t, "verify_run", ref)
	})
	measure("runs", func(t *testing.T, y *yard) {
		serviceFlow(t, y, largeReplies(), "s: "+fetchStep)
		var ids []string
		for range 240 {
			_, id := y.launch(t, "w", `{}`)
			ids = append(ids, id)
		}
		y.until(t, "list_runs", `{"status":"succeeded","limit":500}`, "runs.#", "240")
		var readers sync.WaitGroup
		for _, id := range ids {
			readers.Go(func() { _, _ = y.Try(t.Context(), "get_step_output", fmt.Sprintf(`{"runId":%q,"step":"s"}`, id)) })
		}
		readers.Wait()
	})
	measure("bodies", func(t *testing.T, y *yard) {
		start := "POST /mcp HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer " + rig.Token + "\r\nContent-Length: 1000000\r\n\r\n" + strings.Repeat(" ", 900_000)
		for range 2500 {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(y.As("").URL, "http://"))
			must(t, err)
			defer conn.Close()
			_, _ = io.WriteString(conn, start)
		}
		expect(t, y.Call(t, "list_runs", "{"+strings.Repeat(" ", 900_000)+"}"), "runs.#", "0")
	})
}
