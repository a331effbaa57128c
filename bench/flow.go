package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	manyItems   = 10_000
	itemsAtOnce = 64
	waitingRuns = 100_000
)

// flows are workflows' steps by their ids. CALL stands for a write to the service.
var flows = map[string]string{
	"items":  fmt.Sprintf("each: {CALL, operation: notes, for_each: {in: run.params.list, concurrency: %d}, input_map: {n: item}}", itemsAtOnce),
	"passes": "poll: {CALL, operation: notes, repeat: {when: '${{ pass < run.params.passes }}', max: 10000, delay_seconds: 0}}",
	"event":  "wait: {description: d, execution: wait, wait: {event: go, key: run.params.key}}, next: {CALL, operation: mark, depends_on: [wait]}",
	"timer":  "wait: {description: d, execution: wait, wait: {until: run.params.until}}, next: {CALL, operation: mark, depends_on: [wait]}",
	"parent": "child: {description: d, execution: workflow, workflow: child}, next: {CALL, operation: mark, depends_on: [child]}",
	"relay":  "read: {description: d, execution: auto, uses_service: api, operation: notes}, send: {CALL, operation: notes, depends_on: [read]}",
	"child":  "last: {CALL, operation: mark}",
}

// serveFlows starts a new hub that has them all.
func serveFlows(dir string, svc *service) (*hub, error) {
	project, err := os.MkdirTemp(dir, "project")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	var listed []string
	for id, steps := range flows {
		steps = strings.ReplaceAll(steps, "CALL", "description: d, execution: auto, uses_service: api, service_method: create")
		files[id+".yaml"] = fmt.Sprintf("{id: %s, name: N, version: 1, services: {api: {adapter: api}}, steps: {%s}}", id, steps)
		listed = append(listed, id+".yaml")
	}
	files["stepwell.yaml"] = fmt.Sprintf("{workflows: [%s], adapters: {api: {use: http, config: {base_url: %q}}}}", strings.Join(listed, ", "), svc.URL)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return serve(filepath.Join(project, ".data"), "--project", project)
}

func (h *hub) start(workflow, input string) (id string, err error) {
	reply, err := h.send(http.MethodPost, "/api/workflows/"+workflow+"/run", fmt.Sprintf(`{"input":%s,"idempotencyKey":%q}`, input, rand.Text()), "run.id")
	return reply.Str, err
}

// complete starts a run, and follows it as an agent would.
func (h *hub) complete(workflow, params string) error {
	tool, args := "start_run", fmt.Sprintf(`{"workflow_id":%q,"params":%s}`, workflow, params)
	for {
		reply, err := h.tool(tool, args)
		switch phase := reply.Get("run_phase").Str; {
		case err != nil || phase == "completed":
			return err
		case phase != "running":
			return fmt.Errorf("%s gave %.500s", tool, reply.Raw)
		}
		tool, args = "advance_run", `{"run_id":`+reply.Get("run_id").Raw+`}`
	}
}

// timeJob prints a line for a job that must call the service n times, and returns its calls a second.
func timeJob(name string, n int, svc *service, pids func() []int, peer float64, job func() error) (float64, error) {
	calls, cpu, began := svc.calls.Load(), cpuTime(pids()), time.Now()
	if err := job(); err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	rate := float64(n) / time.Since(began).Seconds()
	if made := svc.calls.Load() - calls; made != int64(n) {
		return 0, fmt.Errorf("%s made %d calls, not %d", name, made, n)
	}
	fmt.Printf("| %s | %d | %.0f | %.3f | %.0f | %.1f× |\n", name, n, rate, ms(cpuTime(pids())-cpu)/float64(n), megabytes(pids()[:1], "status", "VmHWM:"), rate/cmp.Or(peer, rate))
	return rate, nil
}

// flow measures fan-out beside DBOS, and then loops and waits.
func flow(dir string) (err error) {
	svc := startService()
	defer svc.Close()
	fmt.Println("| System | Items or passes | A second | CPU ms each | Peak MB | Against DBOS |\n|---|---|---|---|---|---|")
	var peer float64
	if !*alone {
		if peer, err = peerItems(dir, svc); err != nil {
			return err
		}
	}
	if _, err := timeJob("The calls alone, recording nothing", manyItems, svc, func() []int { return []int{os.Getpid()} }, peer, svc.bare); err != nil {
		return err
	}
	for _, job := range []struct {
		workflow string
		n        int
	}{{"items", manyItems}, {"items", 10 * manyItems}, {"passes", 1000}, {"passes", 10_000}} {
		params, against := fmt.Sprintf(`{"passes":%d}`, job.n), 0.0
		if job.workflow == "items" {
			list := make([]string, job.n)
			for i := range list {
				list[i] = strconv.Itoa(i)
			}
			params, against = `{"list":[`+strings.Join(list, ",")+`]}`, peer
		}
		h, err := serveFlows(dir, svc)
		if err != nil {
			return err
		}
		_, err = timeJob("Stepwell, "+job.workflow, job.n, svc, h.pids, against, func() error { return h.complete(job.workflow, params) })
		if h.stop(); err != nil {
			return err
		}
	}
	h, err := serveFlows(dir, svc)
	if err != nil {
		return err
	}
	defer h.stop()
	if err := latencies(h, svc); err != nil {
		return err
	}
	return idle(h)
}

// latencies prints the median time from each cause until the service gets the next step's call.
func latencies(h *hub, svc *service) error {
	const rounds, lead = 21, 100 * time.Millisecond
	fmt.Println("\n| From | Median ms to the next step's call |\n|---|---|")
	for _, cause := range []struct {
		name  string
		bring func() (time.Time, error)
	}{
		{"Sending an event by key", func() (time.Time, error) {
			key := rand.Text()
			if _, err := h.start("event", fmt.Sprintf(`{"key":%q}`, key)); err != nil {
				return time.Time{}, err
			}
			time.Sleep(lead)
			at := time.Now()
			_, err := h.tool("send_event", fmt.Sprintf(`{"event":"go","key":%q,"payload":{},"idempotencyKey":%[1]q}`, key))
			return at, err
		}},
		{"A timer's end", func() (time.Time, error) {
			at := time.Now().Add(lead).Truncate(time.Millisecond)
			_, err := h.start("timer", fmt.Sprintf(`{"until":%q}`, at.Format(time.RFC3339Nano)))
			return at, err
		}},
		{"A child's last call", func() (time.Time, error) {
			if _, err := h.start("parent", "{}"); err != nil {
				return time.Time{}, err
			}
			return <-svc.marks, nil
		}},
	} {
		times := make([]time.Duration, rounds)
		for i := range times {
			at, err := cause.bring()
			if err != nil {
				return fmt.Errorf("%s: %w", cause.name, err)
			}
			select {
			case called := <-svc.marks:
				times[i] = called.Sub(at)
			case <-time.After(time.Minute):
				return fmt.Errorf("%s: the next step was not called", cause.name)
			}
		}
		slices.Sort(times)
		fmt.Printf("| %s | %.1f |\n", cause.name, ms(times[rounds/2]))
	}
	return nil
}

// idle prints what the server's ticks cost with no run waiting, and with many.
func idle(h *hub) error {
	const window = 10 * time.Second
	rest := func() float64 {
		time.Sleep(2 * time.Second)
		before := cpuTime(h.pids())
		time.Sleep(window)
		return ms(cpuTime(h.pids())-before) / window.Seconds()
	}
	none, until := rest(), fmt.Sprintf(`{"until":%q}`, time.Now().AddDate(0, 6, 0).Format(time.RFC3339))
	var failed error
	starter := &system{do: func() error {
		_, err := h.start("timer", until)
		return err
	}}
	started := 0
	for started < waitingRuns && failed == nil {
		var times []time.Duration
		times, failed = starter.load(16, time.Second)
		started += len(times)
	}
	fmt.Printf("\nIdle CPU, ms a second: %.1f with no run waiting, and %.1f with %d.\n", none, rest(), started)
	return failed
}
