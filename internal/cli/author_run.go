package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
)

func workflowRunCommand() *cobra.Command {
	var params, projectDir string
	cmd := &cobra.Command{
		Use:   "run PATH|ID",
		Short: "Start a run and answer its steps and gates yourself",
		Long:  "Start a run and answer its steps and gates yourself, field by field or as one line of JSON.\nA PATH is registered first. The exit code is 0 only if the run completes.",
		Args:  takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if raw := jsonx.Raw(params); params != "" && (!raw.IsValid() || raw.Kind() != '{') {
				return usageError(cmd, errors.New(`--params must be one JSON object, such as '{"change": "Faster exports"}'`))
			}
			proj, err := openProject(projectDir)
			if err != nil {
				return err
			}
			id, bundles := args[0], []*workflows.Bundle(nil)
			if isWorkflowPath(id, proj) {
				if bundles, err = loadAll(cmd.ErrOrStderr(), args, proj); err != nil {
					return err
				}
				id = bundles[0].Def.ID
			}
			h, err := connectProject(cmd, proj)
			if err != nil {
				return err
			}
			defer h.Close()
			dialogue := cmd.OutOrStdout()
			if wantJSON(cmd) {
				dialogue = cmd.ErrOrStderr()
			}
			if err := h.register(cmd, dialogue, bundles); err != nil {
				return err
			}
			run := &handRun{hub: h, form: newForm(cmd.InOrStdin(), dialogue), shown: map[string]bool{}}
			err = run.start(cmd.Context(), id, params)
			if err == nil {
				err = run.drive(cmd.Context())
			}
			if wantJSON(cmd) && run.reply.Exists() {
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), jsonx.Raw(run.reply.Raw)))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&params, "params", "", "the run's params, as a `JSON` object (default: ask for them)")
	cmd.Flags().StringVar(&projectDir, "project", "", projectUsage)
	return cmd
}

// isWorkflowPath tells a path from an id. A folder that holds no workflow does not hide an id of the same name.
func isWorkflowPath(arg string, proj *project.Project) bool {
	if strings.ContainsAny(arg, `/\`) || slices.Contains([]string{".", ".yaml", ".yml", ".json"}, filepath.Ext(arg)) {
		return true
	}
	if _, err := os.Stat(arg); err != nil {
		return false
	}
	if _, err := os.Stat(filepath.Join(arg, "workflow.yaml")); err == nil {
		return true
	}
	_, err := project.ReadWorkflow(arg, proj)
	return err == nil
}

// handRun is a run whose agent is the person at the terminal.
type handRun struct {
	*form
	hub *hub
	// top is the id of the run that was started.
	top string
	// reply is the latest envelope, which may be about one of its children.
	reply gjson.Result
	// shown holds the steps, each with its pass, whose results have been printed.
	shown map[string]bool
}

func (r *handRun) start(ctx context.Context, id, params string) error {
	arguments := struct {
		ID     string    `json:"workflow_id"`
		Params jsonx.Raw `json:"params,omitempty"`
	}{ID: id}
	protocol, err := r.hub.Call(ctx, "get_workflow_protocol", jsonx.Object(jsonx.Pair{Name: "workflow_id", Value: jsonx.Must(id)}))
	if err != nil {
		return err
	}
	schema := protocol.Get("params_schema")
	asking := params == "" && schema.Get("required.0").Exists()
	for arguments.Params = jsonx.Raw(cmp.Or(params, "{}")); ; {
		if asking {
			r.say("\n== Params")
			if arguments.Params, err = r.fill(ctx, schema); err != nil {
				return fmt.Errorf("%w before the params were given, so no run was started; pass them with --params", err)
			}
		}
		r.reply, err = r.hub.Call(ctx, "start_run", arguments)
		switch r.top = r.reply.Get("run_id").Str; {
		case r.id() != "":
			r.say("Started run " + r.id())
			return nil
		case !asking || !r.mendable():
			return err
		}
		r.sayRefusal()
	}
}

func (r *handRun) id() string { return r.top }

// mendable reports whether the last call was refused for what was typed.
func (r *handRun) mendable() bool { return r.reply.Get("agent_action").Str == "provide_input" }

func (r *handRun) sayRefusal() {
	var refusal engine.SchemaRefusal
	if jsonx.Unmarshal([]byte(r.reply.Get("error_details").Raw), &refusal) != nil || len(refusal.Errors) == 0 {
		r.say("Refused: " + r.reply.Get("errors.0").Str)
		return
	}
	r.say("Refused: " + engine.Explain(refusal.Errors))
}

func (r *handRun) drive(ctx context.Context) error {
	for {
		if err := r.showResults(ctx); err != nil {
			return r.leftOpen(err)
		}
		phase := engine.Phase(r.reply.Get("run_phase").Str)
		if r.reply.Get("run_id").Str != r.top {
			phase = engine.PhaseRunning
		}
		switch phase {
		case engine.PhaseCompleted:
			return r.conclude(ctx)
		case engine.PhaseFailed, engine.PhaseAborted, engine.PhaseAbandoned:
			return fmt.Errorf("run %s did not complete. %s", r.id(), r.reply.Get("context_hint").Str)
		case engine.PhaseRunning, engine.PhaseGateWaiting:
		}
		if err := r.move(ctx); err != nil {
			return r.leftOpen(err)
		}
	}
}

// conclude asks the hub, since a run that was refused or rolled back completes too.
func (r *handRun) conclude(ctx context.Context) error {
	reply, err := r.hub.Call(ctx, "get_run_status", jsonx.Set(nil, "runId", jsonx.Must(r.id())))
	if err != nil {
		return err
	}
	if status := reply.Get("run.status").Str; status != "succeeded" {
		return fmt.Errorf("run %s ended as %s. %s", r.id(), status, reply.Get("run.error").Str)
	}
	r.say("\nRun " + r.id() + " completed.")
	return nil
}

func (r *handRun) leftOpen(cause error) error {
	return fmt.Errorf("%w\nRun %s is still open; see `stepwell run inspect %[2]s`", cause, r.id())
}

// move takes the first of the next actions.
func (r *handRun) move(ctx context.Context) error {
	action := r.reply.Get("next_actions.0")
	tool, fixed := action.Get("instruction.tool").Str, jsonx.Raw(action.Get("instruction.params").Raw)
	switch {
	case tool == "execute_step" && r.reply.Get("status").Str != "blocked":
		return r.answer(ctx, action, fixed)
	case tool == "submit_human_response":
		return r.decide(ctx, fixed)
	case r.reply.Get("gate").Exists():
		return errors.New(strings.TrimSpace("someone else must decide the gate. " + r.reply.Get("gate.console_url").Str))
	case r.reply.Get("next_actions.#(instruction.tool==advance_run)").Exists():
		if wait := r.reply.Get(`progress.#(status=="waiting")`); wait.Exists() {
			r.say("Step " + wait.Get("step").Str + ": " + wait.Get("progress").Str + "...")
		} else {
			r.say("Waiting for automatic steps...")
		}
		return r.send(ctx, "advance_run", jsonx.Object(jsonx.Pair{Name: "run_id", Value: jsonx.Must(r.id())}))
	default:
		return errors.New(r.reply.Get("context_hint").Str)
	}
}

func (r *handRun) answer(ctx context.Context, action gjson.Result, fixed jsonx.Raw) error {
	step := action.Get("instruction.params.command").Str
	if item := action.Get("instruction.params.item"); item.Exists() {
		step += "[" + item.Raw + "]"
	}
	if pass := action.Get("instruction.params.pass"); pass.Int() > 1 {
		step += " (pass " + pass.Raw + ")"
	}
	r.say("\n== "+step+": "+action.Get("human_readable").Str,
		action.Get("agent_profile_instructions").Str, action.Get("instructions").Str, action.Get("item").Raw, action.Get("prompt").Str)
	for {
		params, err := r.fill(ctx, action.Get("input_schema"))
		if err == nil {
			err = r.send(ctx, "execute_step", jsonx.Set(fixed, "params", params))
		}
		if err != nil || !r.mendable() {
			return err
		}
		r.sayRefusal()
	}
}

// send returns an error only when the call's reply says nothing of the run.
func (r *handRun) send(ctx context.Context, tool string, arguments jsonx.Raw) error {
	reply, err := r.hub.Call(ctx, tool, arguments)
	if !reply.Get("run_phase").Exists() {
		return err
	}
	r.reply = reply
	for _, warning := range textsIn(reply.Get("warnings")) {
		r.say("Warning: " + warning)
	}
	if reply.Get("status").Str == "error" && !r.mendable() {
		r.say("Error: " + reply.Get("errors.0").Str)
	}
	return ctx.Err()
}

// showResults prints how each newly settled step ended, with its display.
func (r *handRun) showResults(ctx context.Context) error {
	runID := jsonx.Must(r.id())
	state, err := r.hub.Call(ctx, "get_run_state", jsonx.Object(jsonx.Pair{Name: "run_id", Value: runID}))
	if err != nil {
		return err
	}
	progress := map[string]string{}
	for _, p := range state.Get("progress").Array() {
		progress[p.Get("step").Str] = ": " + p.Get("progress").Str
	}
	for _, status := range []engine.Status{engine.Completed, engine.Failed, engine.Skipped} {
		for _, step := range textsIn(state.Get(string(status) + "_steps")) {
			if r.shown[step+progress[step]] {
				continue
			}
			r.shown[step+progress[step]] = true
			result, err := r.hub.Call(ctx, "get_step_output", jsonx.Object(jsonx.Pair{Name: "runId", Value: runID}, jsonx.Pair{Name: "step", Value: jsonx.Must(step)}))
			if err != nil {
				return err
			}
			r.say(fmt.Sprintf("-- %s %s%s", step, status, progress[step]), result.Get("display").Str, result.Get("stepError.message").Str)
		}
	}
	return nil
}
