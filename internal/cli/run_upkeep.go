package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// runAge is the value of --older-than.
type runAge struct {
	text string
	// before is the time that the age reaches back to, or zero without one.
	before stamp.Time
}

func (a *runAge) String() string { return a.text }
func (*runAge) Type() string     { return "age" }

func (a *runAge) Set(text string) error {
	units := map[string]time.Duration{"d": 24 * time.Hour, "h": time.Hour, "m": time.Minute}
	last := max(len(text)-1, 0)
	n, err := strconv.ParseUint(text[:last], 10, 16)
	unit := units[text[last:]]
	if err != nil || unit == 0 {
		return errors.New("give up to 65535 days, hours or minutes, such as 30d, 12h or 90m")
	}
	a.text, a.before = text, max(1, stamp.Now().Add(-time.Duration(n)*unit))
	return nil
}

// runFilter is the arguments of list_runs.
type runFilter struct {
	Workflow string     `json:"workflow,omitzero"`
	Status   run.Status `json:"status,omitzero"`
	Since    stamp.Time `json:"since,omitzero"`
	Until    stamp.Time `json:"until,omitzero"`
}

func (f runFilter) all(ctx context.Context, h *hub) ([]gjson.Result, error) {
	list, err := readList(ctx, h, "list_runs", "runs", jsonx.Must(f), 0)
	return list.Get("runs").Array(), err
}

type stepRunRef struct {
	RunID  string `json:"run_id"`
	Reason string `json:"reason,omitzero"`
}

// idleRuns finds the open runs, not at a gate or waiting for a child, in which nothing has happened since f.Until.
func idleRuns(ctx context.Context, h *hub, f runFilter) (idle []gjson.Result, err error) {
	for _, f.Status = range []run.Status{run.Running, run.Queued, run.Paused} {
		rows, err := f.all(ctx, h)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.Get("waitingFor").Str == "concurrency" {
				continue // Its turn will come.
			}
			// A row's updatedAt does not move with each step.
			state, err := h.Call(ctx, "get_run_state", stepRunRef{RunID: row.Get("id").Str})
			if err != nil {
				return nil, err
			}
			updated := state.Get("updated_at")
			if stamp.Of(updated.Time()) <= f.Until && blank(state.Get("pending_gate")) && !state.Get("open_children").Exists() && !state.Get("terminal_state").Bool() {
				idle = append(idle, gjson.ParseBytes(jsonx.Set(jsonx.Raw(row.Raw), "updatedAt", jsonx.Raw(updated.Raw))))
			}
		}
	}
	return idle, nil
}

func runListCommand() *cobra.Command {
	var age runAge
	var stuck bool
	list := declared{
		use: "list", short: "List runs, newest first", tool: "list_runs", flags: "workflow status,s query,q parent", paged: true,
		view: view{rows: "runs", columns: "id workflow=capabilitySlug status waitingFor created=createdAt title", none: "No run matches."},
		prepare: func(_ *cobra.Command, _ *hub, args jsonx.Raw) (jsonx.Raw, error) {
			return jsonx.Merge(args, jsonx.Must(runFilter{Until: age.before})), nil
		},
	}
	listStuck := onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
		workflow, _ := cmd.Flags().GetString("workflow")
		idle, err := idleRuns(cmd.Context(), h, runFilter{Workflow: workflow, Until: cmp.Or(age.before, stamp.Now().Add(-24*time.Hour))})
		if err != nil {
			return err
		}
		var found struct {
			Runs []jsonx.Raw `json:"runs"`
		}
		for _, row := range idle {
			found.Runs = append(found.Runs, jsonx.Raw(row.Raw))
		}
		return view{rows: "runs", columns: "id workflow=capabilitySlug status waitingFor idleSince=updatedAt title", none: "No run is stuck."}.print(cmd, asReply(found))
	})
	cmd := list.command()
	cmd.Flags().Var(&age, "older-than", "only runs started, or with --stuck idle, at least this long ago: 30d, 12h, 90m")
	cmd.Flags().BoolVar(&stuck, "stuck", false, "only open runs, not at a gate, that have been idle for 24h or --older-than")
	for _, other := range []string{"status", "query", "limit", "cursor"} {
		cmd.MarkFlagsMutuallyExclusive("stuck", other)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if stuck {
			return listStuck(cmd, args)
		}
		return list.run(cmd, args)
	}
	return cmd
}

// runOutcomes says what a command did to each run.
type runOutcomes struct {
	Runs []runOutcome `json:"runs"`
}

type runOutcome struct {
	ID      string `json:"id"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitzero"`
}

// forEachRun acts on runs and reports on each. A run that refuses is skipped, and counted. Any other failure ends the command.
func forEachRun(cmd *cobra.Command, ids []string, outcome string, act func(id string) error) (skipped int, err error) {
	var report runOutcomes
	for _, id := range ids {
		failure := act(id)
		if known := fault.As(failure); known != nil && (known.Status == http.StatusConflict || known.Status == http.StatusNotFound) {
			report.Runs, skipped = append(report.Runs, runOutcome{id, "skipped", known.Message}), skipped+1
		} else if failure != nil {
			err = fmt.Errorf("stopped at run %s: %w", id, failure)
			break
		} else {
			report.Runs = append(report.Runs, runOutcome{ID: id, Outcome: outcome})
		}
	}
	if err != nil && report.Runs == nil {
		return 0, err
	}
	return skipped, errors.Join(view{rows: "runs", columns: "id outcome reason", none: "No run matches."}.print(cmd, asReply(report)), err)
}

func runCleanupCommand() *cobra.Command {
	var age runAge
	var filter runFilter
	var dryRun bool
	cmd := &cobra.Command{
		Use: "cleanup --older-than AGE", Short: "Abandon idle runs that are not at a gate or paused", Args: takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			if filter.Until = age.before; age.before == 0 {
				return usageError(cmd, errors.New("give --older-than, such as 30d"))
			}
			idle, err := idleRuns(cmd.Context(), h, filter)
			if err != nil {
				return err
			}
			var ids []string
			for _, row := range idle {
				if row.Get("status").Str != string(run.Paused) {
					ids = append(ids, row.Get("id").Str)
				}
			}
			if dryRun {
				_, err = forEachRun(cmd, ids, "would be abandoned", func(string) error { return nil })
				return err
			}
			_, err = forEachRun(cmd, ids, "abandoned", func(id string) error {
				_, err := h.Call(cmd.Context(), "abandon_run", stepRunRef{id, "Idle for over " + age.text})
				return err
			})
			return err
		}),
	}
	cmd.Flags().Var(&age, "older-than", "how long a run must have been idle: 30d, 12h, 90m")
	cmd.Flags().StringVar(&filter.Workflow, "workflow", "", "only this workflow's runs")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only report")
	return cmd
}

func runPurgeCommand() *cobra.Command {
	var age runAge
	var filter runFilter
	var force bool
	cmd := &cobra.Command{
		Use: "purge [RUN...]", Short: "Delete ended runs for good; only reports without --force", ValidArgsFunction: completeRun,
		Args: takes(func(_ *cobra.Command, ids []string) error {
			if (len(ids) > 0) == (age.before != 0) || len(ids) > 0 && filter.Workflow != "" {
				return errors.New("give either runs' ids, or --older-than with an optional --workflow")
			}
			return nil
		}),
		RunE: onHub(func(cmd *cobra.Command, h *hub, named []string) error {
			ids := named
			if filter.Until = age.before; age.before != 0 {
				rows, err := filter.all(cmd.Context(), h)
				if err != nil {
					return err
				}
				for _, row := range rows {
					if ended := row.Get("completedAt"); ended.Exists() && stamp.Of(ended.Time()) <= age.before {
						ids = append(ids, row.Get("id").Str)
					}
				}
			}
			outcome := "purged"
			if !force {
				outcome = "would be purged"
				defer fmt.Fprintln(cmd.ErrOrStderr(), "Nothing was deleted. Pass --force to delete.")
			}
			skipped, err := forEachRun(cmd, ids, outcome, func(id string) error {
				_, err := h.Call(cmd.Context(), "purge_run", struct {
					runRef
					DryRun bool `json:"dryRun"`
				}{runRef{RunID: id}, !force})
				return err
			})
			if err == nil && skipped > 0 && len(named) > 0 {
				return errReported
			}
			return err
		}),
	}
	cmd.Flags().Var(&age, "older-than", "every run that ended at least this long ago: 30d, 12h, 90m")
	cmd.Flags().StringVar(&filter.Workflow, "workflow", "", "only this workflow's runs")
	cmd.Flags().BoolVar(&force, "force", false, "delete")
	return cmd
}

func runDrainCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use: "drain", Short: "Do the steps, finalizers and expiries that are due in a local store; only reports without --force", Args: takes(cobra.NoArgs),
		RunE: onHub(func(cmd *cobra.Command, h *hub, _ []string) error {
			if !h.ownsWork() {
				return fmt.Errorf("%s has a scheduler, which does what is due by itself; drain is for a local store that no server is using", h)
			}
			var ids []string
			for row, err := range run.Summaries.All(cmd.Context(), h.app.Backends.DB.Begin(), run.DueBy(stamp.Now())) {
				if err != nil {
					return err
				}
				ids = append(ids, row.ID)
			}
			if !force {
				_, err := forEachRun(cmd, ids, "due; pass --force to do its work", func(string) error { return nil })
				return err
			}
			_, err := forEachRun(cmd, ids, "woken", func(id string) error { return h.wake(cmd.Context(), id) })
			return err
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "do the work")
	return cmd
}
