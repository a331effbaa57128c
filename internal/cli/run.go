package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// runCommand holds the commands about runs. Given a workflow in place of one, it is `run start`.
func runCommand() *cobra.Command {
	cmd := runStartCommand()
	start, check := cmd.RunE, cmd.Args
	cmd.Use, cmd.Short, cmd.Example, cmd.ValidArgsFunction = "run", "Start, follow, steer, check and delete runs", "", nil
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return check(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return start(cmd, args)
	}
	cmd.SetHelpFunc(nil) // Subcommands would inherit that of start.
	cmd.AddCommand(runStartCommand(), runFollowCommand(), runListCommand(), runLogsCommand(), runRespondCommand(), runResumeCommand(),
		runAttemptsCommand(), runDiffCommand(), runExportCommand(), runVerifyCommand(), runCleanupCommand(), runDrainCommand(), runPurgeCommand(),
		runCancelManyCommand(), runRetryManyCommand())
	cmd.AddCommand(commands(runInspect, runFlow, runArtifacts, runAttention, runRetry, runAdvance, runAbandon, runCancel, runPause)...)
	return cmd
}

// runAliases are Runyard's top-level names for the same commands.
func runAliases() []*cobra.Command {
	return []*cobra.Command{
		hidden("runs", runListCommand()), runAttention.alias("attention"), runInspect.alias("run-status"), runFlow.alias("flow"),
		hidden("logs", runLogsCommand()), runTailCommand(), runArtifacts.alias("artifacts"),
		runCancel.alias("cancel"), runPause.alias("pause"), hidden("resume", runResumeCommand()),
	}
}

var (
	runChanged  = view{of: "run", fields: "id workflow=capabilitySlug status waitingFor step=currentStep error link=deepLink"}
	stepChanged = view{fields: "id=run_id phase=run_phase reason=terminal_reason note=note;context_hint gate=gate.gate_id"}
	runSteps    = view{rows: "nodes", columns: "step=id kind status attempts choice progress reason"}

	runInspect = declared{
		use: "inspect RUN", short: "Show a run: its state, input, output, questions and artifacts", tool: "get_run_status", args: "runId",
		view: view{show: func(w io.Writer, reply gjson.Result) {
			view{of: "run", fields: `id workflow=capabilitySlug version=workflowVersion title status waitingFor step=currentStep failedStep error pause=pause.reason
				rerunOf item=workItemId createdBy createdAt completedAt link=deepLink input output outputOmitted usage`}.write(w, reply)
			for _, table := range []view{
				{rows: "run.progress", columns: "step status progress"},
				{rows: "retries", columns: "retry=id status createdAt"},
				{rows: "approvals", columns: "gate=id status title choices=choices.#.id"},
				{rows: "artifacts", columns: "artifact=id name bytes=sizeBytes"},
				{rows: "events", columns: "at=createdAt event=type message"},
			} {
				if !blank(reply.Get(table.rows)) {
					fmt.Fprintln(w)
					table.write(w, reply)
				}
			}
		}},
	}
	runFlow      = declared{use: "flow RUN", short: "Show the state of each step", tool: "get_run_flow", args: "runId", view: runSteps}
	runArtifacts = declared{
		use: "artifacts RUN", short: "List a run's artifacts", tool: "get_run_artifacts", args: "runId", paged: true,
		view: view{rows: "artifacts", columns: "id name type=mimeType bytes=sizeBytes created=createdAt", none: "The run has no artifacts."},
	}
	runAttention = declared{
		use: "attention", short: "List the runs that need somebody", tool: "list_attention_runs", flags: "limit",
		view: view{rows: "runs", columns: "id workflow=capabilitySlug reason nextAction", none: "No run needs attention."},
	}
	runRetry = declared{
		use: "retry RUN", short: "Start a linked run that keeps the outputs from before the failed or named step",
		tool: "retry_run", args: "runId", flags: "from=fromStep version", switches: "confirm dry-run",
		view: view{fields: "id=run.id retries=previousRun.id version=run.workflowVersion;workflowVersion kept=keptSteps keptItems askAgain stepsToRun refused=refusal.message run.status run.waitingFor link=run.deepLink"},
	}
	runAdvance = declared{use: "advance RUN", short: "Do the steps that need no agent and no person", tool: "advance_run", args: "run_id", view: stepChanged}
	runAbandon = declared{use: "abandon RUN", short: "End a run that is not at a gate", tool: "abandon_run", args: "run_id", flags: "reason", view: stepChanged}
	runCancel  = declared{use: "cancel RUN", short: "End a run, also at a gate", tool: "cancel_run", args: "runId", flags: "reason", view: runChanged}
	runPause   = declared{use: "pause RUN", short: "Keep a run from starting more steps", tool: "pause_run", args: "runId", flags: "reason message", view: runChanged}
)

func runRespondCommand() *cobra.Command {
	return declared{
		use: "respond RUN", short: "Answer a gate", example: "  stepwell run respond RUN --gate GATE --choice approve",
		tool: "submit_human_response", args: "run_id", flags: "gate=gate_id choice values output by=responded_by", view: stepChanged,
		prepare: func(cmd *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
			if !cmd.Flags().Changed("gate") || !cmd.Flags().Changed("choice") {
				return nil, errors.New("give --gate and --choice; `stepwell run inspect` shows the open gate and its choices")
			}
			return args, nil
		},
	}.command()
}

func runResumeCommand() *cobra.Command {
	var fromScratch bool
	resume := declared{
		use: "resume RUN", short: "Let a paused run go on; with --from, retry an ended one", tool: "resume_run", args: "runId", view: runChanged,
		prepare: func(_ *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
			if fromScratch {
				args = jsonx.Set(args, "strategy", jsonx.Must("rerun_from_scratch"))
			}
			return args, nil
		},
	}
	cmd := resume.command()
	cmd.Flags().String("from", "", "retry an ended run from this `step`, as a new run")
	cmd.Flags().Bool("confirm", false, "with --from, retry it even if that repeats the work of another retry")
	cmd.Flags().BoolVar(&fromScratch, "from-scratch", false, "start the paused run's work again, as a new run")
	cmd.MarkFlagsMutuallyExclusive("from", "from-scratch")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("from") {
			retry := runRetry
			retry.flags, retry.switches = "from=fromStep", "confirm" // This command has no others.
			return retry.run(cmd, args)
		}
		return resume.run(cmd, args)
	}
	return cmd
}

// runRef names a run to a hub tool, with a place in what is paged.
type runRef struct {
	RunID  string `json:"runId"`
	Cursor string `json:"cursor,omitzero"`
}

// onHub makes a command's RunE from a function that needs the hub.
func onHub(run func(cmd *cobra.Command, h *hub, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		h, err := connect(cmd)
		if err != nil {
			return err
		}
		defer h.Close()
		return run(cmd, h, args)
	}
}

// aboutRun makes a command whose one argument is a run.
func aboutRun(use, short string, run func(cmd *cobra.Command, h *hub, id string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: completeRun,
		RunE: onHub(func(cmd *cobra.Command, h *hub, args []string) error { return run(cmd, h, args[0]) }),
	}
}

func completeRun(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return completeIDs(cmd, "runId")
}

// asReply lets a view show what a command has put together itself.
func asReply(value any) gjson.Result { return gjson.ParseBytes(jsonx.Must(value)) }
