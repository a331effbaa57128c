package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
)

func runExportCommand() *cobra.Command {
	var path string
	cmd := aboutRun("export RUN", "Write a run's whole record to one file", func(cmd *cobra.Command, h *hub, id string) error {
		if path == "-" {
			return exportRun(cmd.Context(), h, id, cmd.OutOrStdout())
		}
		path = cmp.Or(path, id+".jsonl")
		// An earlier export may be all that is left of a run, so it is never replaced.
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // The user names the file.
		if err != nil {
			return fmt.Errorf("%w; name another file with --out", err)
		}
		if err := errors.Join(exportRun(cmd.Context(), h, id, file), file.Sync(), file.Close()); err != nil {
			return errors.Join(err, os.Remove(path))
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", path)
		return verifyFile(cmd, path, "")
	})
	cmd.Flags().StringVarP(&path, "out", "o", "", "the `file` to make, or - for standard output (default RUN.jsonl)")
	return cmd
}

func exportRun(ctx context.Context, h *hub, id string, w io.Writer) error {
	for at := (runRef{RunID: id}); ; {
		page, err := h.Call(ctx, "export_run", at)
		if err != nil {
			return err
		}
		at.Cursor = page.Get("nextCursor").Str
		if _, err := io.WriteString(w, page.Get("text").Str); err != nil || at.Cursor == "" {
			return err
		}
	}
}

var runVerify = declared{
	use: "verify RUN|FILE", short: "Recheck a stored run, or an export without any hub", tool: "verify_run", args: "runId", flags: "head",
	view: view{fields: "run=runId valid entries headHash problem"}, then: failUnless("valid", "true"),
}

func runVerifyCommand() *cobra.Command {
	cmd := runVerify.command()
	cmd.ValidArgsFunction = nil
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		head, _ := cmd.Flags().GetString("head")
		switch {
		case cmd.Flags().Changed("head") && head == "":
			// A script's unset variable must not pass for a check.
			return usageError(cmd, errors.New("--head is empty"))
		case uuid.Validate(args[0]) == nil:
			return runVerify.run(cmd, args)
		}
		return verifyFile(cmd, args[0], head)
	}
	return cmd
}

func verifyFile(cmd *cobra.Command, path, head string) error {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path) //nolint:gosec // The user names the file.
		if err != nil {
			return fmt.Errorf("give a run's id or an export: %w", err)
		}
		defer file.Close()
		in = file
	}
	verdict, err := run.VerifyExport(in, head)
	if err != nil {
		return fmt.Errorf("cannot verify %s: %w", path, err)
	}
	reply := asReply(verdict)
	return cmp.Or(runVerify.print(cmd, reply), runVerify.then(cmd, nil, reply))
}

func runAttemptsCommand() *cobra.Command {
	return aboutRun("attempts RUN", "List the answers that were refused, by their keys", func(cmd *cobra.Command, h *hub, id string) error {
		var refused struct {
			Attempts []jsonx.Raw `json:"attempts"`
		}
		err := eachEvent(cmd.Context(), h, id, new(int64), true, func(e gjson.Result) {
			if e.Get("data.status").Str == "refused" {
				refused.Attempts = append(refused.Attempts, jsonx.Raw(e.Get(`{"at":createdAt,by,data.step,data.pass,data.item,data.code,data.keys}`).Raw))
			}
		})
		if err != nil {
			return err
		}
		return view{rows: "attempts", columns: "at step by code keys", none: "No answer was refused."}.print(cmd, asReply(refused))
	})
}

// runFact is one thing in which two runs can differ. Large values are compared by their hashes.
type runFact struct{ name, value string }

const shownHash = 12

func runFacts(ctx context.Context, h *hub, id string) ([]runFact, error) {
	status, err := h.Call(ctx, "get_run_status", runRef{RunID: id})
	if err != nil {
		return nil, err
	}
	run := status.Get("run")
	facts := []runFact{
		{"workflow", run.Get("capabilitySlug").Str + " version " + run.Get("workflowVersion").Raw},
		{"status", run.Get("status").Str},
		{"input", definition.EvidenceHash(jsonx.Raw(run.Get("input").Raw))[:shownHash]},
	}
	flow, err := h.Call(ctx, "get_run_flow", runRef{RunID: id})
	for _, node := range flow.Get("nodes").Array() {
		step, value := node.Get("id").Str, node.Get("status").Str
		if choice := node.Get("choice").Str; choice != "" {
			value += ", choice " + choice
		}
		output, err := h.Call(ctx, "get_step_output", struct {
			runRef
			Step string `json:"step"`
		}{runRef{RunID: id}, step})
		if err != nil {
			return nil, err
		}
		if hash := output.Get("evidenceHash").Str; hash != "" {
			value += fmt.Sprintf(", output %.*s", shownHash, hash)
		}
		if progress := node.Get("progress").Str; progress != "" {
			value += ", " + progress
		}
		if code := output.Get("stepError.code").Str; code != "" {
			value += ", error " + code
		}
		facts = append(facts, runFact{"step " + step, value})
	}
	return facts, err
}

type runDifference struct {
	What   string `json:"what"`
	First  string `json:"first,omitzero"`
	Second string `json:"second,omitzero"`
}

func runDiffCommand() *cobra.Command {
	return &cobra.Command{
		Use: "diff RUN RUN", Short: "Show where two runs differ", Args: takes(cobra.ExactArgs(2)), ValidArgsFunction: completeRun,
		RunE: onHub(func(cmd *cobra.Command, h *hub, ids []string) error {
			first, err := runFacts(cmd.Context(), h, ids[0])
			if err != nil {
				return err
			}
			second, err := runFacts(cmd.Context(), h, ids[1])
			if err != nil {
				return err
			}
			rows, places := []runDifference{}, map[string]int{}
			for _, f := range first {
				places[f.name], rows = len(rows), append(rows, runDifference{What: f.name, First: f.value})
			}
			for _, f := range second {
				if i, ok := places[f.name]; ok {
					rows[i].Second = f.value
				} else {
					rows = append(rows, runDifference{What: f.name, Second: f.value})
				}
			}
			rows = slices.DeleteFunc(rows, func(d runDifference) bool { return d.First == d.Second })
			return view{rows: "differences", columns: "what first second", none: "The runs do not differ."}.print(cmd, asReply(struct {
				Differences []runDifference `json:"differences"`
			}{rows}))
		}),
	}
}
