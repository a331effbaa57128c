package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	token     = "the-token-of-a-benchmark-hub"
	reference = "../test/e2e/testdata/reference/workflow.yaml"
	slug      = "weekly-briefing"
)

// build makes the binary as a release does.
func build(dir string) error {
	if *binary != "" {
		return nil
	}
	*binary = filepath.Join(dir, "stepwell")
	cmd := exec.Command("go", "-C", "..", "build", "-ldflags=-s -w", "-o", *binary, "./cmd/stepwell")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}

// hub is a `stepwell serve` with its default settings.
type hub struct {
	*exec.Cmd
	address string
	idle    chan *connection
}

type connection struct {
	net.Conn
	replies *bufio.Reader
}

// exchange uses a bare kept-alive connection, because net/http's client would
// take a third of the machine from the server that it measures.
func (h *hub) exchange(request string) ([]byte, error) {
	var c *connection
	select {
	case c = <-h.idle:
	default:
		conn, err := net.Dial("tcp", h.address)
		if err != nil {
			return nil, err
		}
		c = &connection{conn, bufio.NewReader(conn)}
	}
	if _, err := io.WriteString(c, request); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, err
	}
	defer func() { h.idle <- c }()
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

func command(home string, args ...string) *exec.Cmd {
	cmd := exec.Command(*binary, args...)
	cmd.Env, cmd.Stderr = []string{"STEPWELL_HOME=" + home, "STEPWELL_TOKEN=" + token}, os.Stderr
	return cmd
}

func register(home string) error {
	cmd := command(home, "workflow", "register", reference)
	cmd.Stderr = nil
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func serve(home string, args ...string) (*hub, error) {
	h := &hub{Cmd: command(home, append([]string{"serve", "--port", "0"}, args...)...), idle: make(chan *connection, 16)}
	out, err := h.StdoutPipe()
	if err == nil {
		err = h.Start()
	}
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	h.address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
	return h, err
}

func (h *hub) stop()       { _, _ = h.Process.Signal(os.Interrupt), h.Wait() }
func (h *hub) pids() []int { return []int{h.Process.Pid} }

// send returns the value at path in the reply, which must have one.
func (h *hub) send(method, route, body, path string) (gjson.Result, error) {
	reply, err := h.exchange(fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", method, route, h.address, token, len(body), body))
	value := gjson.GetBytes(reply, path)
	if err == nil && !value.Exists() {
		err = fmt.Errorf("%s %s has no %s: %.500s", method, route, path, reply)
	}
	return value, err
}

func (h *hub) tool(name, args string) (gjson.Result, error) {
	return h.send(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+name+`","arguments":`+args+`}}`, "result.structuredContent")
}

// referenceRun makes the four MCP calls that next_actions name, each after the reply to the last.
func (h *hub) referenceRun() error {
	tool, args := "start_run", `{"workflow_id":"`+slug+`","params":{"subject":"tides"}}`
	for call := 1; ; call++ {
		reply, err := h.tool(tool, args)
		if err != nil || call == 4 && reply.Get("run_phase").Str == "completed" {
			return err
		}
		next := reply.Get("next_actions.0.instruction")
		if call == 4 || !next.Exists() {
			return fmt.Errorf("call %d gave %s", call, reply.Raw)
		}
		tool, args = next.Get("tool").Str, strings.TrimSuffix(next.Get("params").Raw, "}")
		if tool == "execute_step" {
			args += `,"params":{"text":"` + answer + `"}}`
		} else {
			args += `,"choice":"approve"}`
		}
	}
}

// startStepwell's clients share the machine with the server, and only the server's CPU is counted.
func startStepwell(dir string) (*system, error) {
	home := filepath.Join(dir, "runs")
	if err := register(home); err != nil {
		return nil, err
	}
	h, err := serve(home)
	if err != nil {
		return nil, err
	}
	return &system{name: "Stepwell on SQLite, over MCP", do: h.referenceRun, pids: h.pids, stop: h.stop}, nil
}

// requests prints the server's start, its idle memory, and its CPU for three REST requests.
func requests(home string) error {
	if err := register(home); err != nil {
		return err
	}
	if err := starts(home); err != nil {
		return err
	}
	h, err := serve(home)
	if err != nil {
		return err
	}
	defer h.stop()
	create := func() (gjson.Result, error) {
		return h.send(http.MethodPost, "/api/workflows/"+slug+"/run", `{"input":{"subject":"tides"},"idempotencyKey":"`+rand.Text()+`"}`, "run.id")
	}
	id, err := create()
	if err != nil {
		return err
	}
	fmt.Println("\n| REST request | CPU ms, 1 client | CPU ms, 16 clients |\n|---|---|---|")
	for _, request := range []struct {
		name string
		send func() (gjson.Result, error)
	}{
		{"Create a run", create},
		{"Read a run", func() (gjson.Result, error) { return h.send(http.MethodGet, "/api/runs/"+id.Str, "", "run.id") }},
		{"List 100 runs", func() (gjson.Result, error) { return h.send(http.MethodGet, "/api/runs?limit=100", "", "runs.99.id") }},
	} {
		s := &system{pids: h.pids, do: func() error {
			_, err := request.send()
			return err
		}}
		fmt.Print("| ", request.name)
		for _, clients := range []int{1, 16} {
			m, err := s.measure(clients, *duration/4)
			if err != nil {
				return err
			}
			fmt.Printf(" | %.3f", ms(m.cpu))
		}
		fmt.Println(" |")
	}
	return nil
}

func starts(home string) error {
	const rounds = 9
	var times []time.Duration
	var resident, private float64
	for i := range rounds {
		began := time.Now()
		h, err := serve(home)
		if err != nil {
			return err
		}
		_, err = h.send(http.MethodGet, "/api/me", "", "token.name")
		times = append(times, time.Since(began))
		if i == rounds-1 {
			time.Sleep(3 * time.Second)
			resident, private = megabytes(h.pids(), "status", "VmRSS:"), megabytes(h.pids(), "status", "RssAnon:")
		}
		if h.stop(); err != nil {
			return err
		}
	}
	slices.Sort(times)
	fmt.Printf("\nStart to first answer: %.0f ms. Idle: %.1f MB resident, of which %.1f MB is not the mapped binary.\n", ms(times[rounds/2]), resident, private)
	return nil
}
