package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
)

// The exit codes of a command that follows a run. 0 is success, and 1 any other ending.
const (
	followUsage       = 2
	followTransport   = 3
	followDenied      = 4
	followInterrupted = 130
)

// followPace is the time between looks at a run that the hub will not wait for.
const followPace = time.Second

// withFollowCodes gives a command's failures the exit codes that scripts tell apart.
func withFollowCodes(cmd *cobra.Command) *cobra.Command {
	check, run := cmd.Args, cmd.RunE
	cmd.SetFlagErrorFunc(func(failed *cobra.Command, err error) error {
		if failed != cmd { // A subcommand inherits this function.
			return usageError(failed, err)
		}
		return exitCode(followUsage, usageError(cmd, err))
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		return coded(cmd.Context(), check(cmd, args), followUsage)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return coded(cmd.Context(), run(cmd, args), followUsage)
	}
	return cmd
}

// coded gives err the exit code of its kind, or else the code other.
func coded(ctx context.Context, err error, other int) error {
	_, decided := errors.AsType[*exitError](err)
	_, unreachable := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	switch known := fault.As(err); {
	case err == nil, decided:
		return err
	case ctx.Err() != nil:
		return exitCode(followInterrupted, errors.New("interrupted; the run is not cancelled"))
	case known == nil && !unreachable:
		return exitCode(other, err)
	case known == nil, known.Status >= http.StatusInternalServerError, known.Status == http.StatusTooManyRequests, known.Code == "reply_invalid":
		return exitCode(followTransport, err)
	case known.Status == http.StatusUnauthorized, known.Status == http.StatusForbidden:
		return exitCode(followDenied, err)
	}
	return exitCode(followUsage, err)
}

func runStartCommand() *cobra.Command {
	var follow bool
	var dollars float64
	var tokens int64
	start := declared{
		use: "start WORKFLOW", short: "Start a run", example: `  stepwell run start release-notes -i '{"tag": "v1.4.0"}' --follow`,
		tool: "run_workflow", args: "id", switches: "negotiate",
		flags: "input,i where=executionMode runner-location chain work-item=workItemId pin=runnerId",
	}
	cmd := start.command()
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "show progress until the run ends")
	cmd.Flags().Int64Var(&tokens, "max-tokens", 0, "stop the run once models have used this many tokens")
	cmd.Flags().Float64Var(&dollars, "max-cost", 0, "stop the run once models have cost this many `dollars`")
	cmd.RunE = onHub(func(cmd *cobra.Command, h *hub, positional []string) error {
		args, err := start.arguments(cmd, positional)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("max-tokens") {
			args = setPath(args, "budget.maxTokens", jsonx.Must(tokens))
		}
		if cmd.Flags().Changed("max-cost") {
			micros, err := jsonx.Marshal(math.Round(dollars * 1e6))
			if err != nil {
				return usageError(cmd, errors.New("--max-cost must be a number of dollars"))
			}
			args = setPath(args, "budget.maxCostMicros", micros)
		}
		reply, err := h.Call(cmd.Context(), start.tool, args)
		if known := fault.As(err); known != nil {
			unmet.write(cmd.ErrOrStderr(), gjson.ParseBytes(known.Details))
		}
		if err != nil {
			return err
		}
		id := reply.Get("run.id").Str
		if id == "" {
			return exitCode(followUsage, cmp.Or(unmet.print(cmd, reply), errors.New("the run was not started")))
		}
		for _, warning := range reply.Get("warnings").Array() {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", printable(warning.String()))
		}
		if !follow {
			return runChanged.print(cmd, reply)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Started run", printable(id))
		return followRun(cmd, h, id)
	})
	return withFollowCodes(cmd)
}

// unmet shows why a run was not started.
var unmet = view{fields: "draft=draft.id questions=negotiation.questions blockers=negotiation.blockers"}

func runFollowCommand() *cobra.Command {
	return withFollowCodes(aboutRun("follow RUN", "Show a run's progress until it ends; exit 0 if it succeeds", followRun))
}

// followRun prints a run's events, with --json one object to a line.
func followRun(cmd *cobra.Command, h *hub, id string) error {
	var after int64
	view, err := watchRun(cmd, h, id, func() error {
		return eachEvent(cmd.Context(), h, id, &after, false, func(e gjson.Result) {
			if wantJSON(cmd) {
				fmt.Fprintln(cmd.OutOrStdout(), e.Raw)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "%s  %s\n", cell(e.Get("createdAt")), printable(e.Get("message").Str))
			}
		})
	})
	if status := view.Get("status").Str; err == nil && status != string(run.Succeeded) {
		return exitCode(1, fmt.Errorf("the run ended as %s; see `stepwell run inspect %s`", status, id))
	}
	return coded(cmd.Context(), err, followTransport)
}

// eachEvent shows the events that follow the one numbered after, which it moves on.
func eachEvent(ctx context.Context, h *hub, id string, after *int64, everyItem bool, show func(gjson.Result)) error {
	for {
		page, err := h.Call(ctx, "get_run_events", struct {
			runRef
			AfterSeq  int64 `json:"afterSeq"`
			EveryItem bool  `json:"everyItem,omitzero"`
		}{runRef{RunID: id}, *after, everyItem})
		for _, e := range page.Get("events").Array() {
			*after = e.Get("seq").Int()
			show(e)
		}
		if page.Get("nextCursor").Str == "" {
			return err
		}
	}
}

// watchRun calls catchUp after each change, and at least every few seconds, until the run has ended. It returns the run.
func watchRun(cmd *cobra.Command, h *hub, id string, catchUp func() error) (run gjson.Result, err error) {
	ctx, told := cmd.Context(), ""
	wait := struct {
		runRef
		Since   string  `json:"since,omitzero"`
		Seconds float64 `json:"timeoutSeconds"`
	}{runRef: runRef{RunID: id}}
	for {
		if err := h.wake(ctx, id); err != nil {
			return run, err
		}
		reply, err := h.Call(ctx, "wait_for_run", wait)
		if err != nil {
			return run, err
		}
		run = reply.Get("run")
		if err := catchUp(); err != nil || reply.Get("reason").Str == "ended" {
			return run, err
		}
		if hint := waitingHint(reply); hint != told {
			told = hint
			fmt.Fprint(cmd.ErrOrStderr(), plain(hint))
		}
		// A runner's log lines and a timer that falls due are no change to wait for.
		wait.Since, wait.Seconds = reply.Get("nextSince").Str, 2*followPace.Seconds()
		if reply.Get("reason").Str == "needs_agent" {
			select {
			case <-time.After(followPace):
			case <-ctx.Done():
				return run, ctx.Err()
			}
		}
	}
}

// waitingHint is a line about whom a run waits for, unless it will move by itself.
func waitingHint(reply gjson.Result) string {
	id, step := reply.Get("run.id").Str, reply.Get("run.currentStep").Str
	switch reply.Get("waitingFor").Str {
	case "agent":
		return fmt.Sprintf("Waiting for an agent to answer step %s.\n", step)
	case "concurrency":
		return "Queued behind other runs with the same concurrency key.\n"
	case "event":
		return fmt.Sprintf("Waiting for an event or a callback: see `stepwell run inspect %s`.\n", id)
	case "person", "operator":
		return fmt.Sprintf("Waiting for a person: see `stepwell run inspect %s`.\n", id)
	}
	return ""
}

// ownsWork reports whether the hub is a local store, for which no other process need be working.
func (h *hub) ownsWork() bool { return h.startSteps != nil }

// wake does the scheduler's job for one run of a local store and its children, and starts the worker if any is due.
func (h *hub) wake(ctx context.Context, id string) error {
	if !h.ownsWork() {
		return nil
	}
	due, err := h.app.Runs.DueIn(ctx, id, stamp.Now())
	for _, id := range due {
		h.beginWriting()
		err = errors.Join(err, h.app.Backends.Queue.Send(ctx, queue.Message{RunID: id}, 0))
	}
	return err
}

func runLogsCommand() *cobra.Command {
	var follow bool
	var after uint
	cmd := aboutRun("logs RUN", "Print a run's log, with its runners' output", func(cmd *cobra.Command, h *hub, id string) error {
		at := runRef{id, strconv.FormatUint(uint64(after), 10)}
		catchUp := func() error {
			for {
				page, err := h.Call(cmd.Context(), "get_run_logs", at)
				if err != nil {
					return err
				}
				text, next := page.Get("text").Str, page.Get("nextCursor").Str
				if next != "" {
					// The last line tells a reader of one page how to get the next.
					text = text[:strings.LastIndexByte(strings.TrimSuffix(text, "\n"), '\n')+1]
				}
				if err := writeLog(cmd, text); err != nil {
					return err
				}
				if at.Cursor = page.Get("followCursor").Str; next == "" {
					return nil
				}
			}
		}
		if !follow {
			return catchUp()
		}
		_, err := watchRun(cmd, h, id, catchUp)
		return coded(cmd.Context(), err, followTransport)
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	cmd.Flags().UintVar(&after, "after-seq", 0, "leave out the events up to this `number`")
	return cmd
}

// writeLog prints lines of a log, with --json each as a string.
func writeLog(cmd *cobra.Command, text string) error {
	if !wantJSON(cmd) {
		_, err := io.WriteString(cmd.OutOrStdout(), plain(text))
		return err
	}
	for line := range strings.Lines(text) {
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", jsonx.Must(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

func runTailCommand() *cobra.Command {
	var once bool
	var since string
	cmd := aboutRun("tail RUN", "Print a run's timeline as JSON, one entry to a line, until the run ends", func(cmd *cobra.Command, h *hub, id string) error {
		catchUp := func() error {
			for {
				page, err := h.Call(cmd.Context(), "get_run_timeline", runRef{id, since})
				for _, entry := range page.Get("entries").Array() {
					fmt.Fprintln(cmd.OutOrStdout(), entry.Raw)
				}
				if since = cmp.Or(page.Get("nextSince").Str, since); !page.Get("truncated").Bool() {
					return err
				}
			}
		}
		if once {
			return catchUp()
		}
		_, err := watchRun(cmd, h, id, catchUp)
		return coded(cmd.Context(), err, followTransport)
	})
	cmd.Hidden = true
	cmd.Flags().BoolVar(&once, "once", false, "print what there is, and stop")
	cmd.Flags().StringVar(&since, "since", "", "leave out the entries up to this `time`")
	return cmd
}
