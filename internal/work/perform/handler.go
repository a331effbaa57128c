package perform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// maxLogBytes is how much of what a program prints reaches the server's log.
const maxLogBytes = 64 << 10

// callee is a team's own code, wherever it runs.
type callee interface {
	Call(ctx context.Context, in handler.Input, logs io.Writer) engine.Result
}

// prepareHandler prepares a step that calls a handler, or an adapter written in JavaScript.
func (s *Service) prepareHandler(ctx context.Context, g *grant) (*run.Effect, *engine.Block, error) {
	job := g.job
	if reason := forRunner(g); reason != "" {
		return nil, job.Bundle.Lacks(job.Step, fmt.Sprintf("Step %q is left to a runner, because %s.", job.Name, reason)), nil
	}
	in := job.HandlerInput()
	code, err := s.callee(ctx, g, &in)
	if errors.Is(err, errOutage) {
		return nil, nil, err
	}
	if err != nil {
		return nil, job.Bundle.Lacks(job.Step, fmt.Sprintf("%s cannot be used for step %q: %s.", in.Label(), in.Step, g.redactor().Text(err.Error()))), nil
	}
	return &run.Effect{Bytes: len(in.Params) + len(in.RunParams) + len(in.Resources), Do: func(ctx context.Context) engine.Result {
		printed := handler.Capture{Limit: maxLogBytes}
		r := code.Call(ctx, in, &printed)
		redactor := g.redactor()
		if len(printed.Bytes) > 0 {
			ops.Logger(ctx).InfoContext(ctx, "a handler printed", "run", in.RunID, "step", in.Step, "text", g.loggable(printed))
		}
		r.Output, r.Warning, r.Abort = redactor.JSON(r.Output), redactor.Text(r.Warning), redactor.Text(r.Abort)
		if r.Err != nil {
			r.Err.Message = redactor.Text(r.Err.Message)
		}
		return r
	}}, nil, nil
}

// forRunner says why the worker must not do a job that it could, or returns "".
func forRunner(g *grant) string {
	job := g.job
	switch {
	case time.Duration(job.TimeoutSeconds)*time.Second > engine.MaxTimeout:
		return fmt.Sprintf("its timeout is over the worker's %.0f minutes", engine.MaxTimeout.Minutes())
	case g.binding.Local() && (job.Run.State.Start.Execution != engine.Execution{} || len(job.Bundle.Policy.RunnerTags) > 0):
		return "the run asks for one"
	default:
		return ""
	}
}

func (s *Service) callee(ctx context.Context, g *grant, in *handler.Input) (callee, error) {
	declared := map[string]string{}
	for _, name := range g.job.SecretNames() {
		value, err := g.value(ctx, name)
		if err != nil {
			return nil, err
		}
		declared[name] = value
	}
	if g.binding.Local() {
		return s.program(ctx, g, *in, declared)
	}
	in.Secrets = declared
	if name := g.binding.Handler.Lambda; name != "" {
		return openFunction(name)
	}
	return openEndpoint(ctx, g)
}

// loggable redacts what a program printed. Text that was cut may end in the
// start of a secret, so it loses as much again as the longest could take when escaped.
func (g *grant) loggable(printed handler.Capture) string {
	text := g.redactor().Text(string(printed.Bytes))
	if len(printed.Bytes) < printed.Limit {
		return text
	}
	longest := 0
	for _, value := range g.used {
		longest = max(longest, len(value))
	}
	return text[:max(0, len(text)-len(`\u0000`)*longest)] + "…"
}
