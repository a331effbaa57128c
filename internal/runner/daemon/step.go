package daemon

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// step runs the command that the file has for a workflow's step.
func (a *attempt) step(ctx context.Context) engine.Result {
	c := a.claim
	logs := a.output.stream()
	defer logs.flush()
	switch {
	case c.Agent != nil && a.Config.Agent != nil:
		return a.answer(ctx)
	case c.Code != nil && a.Config.Languages[c.Code.Language] != nil:
		return a.code(ctx)
	case c.Handler != nil && a.Config.Handlers[c.Handler.Handler] != nil:
		return handler.Command{Argv: a.Config.resolve(a.Config.Handlers[c.Handler.Handler]), Dir: a.cwd, Env: a.environ}.Call(ctx, *c.Handler, logs)
	case c.Handler != nil && len(a.Config.Extensions) > 0:
		return a.modules(a.cwd, a.environ).Call(ctx, *c.Handler, logs)
	default:
		return engine.Result{Err: failure(codeFailed, "The runner's file has no command for task %q.", c.Task)}
	}
}

// stdout runs a command and returns what it printed.
func (a *attempt) stdout(ctx context.Context, argv Argv, stdin []byte) ([]byte, error) {
	out := handler.Capture{Limit: handler.MaxReplyBytes + 1}
	err := a.command(ctx, a.Config.resolve(argv), stdin, &out)
	if err == nil && len(out.Bytes) > handler.MaxReplyBytes {
		err = fmt.Errorf("it printed over %d bytes to standard output; send progress to standard error", handler.MaxReplyBytes)
	}
	return out.Bytes, err
}

// code runs a workflow's source from a file, with the run's input on standard input.
func (a *attempt) code(ctx context.Context) engine.Result {
	code := a.claim.Code
	file := filepath.Join(a.home, "workflow."+code.Language)
	var printed []byte
	err := os.WriteFile(file, []byte(code.Source), 0o600)
	if err == nil && code.Briefing != nil {
		catalog := filepath.Join(a.home, "catalog.json")
		a.environ = append(a.environ, "STEPWELL_CATALOG_FILE="+catalog)
		err = os.WriteFile(catalog, code.Briefing, 0o600)
	}
	if err == nil {
		printed, err = a.stdout(ctx, append(a.Config.resolve(a.Config.Languages[code.Language]), file), a.claim.Input)
	}
	var output jsonx.Raw
	if err == nil {
		output, err = lastObject(printed)
	}
	if err != nil {
		return engine.Result{Err: failure(codeFailed, "The workflow's %s source failed: %v. get_run_logs has what it printed.", code.Language, err)}
	}
	if output == nil {
		output = jsonx.Set(nil, "stdout", jsonx.Must(strings.ToValidUTF8(string(printed), "\uFFFD")))
	}
	return engine.Result{Output: output}
}

// answer has the agent's command answer a step.
func (a *attempt) answer(ctx context.Context) engine.Result {
	agent := a.Config.Agent
	printed, err := a.stdout(ctx, agent.Command, []byte(a.claim.Agent.Whole(a.claim.Task, a.claim.Input)))
	if err != nil {
		return engine.Result{Err: failure(codeFailed, "The agent's command failed on step %q: %v. get_run_logs has what it printed.", a.claim.Task, err).Retry(0)}
	}
	answer, err := lastObject(printed)
	if err == nil && agent.Answer != "" {
		answer, err = lastObject([]byte(gjson.GetBytes(answer, agent.Answer).String()))
	}
	if err != nil {
		return engine.Result{Err: failure("RUNNER_ANSWER_MISSING", "The agent's command gave no answer to step %q: %v. get_run_logs has what it printed.", a.claim.Task, err).Retry(0)}
	}
	if answer == nil {
		return engine.Result{Err: failure("RUNNER_ANSWER_MISSING", "The agent's command printed no JSON object for step %q. get_run_logs has what it printed.", a.claim.Task).Retry(0)}
	}
	return engine.Result{Output: answer}
}
