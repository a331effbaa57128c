package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

func callCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "call TOOL [JSON]",
		Short:   "Call any operation, and print its reply",
		Long:    "Call any operation, and print its reply.\nJSON is an object of arguments; - reads it from standard input.",
		Example: `  stepwell call get_workflow_protocol '{"workflow_id": "release-notes"}'`,
		Args:    takes(cobra.RangeArgs(1, 2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := readArguments(cmd.InOrStdin(), args[1:])
			if err != nil {
				return err
			}
			h, err := connect(cmd)
			if err != nil {
				return err
			}
			defer h.Close()
			return call(cmd, h, args[0], arguments)
		},
	}
}

func readArguments(stdin io.Reader, args []string) (text jsonx.Raw, err error) {
	switch {
	case len(args) == 0:
		return jsonx.Raw("{}"), nil
	case args[0] != "-":
		text = jsonx.Raw(args[0])
	default:
		if text, err = io.ReadAll(io.LimitReader(stdin, ops.MaxRequestBytes+1)); err != nil {
			return nil, err
		}
	}
	if len(text) > ops.MaxRequestBytes {
		return nil, fmt.Errorf("the arguments are over %d MiB; send less in one call", ops.MaxRequestBytes>>20)
	}
	var arguments jsonx.Raw
	if err := jsonx.Unmarshal(text, &arguments); err != nil {
		return nil, fmt.Errorf(`the arguments are not JSON (%w); give one object, such as '{"limit": 5}'`, err)
	}
	return arguments, nil
}

func call(cmd *cobra.Command, h *hub, tool string, arguments jsonx.Raw) error {
	reply, err := h.Call(cmd.Context(), tool, arguments)
	if err != nil && fault.As(err) == nil {
		return err
	}
	body := jsonx.Raw(reply.Raw)
	if !reply.Exists() {
		body = ops.ErrorBody(fault.As(err))
	}
	if failed := printJSON(cmd.OutOrStdout(), body); failed != nil || err == nil {
		return failed
	}
	return errReported
}

// performSteps performs what a call makes ready, as the local queue reaches no
// other process. finish returns when nothing is left.
func performSteps(ctx context.Context, a *app.App) (finish func()) {
	stop := workers.Start(a, workers.Steps)
	return func() {
		stop(context.WithoutCancel(ctx))
		if err := workers.Finish(ctx, a); err != nil {
			a.Log.Warn("steps are left for the next server to perform", "error", err)
		}
	}
}
