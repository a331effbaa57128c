package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

//go:embed workflow.yaml
var source string

const (
	workflowID = "stepwell-doctor"
	// plan is for a token that may not register a workflow.
	plan = `{"steps":[{"id":"answer","description":"Wait for the doctor."}],"metadata":{"name":"Stepwell doctor"}}`

	errNoRun = skip("there is no run to check")
)

// args are the arguments of the tools that the checks call.
type args struct {
	ID         string    `json:"id,omitzero"`
	RunID      string    `json:"runId,omitzero"`
	WorkflowID string    `json:"workflow_id,omitzero"`
	Workflow   string    `json:"workflow,omitzero"`
	Source     string    `json:"source,omitzero"`
	Command    string    `json:"command,omitzero"`
	Name       string    `json:"name,omitzero"`
	Params     *params   `json:"params,omitzero"`
	Input      *params   `json:"input,omitzero"`
	Content    []byte    `json:"contentBase64,omitzero"`
	RunAt      time.Time `json:"runAt,omitzero"`
}

type params struct {
	Check string `json:"check"`
}

// start makes a run, which the clean-up cancels unless it is kept.
func (e *exam) start(ctx context.Context, tool string, arguments any) (runID string, err error) {
	// An interrupt must not lose the id of a run that has started.
	reply, err := e.tools.Call(context.WithoutCancel(ctx), tool, arguments)
	if runID = reply.Get("run_id").Str; runID == "" {
		return "", errors.Join(errors.New("no run started"), err)
	}
	e.undo = append(e.undo, toolCall{"cancel_run", args{RunID: runID}})
	return runID, nil
}

func (e *exam) run(ctx context.Context) (detail string, err error) {
	var runID string
	switch {
	case e.caller.Has(ops.Admin):
		if _, err := e.tools.Call(context.WithoutCancel(ctx), "create_workflow", args{Source: source}); err != nil {
			return "", err
		}
		e.undo = append(e.undo, toolCall{"delete_workflow", args{ID: workflowID}})
		runID, err = e.start(ctx, "start_run", args{WorkflowID: workflowID, Params: &params{"store"}})
	case e.caller.Has(ops.API, ops.MCP):
		runID, err = e.start(ctx, "create_workflow", jsonx.Raw(plan))
	default:
		return "", skip("this token may not start runs")
	}
	if err != nil {
		return "", err
	}
	reply, err := e.tools.Call(ctx, "execute_step", args{RunID: runID, Command: "answer", Params: &params{"store"}})
	if err != nil {
		return "", err
	}
	if phase := reply.Get("run_phase").Str; phase != "completed" {
		return "", fmt.Errorf("%s is %s after its last step", runID, phase)
	}
	e.runID, e.undo = runID, e.undo[:len(e.undo)-1]
	return runID + " started, took an answer and completed", nil
}

// artifact uses bytes that are not text, so that they come back through a signed link.
func (e *exam) artifact(ctx context.Context) (string, error) {
	if e.runID == "" {
		return "", errNoRun
	}
	content := append([]byte{0xff, 0}, rand.Text()...)
	put, err := e.tools.Call(ctx, "put_artifact", args{RunID: e.runID, Name: "doctor.bin", Content: content})
	if err != nil {
		return "", err
	}
	link, err := e.tools.Call(ctx, "download_artifact", args{ID: put.Get("artifact.id").Str})
	if err != nil {
		return "", err
	}
	got, err := e.client.Download(ctx, hubclient.Link{URL: link.Get("downloadUrl").Str})
	if err == nil && !bytes.Equal(got, content) {
		err = errors.New("the file came back changed")
	}
	return "a file went in, and came back through its link", err
}

func (e *exam) verify(ctx context.Context) (string, error) {
	if e.runID == "" {
		return "", errNoRun
	}
	reply, err := e.tools.Call(ctx, "verify_run", args{RunID: e.runID})
	if err == nil && !reply.Get("valid").Bool() {
		err = fmt.Errorf("the record of %s is not valid: %s", e.runID, reply.Get("problem").Str)
	}
	return fmt.Sprintf("the run's %d entries form an unbroken chain", reply.Get("entries").Int()), err
}

func (e *exam) mayWait() error {
	if !e.caller.Has(ops.Admin) {
		return skip("needs an admin's token")
	}
	if e.wait <= 0 {
		return skip("--wait is 0")
	}
	return nil
}

// worker keeps its run open with an unanswered step, so that it ends cancelled and raises no alert.
func (e *exam) worker(ctx context.Context) (string, error) {
	if err := e.mayWait(); err != nil {
		return "", err
	}
	runID, err := e.start(ctx, "start_run", args{WorkflowID: workflowID, Params: &params{"worker"}})
	if err != nil {
		return "", err
	}
	_, err = e.await(ctx, toolCall{"get_run_state", args{RunID: runID}}, `failed_steps.#(=="probe")`,
		"no worker took a step within %s; read the worker's log, and look at its queue")
	return "a worker took a step", err
}

func (e *exam) scheduler(ctx context.Context) (string, error) {
	if err := e.mayWait(); err != nil {
		return "", err
	}
	// A time that has passed is refused, and the hub's clock may be ahead of this one.
	var made gjson.Result
	var err error
	for _, lead := range []time.Duration{time.Second, e.wait / 4} {
		made, err = e.tools.Call(context.WithoutCancel(ctx), "create_schedule",
			args{Name: "Stepwell doctor", Workflow: workflowID, Input: &params{"scheduler"}, RunAt: time.Now().UTC().Add(lead).Truncate(time.Millisecond)})
		if fault.As(err) == nil {
			break
		}
	}
	if err != nil {
		return "", err
	}
	schedule := args{ID: made.Get("schedule.id").Str}
	e.undo = append(e.undo, toolCall{"delete_schedule", schedule})
	runID, err := e.await(ctx, toolCall{"get_schedule", schedule}, "schedule.lastRunId",
		"a schedule did not fire within %s; read the scheduler's log, and see that its timer is on")
	return "a schedule fired and started " + runID, err
}

// await repeats a call until its reply has the path. late is the format of the error when the wait is over.
func (e *exam) await(ctx context.Context, call toolCall, path, late string) (string, error) {
	over := time.After(e.wait)
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, 2*time.Second) {
		reply, err := e.tools.Call(ctx, call.tool, call.args)
		if found := reply.Get(path); err != nil || found.Exists() {
			return found.Str, err
		}
		select {
		case <-time.After(pause):
		case <-over:
			return "", fmt.Errorf(late, e.wait)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}
