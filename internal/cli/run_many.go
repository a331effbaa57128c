package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
)

// manyRuns is a command that does one thing to the runs that a filter finds. It lists them once and
// shows them before it asks, so a run that comes to match later, such as a retry of its own, is left alone.
type manyRuns struct {
	verb, done, short string
	// allowed are the statuses that may be named, and usual those that are meant when none is.
	allowed, usual []run.Status
	// check changes nothing. It and act refuse a run with a fault.
	check func(ctx context.Context, h *hub, r *matchedRun) error
	act   func(ctx context.Context, h *hub, r *matchedRun) error

	workflow     string
	statuses     []string
	older, newer runAge
	dryRun       bool
}

type matchedRun struct {
	runOutcome
	Workflow  string     `json:"workflow"`
	Status    run.Status `json:"status"`
	CreatedAt string     `json:"createdAt"`
	Title     string     `json:"title,omitzero"`
	Retry     string     `json:"retryId,omitzero"`
}

const outcomeRefused = "refused"

func runCancelManyCommand() *cobra.Command {
	var reason string
	m := &manyRuns{verb: "cancel", done: "cancelled", short: "Cancel the open runs that match a filter", allowed: run.OpenStatuses, usual: run.OpenStatuses}
	m.act = func(ctx context.Context, h *hub, r *matchedRun) error {
		// The question may have stood for a long time.
		now, err := h.Call(ctx, "get_run_status", runRef{RunID: r.ID})
		if err != nil {
			return err
		}
		if status := now.Get("run.status").Str; run.Status(status).Ended() || m.statuses != nil && !slices.Contains(m.statuses, status) {
			return fault.Conflict("Its status has changed to %s.", status)
		}
		reply, err := h.Call(ctx, "cancel_run", map[string]string{"runId": r.ID, "reason": reason})
		if status := reply.Get("run.status").Str; err == nil && status != string(run.Cancelled) {
			return fault.Conflict("Its status has changed to %s.", status)
		}
		return err
	}
	cmd := m.command()
	cmd.Flags().StringVar(&reason, "reason", "", "why, for each run's record")
	return cmd
}

func runRetryManyCommand() *cobra.Command {
	failures := slices.DeleteFunc(slices.Clone(run.EndedStatuses), func(s run.Status) bool { return !s.Failure() })
	m := &manyRuns{verb: "retry", done: "retried", short: "Retry the failed runs that match a filter", allowed: append(slices.Clip(failures), run.Cancelled), usual: failures}
	var version string
	retry := func(ctx context.Context, h *hub, id string, dryRun bool) (gjson.Result, error) {
		// Only the last run of a line is retried, or its work would be started once for each of its failures.
		now, err := h.Call(ctx, "get_run_status", runRef{RunID: id})
		if err != nil {
			return now, err
		}
		if later := now.Get("retries|@reverse|0.id"); later.Exists() {
			return now, fault.Conflict("It was already retried as %s.", later.Str)
		}
		return h.Call(ctx, "retry_run", struct {
			runRef
			Version string `json:"version"`
			DryRun  bool   `json:"dryRun"`
		}{runRef{RunID: id}, version, dryRun})
	}
	m.check = func(ctx context.Context, h *hub, r *matchedRun) error {
		plan, err := retry(ctx, h, r.ID, true)
		if refusal := plan.Get("refusal"); refusal.Exists() {
			return fault.Conflict("%s", refusal.Get("message").Str)
		}
		return err
	}
	m.act = func(ctx context.Context, h *hub, r *matchedRun) error {
		reply, err := retry(ctx, h, r.ID, false)
		if err == nil {
			r.Retry = reply.Get("run.id").Str
		}
		return err
	}
	cmd := m.command()
	cmd.Flags().StringVar(&version, "version", "same", "same, or current to go on under the workflow as it is now")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if version != "same" && version != "current" {
			return usageError(cmd, errors.New("--version is same or current"))
		}
		return nil
	}
	return cmd
}

func (m *manyRuns) command() *cobra.Command {
	cmd := &cobra.Command{
		Use: m.verb + "-many", Short: m.short + "; lists them and asks first", RunE: onHub(m.run),
		Args: takes(func(cmd *cobra.Command, args []string) error { return cmp.Or(cobra.NoArgs(cmd, args), m.validate(cmd)) }),
	}
	cmd.Flags().StringVar(&m.workflow, "workflow", "", "only this workflow's runs")
	cmd.Flags().StringSliceVarP(&m.statuses, "status", "s", nil, "only runs with one of these statuses: "+m.choices())
	cmd.Flags().Var(&m.older, "older-than", "only runs created at least this long ago: 30d, 12h, 90m")
	cmd.Flags().Var(&m.newer, "newer-than", "only runs created at most this long ago")
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "only list the runs, and any refusals")
	return cmd
}

func (m *manyRuns) choices() string { return oneLine(asReply(m.allowed)) }

// validate also refuses a flag with an empty value, as from an unset variable, which would widen the filter.
func (m *manyRuns) validate(cmd *cobra.Command) error {
	switch given := cmd.Flags().Changed; {
	case given("workflow") && strings.Trim(m.workflow, ", ") == "":
		return errors.New("--workflow is empty")
	case given("status") && len(m.statuses) == 0, slices.ContainsFunc(m.statuses, func(s string) bool { return !slices.Contains(m.allowed, run.Status(s)) }):
		return fmt.Errorf("--status takes %s", m.choices())
	case !slices.ContainsFunc([]string{"workflow", "status", "older-than", "newer-than"}, given):
		return errors.New("give a filter: --workflow, --status, --older-than or --newer-than")
	}
	return nil
}

// find lists the runs newest first, so that one in a queue is cancelled before the run that it waits for.
func (m *manyRuns) find(ctx context.Context, h *hub) (runs []*matchedRun, err error) {
	for _, status := range m.allowed {
		if !slices.Contains(m.statuses, string(status)) && (m.statuses != nil || !slices.Contains(m.usual, status)) {
			continue
		}
		rows, err := runFilter{Workflow: m.workflow, Status: status, Since: m.newer.before, Until: m.older.before}.all(ctx, h)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			runs = append(runs, &matchedRun{
				runOutcome: runOutcome{ID: row.Get("id").Str}, Workflow: row.Get("capabilitySlug").Str, Status: status,
				CreatedAt: row.Get("createdAt").Str, Title: row.Get("title").Str,
			})
		}
	}
	slices.SortFunc(runs, func(a, b *matchedRun) int { return cmp.Compare(b.CreatedAt+b.ID, a.CreatedAt+a.ID) })
	// A run whose status changed between two lists is in both.
	return slices.CompactFunc(runs, func(a, b *matchedRun) bool { return a.ID == b.ID }), nil
}

// applyTo gives each run that has not been refused its outcome, and counts those that had it. Only a failure that is no refusal stops it.
func applyTo(ctx context.Context, h *hub, runs []*matchedRun, outcome string, do func(context.Context, *hub, *matchedRun) error) (n int, err error) {
	refusals := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity}
	var stopped error
	for _, r := range runs {
		if r.Outcome == outcomeRefused {
			continue
		}
		if stopped != nil {
			r.Outcome = "not reached"
			continue
		}
		if do != nil {
			err = do(ctx, h, r)
		}
		if known := fault.As(err); err == nil {
			r.Outcome, n = outcome, n+1
		} else if known != nil && slices.Contains(refusals, known.Status) {
			r.Outcome, r.Reason = outcomeRefused, known.Message
		} else {
			r.Outcome, stopped = "unknown", fmt.Errorf("stopped at run %s: %w", r.ID, err)
		}
	}
	return n, stopped
}

func (m *manyRuns) run(cmd *cobra.Command, h *hub, _ []string) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	runs, err := m.find(ctx, h)
	if err != nil {
		return err
	}
	ready, err := applyTo(ctx, h, runs, "would be "+m.done, m.check)
	if err != nil {
		return err
	}
	report := func() gjson.Result { return gjson.ParseBytes(jsonx.Set(nil, "runs", jsonx.Must(runs))) }
	plan := matchedView("id workflow status created=createdAt outcome title")
	if m.dryRun || ready == 0 {
		return plan.print(cmd, report())
	}
	plan.write(stderr, report())
	fmt.Fprintf(stderr, "Type yes to %s %s in %s: ", m.verb, count(ready, "run"), h)
	if !agrees(cmd) {
		return fmt.Errorf("no run was %s, as the answer was not yes", m.done)
	}
	done, err := applyTo(ctx, h, runs, m.done, m.act)
	if err == nil && done < ready {
		err = fmt.Errorf("%d of %s could not be %s", ready-done, count(ready, "run"), m.done)
	}
	columns := "id workflow outcome"
	if slices.ContainsFunc(runs, func(r *matchedRun) bool { return r.Retry != "" }) {
		columns += " retry=retryId"
	}
	return errors.Join(matchedView(columns).print(cmd, report()), err)
}

// matchedView gives each refusal a line of its own, as a table would cut it.
func matchedView(columns string) view {
	return view{show: func(w io.Writer, reply gjson.Result) {
		view{rows: "runs", columns: columns, none: "No run matches."}.write(w, reply)
		for _, r := range reply.Get(`runs.#(outcome=="refused")#`).Array() {
			fmt.Fprintf(w, "%s: %s\n", printable(r.Get("id").Str), printable(r.Get("reason").Str))
		}
	}}
}

// agrees reads a line, and gives up when the command is interrupted.
func agrees(cmd *cobra.Command) bool {
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // What came before an error is the answer.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "yes" || line == "y"
	case <-cmd.Context().Done():
		return false
	}
}
