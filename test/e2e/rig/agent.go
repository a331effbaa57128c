package rig

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// maxCalls stops a run that would never end.
const maxCalls = 500

// Agent drives a run by doing the first of each reply's next_actions. It answers a step with
// Example of its schema, and a gate with the first choice.
type Agent struct {
	Hub Caller
	// Answer, if set, is the JSON that answers every step.
	Answer string
	// After, if set, is called after each reply.
	After func(reply gjson.Result)
}

// Transcript is the replies of one run, in order.
type Transcript []gjson.Result

// RunID is the run's id.
func (tr Transcript) RunID() string { return tr[0].Get("run_id").Str }

// Shown is every prompt and question that the run showed.
func (tr Transcript) Shown() string {
	var text strings.Builder
	for _, reply := range tr {
		for _, prompt := range append(reply.Get("next_actions.#.prompt").Array(), reply.Get("gate.display")) {
			fmt.Fprintln(&text, prompt.Str)
		}
	}
	return text.String()
}

// Complete starts a run and finishes it. params is as Client.Call's args.
func (a Agent) Complete(t testing.TB, workflow string, params any) Transcript {
	t.Helper()
	first, err := a.Start(t.Context(), workflow, params)
	must(t, err)
	return a.Finish(t, first)
}

// Finish follows a reply to the run's end, which must be `completed` with a valid journal.
func (a Agent) Finish(t testing.TB, reply gjson.Result) Transcript {
	t.Helper()
	transcript, err := a.Follow(t.Context(), reply)
	must(t, err)
	verdict, err := a.Hub.Try(t.Context(), "verify_run", fmt.Sprintf(`{"runId":%q}`, transcript.RunID()))
	must(t, err)
	if !verdict.Get("valid").Bool() || verdict.Get("headHash").Str == "" {
		t.Fatalf("verify_run: %s", verdict.Raw)
	}
	return transcript
}

// Start calls start_run.
func (a Agent) Start(ctx context.Context, workflow string, params any) (gjson.Result, error) {
	return a.Hub.Try(ctx, "start_run", fmt.Sprintf(`{"workflow_id":%q,"params":%s}`, workflow, encode(params)))
}

// Follow goes on from a reply until no action is left. A refusal is an error, and so is any
// end but `completed`.
func (a Agent) Follow(ctx context.Context, reply gjson.Result) (transcript Transcript, err error) {
	for range maxCalls {
		transcript = append(transcript, reply)
		if a.After != nil {
			a.After(reply)
		}
		if status := reply.Get("status").Str; status != "ok" && status != "confirm_required" {
			return transcript, fmt.Errorf("call %d was refused: %.2000s", len(transcript), reply.Raw)
		}
		if !reply.Get("next_actions.0").Exists() {
			if reply.Get("run_phase").Str != "completed" {
				err = fmt.Errorf("the run has not completed, and offers no action: %.2000s", reply.Raw)
			}
			return transcript, err
		}
		if reply, err = a.Step(ctx, reply); err != nil {
			return transcript, err
		}
	}
	return transcript, fmt.Errorf("the run is still open after %d calls: %.2000s", maxCalls, reply.Raw)
}

// Step does the first action that a reply offers, filling in the placeholders of its call_with.
func (a Agent) Step(ctx context.Context, reply gjson.Result) (gjson.Result, error) {
	return a.step(ctx, reply)
}

func (a Agent) step(ctx context.Context, reply gjson.Result, leaveOut ...string) (gjson.Result, error) {
	action := reply.Get("next_actions.0")
	instruction := action.Get("instruction")
	var args map[string]jsonx.Raw
	if err := jsonx.Unmarshal([]byte(instruction.Get("call_with").Raw), &args); err != nil {
		return gjson.Result{}, fmt.Errorf("no action to follow in %.2000s: %w", reply.Raw, err)
	}
	for _, name := range leaveOut {
		delete(args, name)
	}
	if args["params"] != nil {
		if args["params"] = jsonx.Raw(a.Answer); a.Answer == "" {
			args["params"] = Example(action.Get("input_schema"))
		}
	}
	if args["choice"] != nil {
		first, _, _ := strings.Cut(strings.Trim(instruction.Get("call_with.choice").Str, "<>"), "|")
		args["choice"] = jsonx.Must(first)
	}
	return a.Hub.Try(ctx, instruction.Get("tool").Str, args)
}

// Drain goes on from a reply of next_task until the pool has no task ready, and counts the tasks that it was given.
// It does not wait for more.
func (a Agent) Drain(ctx context.Context, reply gjson.Result) (tasks int, err error) {
	for range maxCalls {
		if reply.Get("status").Str != "ok" {
			return tasks, fmt.Errorf("a call was refused: %.2000s", reply.Raw)
		}
		if reply.Get("ask_again").Exists() {
			return tasks, nil
		}
		if reply.Get("task.claim").Exists() {
			tasks++
		}
		if reply, err = a.step(ctx, reply, "waitSeconds"); err != nil {
			return tasks, err
		}
	}
	return tasks, fmt.Errorf("the pool still has tasks after %d calls: %.2000s", maxCalls, reply.Raw)
}
